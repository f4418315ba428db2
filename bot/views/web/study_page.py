"""A pair's study as charts, and as one HTML page."""

import pandas as pd

from bot.analytics.study import Study
from bot.views import study as words
from bot.views.web.charts import (
    ACCENT,
    DOLLARS,
    GAIN,
    LOSS,
    MUTED,
    SECOND,
    Figure,
    line,
    over_time,
    points,
)
from bot.views.web.pages import render_page

_DOTTED = {"dash": "dot"}


def study_page(study: Study) -> str:
    found = study.figures
    return render_page(
        "study.html",
        summary=found,
        heading=words.heading(found),
        measures=words.measures(found),
        charts=study_charts(study),
        trades=words.trades(found),
    )


def study_charts(study: Study) -> dict[str, Figure | None]:
    equity = study.results.equity
    profit = line("After costs", equity["date"], equity["pnl"].round(2))
    return {
        **statistics_charts(study),
        "trades": _trades(study),
        "profit": over_time(profit, yaxis=DOLLARS),
    }


def statistics_charts(study: Study) -> dict[str, Figure]:
    window, rolling = study.window, study.rolling
    growth, (y, x) = study.prices / study.prices.iloc[0] * 100, study.prices.columns
    days, ends = window.index, window.index[[0, -1]]
    limit = [study.settings.selection.max_pvalue] * 2
    return {
        "spread": over_time(
            line("Mean", ends, [window["spread"].mean()] * 2, MUTED, 1, line=_DOTTED),
            line("Spread", days, window["spread"], MUTED, 1.2),
            line("Filtered state", days, window["state"], width=1.8),
            yaxis={"hoverformat": ".4f", "zeroline": False},
        ),
        "z": over_time(line("z", days, window["z"]), yaxis={"hoverformat": ".2f"}),
        "prices": over_time(
            line(y, growth.index, growth[y].round(2), ACCENT),
            line(x, growth.index, growth[x].round(2), SECOND),
            yaxis={"type": "log", "hoverformat": ",.1f"},
            height=320,
        ),
        "pvalue": over_time(
            line("p-value", rolling.index, rolling["pvalue"]),
            line("Limit", rolling.index[[0, -1]], limit, MUTED, 1, line=_DOTTED),
            yaxis={"range": [0, 1], "hoverformat": ".4f"},
        ),
        "hedge_ratio": over_time(
            line("Hedge ratio", rolling.index, rolling["hedge_ratio"]),
            yaxis={"hoverformat": ".3f"},
        ),
    }


def _trades(study: Study) -> Figure | None:
    if study.readings.empty:
        return None
    trades, (y, x) = study.trades, study.prices.columns
    z = study.readings["z"].reindex(study.results.equity["date"])  # with gaps where it was not read

    def marks(name: str, days: "pd.Series[pd.Timestamp]", colour: str, symbol: str) -> Figure:
        days = days.dropna()
        return points(name, days, z.reindex(days), colour, marker={"symbol": symbol, "size": 9})

    entries, exits, won = trades["entry_date"], trades["exit_date"], trades["pnl"] > 0
    return over_time(
        line("z", z.index, z, width=1.2),
        marks(f"Long {y}", entries[trades["long"] == y], "--ink", "triangle-up"),
        marks(f"Long {x}", entries[trades["long"] == x], "--ink", "triangle-down"),
        marks("Exit, won", exits[won], GAIN, "circle"),
        marks("Exit, lost", exits[~won], LOSS, "circle"),
        yaxis={"hoverformat": ".2f"},
        height=360,
    )
