"""A hedge ratio that drifts, followed by a Kalman filter (Chan, Algorithmic Trading, 2013).

observation  y[k] = level[k] + ratio[k] x[k] + noise w[k]
state        level and ratio are random walks, with daily steps of deviation `*_drift`

Both series count from their first day, where the ratio's prior is N(1, 1) and the level's is
N(0, noise^2). So on log prices nothing depends on what a share costs.
"""

from typing import NamedTuple

import numpy as np

from bot.stats.arrays import Floats
from bot.stats.kernels import kernel


class HedgePath(NamedTuple):
    """Each is pairs x days."""

    ratio: Floats  # filtered: given that day and those before it
    error: Floats  # y less its prediction from x and the day before's state
    variance: Floats  # of that error, under the model


def filter_hedge_ratios(
    y: Floats, x: Floats, ratio_drift: float, level_drift: float, noise: float
) -> HedgePath:
    """`y` and `x` are pairs x days."""
    path = np.empty((len(HedgePath._fields), *y.shape))
    y, x = (np.ascontiguousarray(leg - leg[:, :1], np.float64) for leg in (y, x))
    _filter(y, x, float(ratio_drift) ** 2, float(level_drift) ** 2, float(noise) ** 2, path)
    return HedgePath(*path)


@kernel
def _filter(
    y: Floats, x: Floats, ratio_step: float, level_step: float, noise: float, path: Floats
) -> None:
    for pair in range(y.shape[0]):
        level, ratio = 0.0, 1.0
        level_variance, ratio_variance, covariance = noise, 1.0, 0.0
        for day in range(y.shape[1]):
            error = y[pair, day] - level - ratio * x[pair, day]
            with_level = level_variance + covariance * x[pair, day]
            with_ratio = covariance + ratio_variance * x[pair, day]
            variance = with_level + with_ratio * x[pair, day] + noise
            level += with_level / variance * error
            ratio += with_ratio / variance * error
            level_variance += level_step - with_level * with_level / variance
            ratio_variance += ratio_step - with_ratio * with_ratio / variance
            covariance -= with_level * with_ratio / variance
            path[0, pair, day], path[1, pair, day], path[2, pair, day] = ratio, error, variance
