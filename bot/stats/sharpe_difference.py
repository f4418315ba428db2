"""Whether two Sharpe ratios, earned on the same days, differ."""

import math

import numpy as np

from bot.core.session import SESSIONS_A_YEAR
from bot.stats.arrays import Floats
from bot.stats.performance import moments


def difference_error(first: Floats, second: Floats) -> float:
    """Standard error of `sharpe(first) - sharpe(second)`. NaN if either has no Sharpe ratio.

    It is the delta method of Ledoit and Wolf (2008), for independent days of any distribution.
    What the two share cancels, so similar strategies are told apart far sooner than by their
    own intervals.
    """
    influences = []
    for returns in (first, second):
        if math.isnan(sharpe := moments(returns).sharpe):
            return math.nan
        scores = (returns - returns.mean()) / returns.std()
        influences.append(scores - sharpe / 2 * (scores**2 - 1))
    variance = np.var(influences[0] - influences[1]) / (len(first) - 1)
    return math.sqrt(variance * SESSIONS_A_YEAR)
