"""Whether a track record shows anything beyond luck, and what else may flatter it."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bot.stats import performance
from bot.stats.arrays import Floats
from bot.store import queries
from bot.store.store import Store

ERRORS_IN_INTERVAL = NormalDist().inv_cdf(0.975)
# The interval is a large-sample one. On fewer days than a quarter has, it proves nothing.
FEWEST_DAYS = 63
FULL_COVERAGE = 0.95


def daily_returns(equity: ArrayLike, pnl: ArrayLike, paid: ArrayLike = 0) -> Floats:
    """Each day's gain over the equity before it, with what was `paid` in costs added back.

    `pnl` and `paid` are running totals. Gains come from the P&L: a change of capital is not one.
    """
    gain = np.diff(np.asarray(pnl, float), prepend=0)
    before = np.asarray(equity, float) - gain
    return np.asarray(np.diff(np.add(pnl, paid), prepend=0) / before, np.float64)


def sharpe_interval(returns: Floats) -> list[float] | None:
    """At 95%."""
    sharpe, error = performance.sharpe(returns), performance.sharpe_error(returns)
    margin = ERRORS_IN_INTERVAL * error
    return None if math.isnan(margin) else [sharpe - margin, sharpe + margin]


def judge(returns: Floats) -> dict[str, Any]:
    """The Sharpe ratio after costs, its interval, and what that allows one to say."""
    sharpe, interval = performance.sharpe(returns), sharpe_interval(returns)
    is_enough = len(returns) >= FEWEST_DAYS
    if interval is None:
        verdict = "there is no Sharpe ratio yet: equity has not moved on enough days"
    else:
        low, high = interval
        subject, span = f"a Sharpe ratio of {sharpe:z.2f}", f"{low:z.2f} to {high:z.2f}"
        if not is_enough:
            verdict = f"{subject} cannot be told from luck: {len(returns)} days are too few"
        elif low <= 0 <= high:
            verdict = f"{subject} cannot be told from luck: its 95% interval, {span}, includes 0"
        elif high < 0:
            verdict = f"{subject} is a loss that bad luck does not explain (95% interval {span})"
        else:
            verdict = (
                f"{subject} is more than luck would give (95% interval {span}), "
                "unless these settings were the best of several tries"
            )
    return {
        "sharpe": None if math.isnan(sharpe) else sharpe,
        "sharpe_interval": interval,
        "beyond_luck": is_enough and interval is not None and interval[0] > 0,
        "verdict": verdict,
    }


def flattery(store: Store) -> list[str]:
    state = store.journal.state()
    return [] if state.mode == "paper" else bias_warnings(state.source, coverage(store))


def coverage(store: Store) -> float:
    """The share of the eligible stocks that had enough prices, over all resets."""
    funnels = queries.funnels(store).values()
    members = sum(funnel["eligible"] for funnel in funnels)
    return sum(funnel["with_history"] for funnel in funnels) / members if members else 1.0


def bias_warnings(source: Mapping[str, str], covered: float) -> list[str]:
    """What the prices themselves do to a simulation's results."""
    if source["prices"].startswith("SYNTHETIC"):
        return ["the prices are synthetic, with planted pairs: this says nothing of real returns"]
    if source["universe"] == "all symbols in the prices":
        return [
            "no --membership was given: if the prices lack stocks that later failed or were "
            "bought, survivorship flatters these results"
        ]
    if covered < FULL_COVERAGE:
        return [
            f"only {covered:.0%} of the members had enough prices: if the others are "
            "those that later failed or were bought, survivorship flatters these results"
        ]
    return []
