"""The trials' tracks as tables and headline figures, all on the same days."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bot.analytics.bias import bias_warnings
from bot.analytics.findings import Findings, PeriodResult, SweepSummary, SweptCosts, TrialResult
from bot.analytics.returns import compounded
from bot.core.words import counted
from bot.research.scenario import Scenario
from bot.research.sweep.grid import Trial
from bot.research.sweep.validation import LEVEL, Earlier, validate
from bot.research.sweep.workers import Track
from bot.stats import performance


def find(
    scenario: Scenario,
    trials: Sequence[Trial],
    outcomes: Sequence[Track | str],
    periods: int,
    earlier: Sequence[Earlier],
    resumed: int,
) -> Findings:
    """`earlier` are the trials of earlier sweeps that are not among these."""
    tracks = {n: track for n, track in enumerate(outcomes, 1) if isinstance(track, Track)}
    numbers = list(tracks)
    # Every track ends on the last day. The longest warm-up sets the first.
    count = min(len(track.returns) for track in tracks.values())
    days = scenario.prices.days[-count:]
    returns = np.column_stack([track.returns[-count:] for track in tracks.values()])
    costs = np.column_stack([track.closing_cost[-count:] for track in tracks.values()])
    tested = validate(returns, costs, periods, earlier)
    charged = [settings.costs for n in numbers if (settings := trials[n - 1].settings)]
    used = {tested.best, *(period.trial for period in tested.periods)}
    warnings = bias_warnings(scenario.source, min(tracks[numbers[n]].coverage for n in used))

    results = [_result(n, trials[n - 1], outcome, count) for n, outcome in enumerate(outcomes, 1)]
    rows = [{"trial": one.trial} | one.values | one.as_dict() for one in results]
    table = pd.DataFrame(rows).drop(columns="values").astype({"trades": "Int64"})
    after_costs = all(charged[n].fill_bps > 0 for n in used)
    ahead, first = tested.walk_forward, tested.periods[0].start
    walk_forward = pd.DataFrame(
        {
            "date": pd.to_datetime(days[first:]),
            "trial": [numbers[p.trial] for p in tested.periods for _ in range(p.start, p.stop)],
            "return": ahead,
            "best_return": returns[first:, tested.best],
        }
    )
    summary = SweepSummary(
        trials=len(trials),
        failed=len(trials) - len(tracks),
        first_date=days[0],
        last_date=days[-1],
        days=count,
        walk_forward_sharpe=performance.sharpe(ahead),
        walk_forward_sharpe_error=performance.sharpe_error(ahead),
        walk_forward_total_return=float(compounded(ahead)[-1] - 1),
        walk_forward_max_drawdown=performance.max_drawdown(compounded(ahead)),
        deflated_sharpe=tested.deflated_sharpe,
        lucky_sharpe=tested.lucky_sharpe,
        overfit_probability=tested.overfit_probability,
        skill=tested.skill,
        level=LEVEL,
        best=results[numbers[tested.best] - 1],
        periods=[
            PeriodResult(
                first_date=days[period.start],
                last_date=days[period.stop - 1],
                trial=numbers[period.trial],
                values=trials[numbers[period.trial] - 1].values,
                past_sharpe=period.past_sharpe,
                sharpe=performance.sharpe(ahead[period.start - first : period.stop - first]),
                switch_cost=period.switch_cost,
            )
            for period in tested.periods
        ],
        source=scenario.source,
        earlier_trials=len(earlier),
        costs=SweptCosts(
            fill_bps=sorted({one.fill_bps for one in charged}),
            borrow_rate=sorted({one.borrow_rate for one in charged}),
        ),
        after_costs=after_costs,
        warnings=warnings,
        notes=_notes(table, len(earlier)) + warnings,
        verdict=_verdict(tested.skill, after_costs, warnings),
        resumed=resumed,
    )
    return Findings(summary, table, walk_forward)


def _result(number: int, trial: Trial, outcome: Track | str, days: int) -> TrialResult:
    if isinstance(outcome, str):
        return TrialResult(number, trial.values, error=outcome)
    returns = outcome.returns[-days:]
    return TrialResult(
        trial=number,
        values=trial.values,
        sharpe=performance.sharpe(returns),
        sharpe_error=performance.sharpe_error(returns),
        total_return=float(compounded(returns)[-1] - 1),
        max_drawdown=performance.max_drawdown(compounded(returns)),
        trades=outcome.trades,
        orders_hash=outcome.orders_hash,
    )


def _verdict(has_skill: bool, after_costs: bool, warnings: list[str]) -> str:
    level = f"at the {LEVEL:.0%} level"
    if not has_skill:
        return f"No skill shown {level}: this result may be luck."
    doubt = " The prices may flatter it: see the notes." if warnings else ""
    if not after_costs:
        return f"Beyond luck {level}, but only with free fills: try it with costs.{doubt}"
    return f"Skill shown {level}: the result holds out of sample and after deflation.{doubt}"


def _notes(table: pd.DataFrame, others: int) -> list[str]:
    notes = []
    if len(failed := table[table["error"] != ""]):
        first = failed.iloc[0]
        notes.append(
            f"{counted(len(failed), 'trial')} failed; trial {first['trial']}: " + first["error"]
        )
    if idle := int((table["trades"] == 0).sum()):
        notes.append(f"{counted(idle, 'trial')} made no trade; `pairsbot replay` can say why")
    if others:
        notes.append(f"the verdict also counts {counted(others, 'earlier trial')} in this folder")
    if any(name.startswith("costs.") for name in table.columns):
        notes.append("costs were swept, and nobody can choose theirs: read the table, not the best")
    return notes
