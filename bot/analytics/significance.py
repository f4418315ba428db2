"""Whether a track record shows anything beyond luck."""

import math
from statistics import NormalDist

from bot.core.record import Record
from bot.stats import performance
from bot.stats.arrays import Floats

ERRORS_IN_INTERVAL = NormalDist().inv_cdf(0.975)
# The interval is a large-sample one. On fewer days than a quarter has, it proves nothing.
FEWEST_DAYS = 63


class Significance(Record, frozen=True):
    """The Sharpe ratio after costs, its interval, and what that allows one to say."""

    sharpe: float  # NaN until equity has moved
    sharpe_interval: list[float] | None
    beyond_luck: bool
    verdict: str


def sharpe_interval(returns: Floats) -> list[float] | None:
    """At 95%."""
    sharpe, error = performance.sharpe(returns), performance.sharpe_error(returns)
    margin = ERRORS_IN_INTERVAL * error
    return None if math.isnan(margin) else [sharpe - margin, sharpe + margin]


def significance(returns: Floats) -> Significance:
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
    is_beyond_luck = is_enough and interval is not None and interval[0] > 0
    return Significance(sharpe, interval, is_beyond_luck, verdict)
