"""What the joint portfolio knows of stocks: a model from each reset, a forecast each morning.

Stocks are in order of volatility, never of name, so that no sum or tie depends on a spelling.
So a pair's `legs` here may be the other way round from its y and x, which are alphabetical.
Returns are daily. Nothing here is a price or a volume level that a split could spoil.
"""

import math
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bot.core.record import Record
from bot.core.session import SESSIONS_A_YEAR


class StockModel(Record, frozen=True, dict=True, gc=True, eq=False):
    """The covariance is loadings @ loadings.T + diag(own_variance). It is never formed."""

    day: date  # of its reset
    fingerprint: str  # and that reset's
    symbols: list[str]
    volatility: NDArray[np.float64]
    basis: NDArray[np.float64]  # stocks x factors, orthonormal, for returns in volatilities
    loadings: NDArray[np.float64]  # stocks x factors
    own_variance: NDArray[np.float64]
    drift: NDArray[np.float64]  # mornings since the reset x stocks: the forecast's slow part
    # An entry for each pair of its reset, best first
    legs: NDArray[np.int64]  # 2 x pairs: the more volatile stock, then the other
    step: NDArray[np.float64]  # the deviation of the spread's daily change
    pull: NDArray[np.float64]  # the steps that it is expected to come back in a day, for each z

    @cached_property
    def places(self) -> dict[str, int]:
        return {symbol: place for place, symbol in enumerate(self.symbols)}

    @cached_property
    def orientation(self) -> NDArray[np.int8]:
        """+1 where the first leg is the pair's y, and -1 where it is its x."""
        first, second = np.array(self.symbols, dtype=str)[self.legs]
        return np.where(first < second, np.int8(1), np.int8(-1))

    @cached_property
    def legs_by_name(self) -> NDArray[np.int64]:
        """Each pair's y, then its x."""
        return np.where(self.orientation > 0, self.legs, self.legs[::-1])

    @cached_property
    def pair_covariances(self) -> NDArray[np.float64]:
        return self.covariances(self.legs)

    def covariances(self, legs: NDArray[np.int64]) -> NDArray[np.float64]:
        """Three rows: the first leg's variance, the second's, and their covariance."""
        first, second = self.loadings[legs[0]], self.loadings[legs[1]]
        return np.vstack([self._variance[legs], np.vecdot(first, second)])

    @cached_property
    def _variance(self) -> NDArray[np.float64]:
        return np.asarray(np.vecdot(self.loadings, self.loadings) + self.own_variance)


class Forecast(Record, frozen=True):
    """An entry for each of the model's stocks."""

    gain: NDArray[np.float64]  # the expected return
    factor_return: NDArray[np.float64]  # the part of the last session's that the factors explain


class BookForecast(Record, frozen=True):
    """The book as one morning's decisions leave it. In dollars, for one session."""

    day: date
    equity: float
    gain: float
    risk: float  # a standard deviation
    factor_pnl: float  # what common factors did to the book in the session before

    @property
    def volatility(self) -> float:
        """Yearly, as `portfolio.risk` is."""
        return self.risk / self.equity * math.sqrt(SESSIONS_A_YEAR)
