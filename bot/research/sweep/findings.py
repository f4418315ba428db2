"""The trials' tracks as tables and headline figures, all on the same days."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bot.research.scenario import Scenario
from bot.research.sweep.grid import Trial
from bot.research.sweep.verdict import LEVEL, Earlier, judge
from bot.research.sweep.workers import Track
from bot.stats import performance
from bot.stats.arrays import Floats
from bot.views.luck import bias_warnings
from bot.views.results import compounded
from bot.views.sweep import Findings, verdict_in_words


def find(
    scenario: Scenario,
    trials: Sequence[Trial],
    outcomes: Sequence[Track | str],
    periods: int,
    earlier: Sequence[Earlier],
) -> Findings:
    """`earlier` are the trials of earlier sweeps that are not among these."""
    tracks = {n: track for n, track in enumerate(outcomes, 1) if isinstance(track, Track)}
    numbers = list(tracks)
    # Every track ends on the last day. The longest warm-up sets the first.
    count = min(len(track.returns) for track in tracks.values())
    days = scenario.prices.days[-count:]
    returns = np.column_stack([track.returns[-count:] for track in tracks.values()])
    costs = np.column_stack([track.closing_cost[-count:] for track in tracks.values()])
    verdict = judge(returns, costs, periods, earlier)
    charged = [settings.costs for n in numbers if (settings := trials[n - 1].settings)]
    used = {verdict.best, *(period.trial for period in verdict.periods)}
    warnings = bias_warnings(scenario.source, min(tracks[numbers[n]].coverage for n in used))

    def named(column: int) -> dict[str, Any]:
        return {"trial": numbers[column], "values": trials[numbers[column] - 1].values}

    table = pd.DataFrame(
        {"trial": number, **trial.values, **_row(outcome, count)}
        for number, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True), 1)
    ).astype({"trades": "Int64"})
    ahead, first = verdict.walk_forward, verdict.periods[0].start
    walk_forward = pd.DataFrame(
        {
            "date": pd.to_datetime(days[first:]),
            "trial": [numbers[p.trial] for p in verdict.periods for _ in range(p.start, p.stop)],
            "return": ahead,
            "best_return": returns[first:, verdict.best],
        }
    )
    summary = {
        "trials": len(trials),
        "failed": len(trials) - len(tracks),
        "first_date": str(days[0]),
        "last_date": str(days[-1]),
        "days": count,
        **{f"walk_forward_{name}": value for name, value in _figures(ahead).items()},
        "deflated_sharpe": verdict.deflated_sharpe,
        "lucky_sharpe": verdict.lucky_sharpe,
        "overfit_probability": verdict.overfit_probability,
        "skill": verdict.skill,
        "level": LEVEL,
        "best": named(verdict.best) | _row(tracks[numbers[verdict.best]], count),
        "periods": [
            {
                "first_date": str(days[period.start]),
                "last_date": str(days[period.stop - 1]),
                **named(period.trial),
                "past_sharpe": period.past_sharpe,
                "sharpe": performance.sharpe(ahead[period.start - first : period.stop - first]),
                "switch_cost": period.switch_cost,
            }
            for period in verdict.periods
        ],
        "source": scenario.source,
        "earlier_trials": len(earlier),
        "costs": {
            "fill_bps": sorted({one.fill_bps for one in charged}),
            "borrow_rate": sorted({one.borrow_rate for one in charged}),
        },
        "after_costs": all(charged[n].fill_bps > 0 for n in used),
        "warnings": warnings,
        "notes": _notes(table, len(earlier)) + warnings,
    }
    summary["verdict"] = verdict_in_words(summary)
    return Findings(summary, table, walk_forward)


def _row(outcome: Track | str, days: int) -> dict[str, Any]:
    if isinstance(outcome, str):
        blank = dict.fromkeys(_figures(np.zeros(2)), math.nan)
        return blank | {"trades": None, "orders_hash": "", "error": outcome}
    orders = {"trades": outcome.trades, "orders_hash": outcome.orders_hash, "error": ""}
    return _figures(outcome.returns[-days:]) | orders


def _figures(returns: Floats) -> dict[str, Any]:
    growth = compounded(returns)
    return {
        "sharpe": performance.sharpe(returns),
        "sharpe_error": performance.sharpe_error(returns),
        "total_return": float(growth[-1] - 1),
        "max_drawdown": performance.max_drawdown(growth),
    }


def _notes(table: pd.DataFrame, others: int) -> list[str]:
    notes = []
    if len(failed := table[table["error"] != ""]):
        first = failed.iloc[0]
        notes.append(f"{len(failed)} trial(s) failed; trial {first['trial']}: {first['error']}")
    if idle := int((table["trades"] == 0).sum()):
        notes.append(f"{idle} trial(s) made no trade; `pairsbot replay` with their values says why")
    if others:
        notes.append(f"the verdict also counts {others} earlier trial(s) in this folder")
    if any(name.startswith("costs.") for name in table.columns):
        notes.append("costs were swept, and nobody can choose theirs: read the table, not the best")
    return notes
