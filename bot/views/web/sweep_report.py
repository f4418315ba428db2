"""A sweep as one HTML page."""

from itertools import combinations, islice

import pandas as pd

from bot.analytics.findings import Findings
from bot.analytics.returns import compounded
from bot.core.record import plain
from bot.views.sweep import best_trials, costs_in_words, periods
from bot.views.tables import TextTable, right
from bot.views.web.charts import MUTED, Figure, bars, figure, heatmap, line, over_time
from bot.views.web.pages import render_page

HEAT_MAPS = 15  # every two of six settings


def sweep_report(findings: Findings) -> str:
    trials = findings.trials
    charts = sweep_charts(findings)
    failed = trials.loc[trials["error"] != "", ["trial", *findings.swept, "error"]]
    columns = [*right("Trial"), *findings.swept, "Cause"]
    return render_page(
        "sweep.html",
        summary=findings.summary,
        costs=costs_in_words(findings.summary.costs),
        growth=charts.pop("walk_forward"),
        by_period=charts.pop("by_period"),
        heat_maps=charts,
        periods=periods(findings),
        leaders=best_trials(findings, len(trials)),
        failures=TextTable("Failed trials", columns, failed.to_numpy().tolist()),
    )


def sweep_charts(findings: Findings) -> dict[str, Figure]:
    """The heat maps are named after their settings."""
    trials = findings.trials
    varied = [name for name in findings.swept if trials[name].nunique() > 1]
    axes = combinations(varied, 2 if len(varied) > 1 else 1)  # a lone setting makes a strip
    return {
        "walk_forward": _growth(findings.walk_forward),
        "by_period": _by_period(findings),
        **{" and ".join(a): _heat_map(trials, *a) for a in islice(axes, HEAT_MAPS)},
    }


def _growth(days: pd.DataFrame) -> Figure:
    best, ahead = (compounded(days[name])[1:] - 1 for name in ("best_return", "return"))
    return over_time(
        line("Best in hindsight", days["date"], best, MUTED, line={"dash": "dot"}),
        line("Walk-forward", days["date"], ahead, width=2),
        yaxis={"tickformat": "+.1%"},
        height=340,
    )


def _by_period(findings: Findings) -> Figure:
    table = pd.DataFrame(plain(findings.summary.periods))
    return figure(
        bars("Before", table["first_date"], table["past_sharpe"], MUTED),
        bars("Then", table["first_date"], table["sharpe"]),
        xaxis={"type": "category"},
    )


def _heat_map(trials: pd.DataFrame, across: str, down: str | None = None) -> Figure:
    """The mean Sharpe ratio over the other settings, so that one lucky trial makes no peak."""
    rows = trials[down] if down else pd.Series("", trials.index)
    means = trials["sharpe"].groupby([rows, trials[across]]).mean().unstack()
    means = means.loc[_in_order(rows), _in_order(trials[across])]
    return figure(
        heatmap(means.columns, means.index, means, ".2f"),
        xaxis={"type": "category", "title": {"text": across}},
        yaxis={"type": "category", "title": {"text": down or ""}, "showgrid": False},
        height=min(110 + 40 * len(means), 640),
    )


def _in_order(values: "pd.Series[str]") -> list[str]:
    """Numbers by size, and then words as they came."""
    distinct = values.drop_duplicates()
    sizes = pd.to_numeric(distinct, errors="coerce")
    return distinct[sizes.sort_values(kind="stable").index].tolist()
