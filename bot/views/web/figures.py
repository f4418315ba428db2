"""The charts of a run's results and of its resets. None where there is nothing to draw."""

import calendar
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bot.analytics.extremes import Year
from bot.analytics.results import Results
from bot.core.money import dollars
from bot.core.pair import Reset, Screening
from bot.core.records import Day
from bot.core.words import usd
from bot.stats import performance
from bot.store import queries
from bot.strategy.funnel import STEPS, SYMBOL_STEPS
from bot.views.tables import label
from bot.views.web.charts import (
    ACCENT,
    DOLLARS,
    GAIN,
    LOSS,
    MUTED,
    PERCENT,
    SECOND,
    Figure,
    bars,
    by_year,
    figure,
    heatmap,
    line,
    linked,
    over_time,
    points,
)

BETA_DAYS = 126
BETA_POINTS = 900
PAIRS_AT_EACH_END = 7
LARGEST_POSITIONS = 14
Z_STEP, Z_LIMIT = 0.25, 6.0
CLUSTER_COLOURS = (
    *("#3d74e0", "#e08f1f", "#1fa37a", "#d9534f", "#8e63ce"),
    *("#1fa8c9", "#d65ba8", "#8a9a2b", "#a9713f", "#5c6bc0"),
)


def recent_equity(days: list[Day]) -> Figure | None:
    if len(days) < 2:
        return None
    dates = [str(day.day) for day in days]
    equity = line("Equity", dates, [round(dollars(day.equity)) for day in days], width=2)
    return over_time(equity, yaxis=DOLLARS, height=220)


def curves(results: Results) -> dict[str, Figure | None]:
    """The charts with a point a day."""
    equity = results.equity
    if len(equity) < 2:
        return dict.fromkeys(("equity", "profit", "drawdown", "exposure"))
    days, pnl, capital = equity["date"], equity["pnl"], results.figures.start_equity
    growth = [line("Equity", days, (capital * results.growth[1:]).round(), width=2)]
    if (market := results.benchmark_growth) is not None:
        growth.insert(0, line("Benchmark", days, (capital * market[1:]).round(), MUTED, 1.2))
    falls = performance.drawdowns(results.growth)[1:]
    fall = line("Drawdown", days, falls, LOSS, 1, fill="tozeroy", fillcolor="--loss-wash")
    long, short = (equity[side] / equity["equity"] for side in ("long_value", "short_value"))
    return {
        "equity": linked(*growth, rebase="scale", yaxis=DOLLARS, height=320),
        "profit": linked(
            line(
                "Before costs", days, (pnl + equity["cost"] + equity["borrow"]).round(), MUTED, 1.2
            ),
            line("After costs", days, pnl.round()),
            rebase="shift",
            yaxis=DOLLARS,
        ),
        "drawdown": linked(fall, yaxis=PERCENT),
        "exposure": linked(
            line("Long", days, long, ACCENT, 1, fill="tozeroy", fillcolor="--accent-wash"),
            line("Short", days, -short, SECOND, 1, fill="tozeroy", fillcolor="--second-wash"),
            yaxis=PERCENT,
        ),
    }


def yearly_returns(years: Sequence[Year]) -> Figure | None:
    if not years:
        return None
    names = [str(one.year) for one in years]
    market = np.array([one.benchmark_return for one in years], float)
    return by_year(
        bars("After costs", names, [one.net_return for one in years]),
        bars("Benchmark", names, market, MUTED),
    )


def net_dollars(amounts: Mapping[str, float]) -> Figure | None:
    """The largest, from the longest to the shortest."""
    if not amounts:
        return None
    largest = sorted(amounts, key=lambda name: -abs(amounts[name]))[:LARGEST_POSITIONS]
    names = sorted(largest, key=lambda name: -amounts[name])
    nets = [amounts[name] for name in names]
    colours = [ACCENT if net > 0 else SECOND for net in nets]
    return dollar_bars(names, nets, colours, height=300)


def rolling_beta(results: Results) -> Figure | None:
    own, market = (results.equity[name].to_numpy() for name in ("return", "benchmark_return"))
    if len(own) <= BETA_DAYS or results.benchmark_growth is None:
        return None
    ends = _evenly(BETA_DAYS - 1, len(own), BETA_POINTS)
    windows = (slice(end + 1 - BETA_DAYS, end + 1) for end in ends)
    betas = [performance.beta(own[window], market[window]) for window in windows]
    days = results.equity["date"].iloc[ends]
    return linked(line("Beta", days, betas), yaxis={"hoverformat": ".3f"})


def monthly_returns(results: Results) -> Figure | None:
    returns = results.monthly_returns
    if returns.empty:
        return None
    months = pd.PeriodIndex(returns.index)
    years = np.arange(months.year.min(), months.year.max() + 1)
    grid = np.full((len(years), 12), np.nan)
    grid[months.year - years[0], months.month - 1] = 100 * returns
    return figure(
        heatmap(calendar.month_abbr[1:], years.astype(str), grid, ".1f"),
        xaxis={"side": "top", "fixedrange": True},
        yaxis={"type": "category", "autorange": "reversed", "showgrid": False, "fixedrange": True},
        height=48 + 26 * len(years),
    )


def pnl_by_pair(results: Results) -> Figure | None:
    table = results.by_pair
    return _ranking(table.drop(table.index[PAIRS_AT_EACH_END:-PAIRS_AT_EACH_END]))


