"""Johansen's trace test, for many pairs at once. It equals statsmodels' `coint_johansen`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bot.stats.arrays import Floats
from bot.stats.dickey_fuller import COLLINEAR

LEVELS = (0.1, 0.05, 0.01)  # those that have critical values
PAIRS_AT_ONCE = 256  # their series stay in the processor's cache


class Johansen(NamedTuple):
    """One entry a pair. NaN for a missing value, a constant series or collinear ones."""

    trace: Floats  # the statistic against "not cointegrated"
    hedge_ratio: Floats  # of the leading vector: y - hedge ratio * x is the most stationary


def critical_value(level: float) -> float:
    from statsmodels.tsa.coint_tables import c_sjt

    return float(c_sjt(2, 0)[LEVELS.index(level)])


def johansen_tests(series: Floats, first: ArrayLike, second: ArrayLike) -> Johansen:
    """Test rows `first[i]` and `second[i]` of `series` (symbols x days), as in Johansen (1991).

    The model has a constant and one lagged change: `coint_johansen(both, 0, 1)`.
    """
    changes = np.diff(series)
    parts = np.stack([changes[:, :-1], changes[:, 1:], series[:, 1:-1]])
    parts -= parts.mean(axis=2, keepdims=True)
    rows = np.column_stack([first, second]).astype(np.intp)
    # For each pair, the cross-products of both lagged changes, both changes and both levels.
    products = np.empty((len(rows), 6, 6))
    for start in range(0, len(rows), PAIRS_AT_ONCE):
        batch = rows[start : start + PAIRS_AT_ONCE]
        both = parts[np.arange(3)[:, None], batch[:, None]].reshape(len(batch), 6, -1)
        np.matmul(both, both.mT, out=products[start : start + PAIRS_AT_ONCE])

    lagged = products[:, :2, 2:]
    s = products[:, 2:, 2:] - lagged.mT @ _inverse(products[:, :2, :2]) @ lagged
    s00, s01, s11 = s[:, :2, :2], s[:, :2, 2:], s[:, 2:, 2:]
    (a, b), (c, d) = (_inverse(s11) @ s01.mT @ _inverse(s00) @ s01).transpose(1, 2, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        largest = (a + d + np.sqrt((a - d) ** 2 + 4 * b * c)) / 2  # of its two eigenvalues
        trace = -parts.shape[2] * np.log((1 - a) * (1 - d) - b * c)
        # Either row of the matrix gives the eigenvector. One of them may be all rounding error.
        return Johansen(trace, np.where(a > d, c / (d - largest), (a - largest) / b))


def _inverse(matrices: Floats) -> Floats:
    """Of symmetric 2 x 2 matrices. NaN where one is as good as singular."""
    (a, b), (_, d) = matrices.transpose(1, 2, 0)
    determinant = np.where(a * d - b * b > COLLINEAR * a * d, a * d - b * b, np.nan)
    inverse: Floats = np.array([[d, -b], [-b, a]]) / determinant
    return inverse.transpose(2, 0, 1)
