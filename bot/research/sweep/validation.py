"""What the trials' returns prove: the walk-forward result, and the share of luck in the winner."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bot.core.session import SESSIONS_A_YEAR
from bot.stats import performance
from bot.stats.arrays import FLAT, Floats
from bot.stats.overfitting import deflated_sharpe, lucky_sharpe, overfit_probability

LEVEL = 0.05  # how often skill may be claimed where there is none
MIN_PERIOD_DAYS = 5


class Period(NamedTuple):
    """Rows `start` to `stop`, traded with the trial that had done best before them."""

    start: int
    stop: int
    trial: int
    past_sharpe: float
    switch_cost: float


class Earlier(NamedTuple):
    """A trial that an earlier sweep has seen."""

    returns: Floats
    closing_cost: Floats
    same_prices: bool  # and so the same last day


class Validation(NamedTuple):
    periods: list[Period]
    walk_forward: Floats  # daily returns, from the first of the periods on
    best: int  # the trial with the highest Sharpe ratio over all days
    lucky_sharpe: float
    deflated_sharpe: float
    overfit_probability: float
    skill: bool


def validate(
    returns: Floats, closing_costs: Floats, periods: int, earlier: Sequence[Earlier] = ()
) -> Validation:
    """Both tables are days x trials."""
    chosen, stitched = _walk_forward(returns, closing_costs, periods)
    days, sharpes = len(returns), _daily_sharpes(returns)
    best = int(sharpes.argmax())
    seen = np.append(sharpes, [_daily_sharpes(trial.returns[-days:]) for trial in earlier])
    tried, variance = len(seen), float(seen.var(ddof=1)) if len(seen) > 1 else 0.0
    deflated = deflated_sharpe(performance.moments(returns[:, best]), tried, variance)

    holds_ahead = _is_positive(stitched)
    # A grid that was narrowed to the winners walks forward with hindsight. The whole one does not.
    if holds_ahead and (rivals := [trial for trial in earlier if trial.same_prices]):
        all_returns = np.column_stack([returns, *(_last(t.returns, days) for t in rivals)])
        all_costs = np.column_stack([closing_costs, *(_last(t.closing_cost, days) for t in rivals)])
        holds_ahead = _is_positive(_walk_forward(all_returns, all_costs, periods)[1])
    return Validation(
        chosen,
        stitched,
        best,
        _yearly(lucky_sharpe(tried, variance)),
        deflated,
        overfit_probability(returns),
        skill=holds_ahead and deflated >= 1 - LEVEL,
    )


def _walk_forward(returns: Floats, costs: Floats, periods: int) -> tuple[list[Period], Floats]:
    chosen = _choose(returns, costs, periods)
    stitched = np.concatenate([returns[p.start : p.stop, p.trial] for p in chosen])
    for period in chosen:
        stitched[period.start - chosen[0].start] -= period.switch_cost
    return chosen, stitched


def _is_positive(returns: Floats) -> bool:
    found = performance.moments(returns)
    return found.sharpe > NormalDist().inv_cdf(1 - LEVEL) * found.sharpe_error


def _last(values: Floats, days: int) -> Floats:
    """With zeros for the days before a trial began."""
    return np.concatenate([np.zeros(days), values])[-days:]


def _choose(returns: Floats, closing_costs: Floats, periods: int) -> list[Period]:
    """The first period only teaches. A switch closes one whole book and opens another."""
    chosen: list[Period] = []
    for start, stop in pairwise(len(returns) * n // periods for n in range(1, periods + 1)):
        # Day `start` earns from the close before it, so that close is too late to choose by.
        sharpes = _daily_sharpes(returns[: start - 1])
        trial, costs = int(sharpes.argmax()), closing_costs[start - 1]
        if not chosen:
            cost = costs[trial]
        else:
            cost = 0 if trial == chosen[-1].trial else costs[chosen[-1].trial] + costs[trial]
        chosen.append(Period(start, stop, trial, _yearly(sharpes[trial]), float(cost)))
    return chosen


def _daily_sharpes(returns: Floats) -> Floats:
    """A trial that never trades has 0."""
    deviations = returns.std(axis=0, ddof=1)
    return np.asarray(returns.mean(axis=0) / np.where(deviations > FLAT, deviations, np.inf))


def _yearly(daily_sharpe: float) -> float:
    return float(daily_sharpe) * math.sqrt(SESSIONS_A_YEAR)