def pnl_by_exit(results: Results) -> Figure | None:
    return _ranking(results.pnl_by("exit_reason").rename(index=label))


def holding_times(results: Results) -> Figure | None:
    counts = results.finished["days"].value_counts().sort_index()
    if counts.empty:
        return None
    hover = "%{y} held for %{x} sessions<extra></extra>"
    return figure(
        bars("Trades", counts.index, counts, hovertemplate=hover, width=0.8),
        xaxis={"title": {"text": "Sessions held"}, "rangemode": "tozero"},
    )


def z_scores(results: Results) -> Figure | None:
    counts = queries.z_counts(results.store, Z_STEP, Z_LIMIT, *results.span)
    if not counts:
        return None
    hover = "%{y:,} readings near z = %{x}<extra></extra>"
    return figure(
        bars("Readings", list(counts), list(counts.values()), hovertemplate=hover, width=0.2),
        xaxis={"title": {"text": "z"}, "range": [-Z_LIMIT, Z_LIMIT], "dtick": 2},
    )


def funnel(counts: Mapping[str, int]) -> Figure:
    """Stocks and then pairs, each against the first count of its kind."""
    is_stocks = [step in SYMBOL_STEPS for step in counts]
    wholes = [max(counts["eligible" if stocks else "tested"], 1) for stocks in is_stocks]
    steps = bars(
        "Left",
        np.divide(list(counts.values()), wholes),
        [STEPS[step][0] for step in counts],
        [MUTED if stocks else ACCENT for stocks in is_stocks],
        orientation="h",
        text=[f"{count:,}" for count in counts.values()],
        textposition="outside",
        hoverinfo="skip",
    )
    return _sideways(steps, {"visible": False, "range": [0, 1.25]}, height=360)


def pairs_chosen(funnels: Mapping[date, Mapping[str, int]]) -> Figure | None:
    if len(funnels) < 2:
        return None
    chosen = bars("Pairs", [*map(str, funnels)], [counts["chosen"] for counts in funnels.values()])
    return over_time(chosen, height=180)


def cluster_map(reset: Reset, screening: Screening) -> Figure | None:
    if not screening.points:
        return None
    (x, y), labels = np.array(screening.points).T, np.array(screening.clusters)
    symbols, places = np.array(screening.symbols), {s: n for n, s in enumerate(screening.symbols)}
    ends = np.array([(places[pair.y], places[pair.x]) for pair in reset.pairs], int).reshape(-1, 2)
    gaps = np.full((len(ends), 1), np.nan)
    links = (np.hstack([axis[ends], gaps]).ravel() for axis in (x, y))
    lone, grouped = labels < 0, labels >= 0
    colours = [CLUSTER_COLOURS[n % len(CLUSTER_COLOURS)] for n in labels[grouped]]
    names = [f"{s}, cluster {n}" for s, n in zip(symbols[grouped], labels[grouped], strict=True)]
    numbers = np.unique(labels[grouped])
    middles = ([axis[labels == n].mean() for n in numbers] for axis in (x, y))
    tags = points("", next(middles), next(middles), text=[*map(str, numbers)], hoverinfo="skip")
    faint = {"size": 5, "opacity": 0.45}
    ink = min(0.8, 30 / max(len(ends), 1)) + 0.05  # a thousand lines would hide the stocks
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    return figure(
        points(
            "", x[lone], y[lone], MUTED, marker=faint, text=symbols[lone].tolist(), hoverinfo="text"
        ),
        points("", x[grouped], y[grouped], colours, text=names, hoverinfo="text"),
        line("", next(links), next(links), "--ink", 1, hoverinfo="skip", opacity=ink),
        tags | {"mode": "text", "textposition": "top right", "textfont": {"color": "--ink"}},
        xaxis=bare,
        yaxis=bare,
        showlegend=False,
        height=360,
    )


def _evenly(start: int, stop: int, most: int) -> NDArray[np.int64]:
    """Rows from the first to the last."""
    return np.linspace(start, stop - 1, min(most, stop - start)).round().astype(np.int64)


def _ranking(table: pd.DataFrame) -> Figure | None:
    if table.empty:
        return None
    names = [f"{name} ({count:,})" for name, count in table["trades"].items()]
    colours = [GAIN if pnl > 0 else LOSS for pnl in table["pnl"]]
    return dollar_bars(names, table["pnl"].tolist(), colours, height=340)


def dollar_bars(names: list[str], amounts: list[float], colours: list[str], height: int) -> Figure:
    ranking = bars(
        "Dollars",
        amounts,
        names,
        colours,
        orientation="h",
        hovertext=[usd(amount, "+,.0f") for amount in amounts],
        hoverinfo="text",
        width=min(0.7, len(names) / 12),
    )
    axis = {"tickformat": "$,.3~s", "showgrid": True, "zeroline": True, "nticks": 5}
    return _sideways(ranking, axis, height)


def _sideways(trace: Figure, xaxis: Mapping[str, object], height: int) -> Figure:
    names = {"type": "category", "autorange": "reversed", "showgrid": False, "fixedrange": True}
    names["dtick"] = 1  # every bar has its name
    return figure(trace, xaxis={**xaxis, "fixedrange": True}, yaxis=names, height=height)
