"""The definition of a return."""

import numpy as np
from numpy.typing import ArrayLike

from bot.stats.arrays import Floats


def daily_returns(equity: ArrayLike, pnl: ArrayLike, paid: ArrayLike = 0) -> Floats:
    """Each day's gain over the equity before it, with what was `paid` in costs added back.

    `pnl` and `paid` are running totals. Gains come from the P&L: a change of capital is not one.
    A day that began with nothing has a return of zero.
    """
    gain = np.diff(np.asarray(pnl, float), prepend=0)
    before = np.asarray(equity, float) - gain
    earned = np.diff(np.add(pnl, paid), prepend=0)
    return np.asarray(np.divide(earned, before, np.zeros(len(before)), where=before != 0))


def compounded(returns: ArrayLike) -> Floats:
    """What one dollar became: 1 at the start, and then at each close."""
    return np.cumprod(np.append(1.0, 1 + np.asarray(returns, float)))
