"""The greedy search's arithmetic: what a change of two legs adds to the book, and which is best.

The book's utility is gain @ w - aversion / 2 * w @ V @ w, for net weights w. Its slope is kept up
to date, so weighing a change takes a few operations however large the book is.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.core.forecast import StockModel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Changes(NamedTuple):
    """Each has two legs, in the first axis."""

    legs: Integers
    weights: Floats  # signed shares of equity
    covariances: Floats  # as `StockModel.covariances` gives them


class Search:
    """A change's *worths* are three numbers, for each dollar of its two legs and for each day.

    They are its gain, the price of the risk that it adds, and what it adds to the morning's net
    orders, which is negative if it crosses them.
    """

    def __init__(self, model: StockModel, gain: Floats, weights: Floats, aversion: float) -> None:
        self.model, self.gain, self.weights, self.aversion = model, gain, weights, aversion
        self.orders = np.zeros(len(gain))
        self._exposures = weights @ model.loadings
        self._own_aversion = aversion * model.own_variance
        self._update()

    def worths_of_pair(self, row: int, first: float, second: float) -> tuple[float, float, float]:
        """For a watched pair, with its legs at those weights."""
        model, book = self.model, (self.gain, self.risk, self.orders, self.aversion)
        legs, covariances = model.legs[:, row].tolist(), model.pair_covariances[:, row].tolist()
        return _worths(legs, (first, second), covariances, *book)

    def ranked(
        self, changes: Changes, toll: float, rent: float, is_undecided: Flags, worths: Floats
    ) -> list[int]:
        """The undecided changes that are worth their hurdle, best first.

        `worths` gets a column for each undecided one.
        """
        book = (self.gain, self.risk, self.orders, self.aversion)
        best: list[int] = _fast(_ranked)(*changes, *book, toll, rent, is_undecided, worths).tolist()
        return best

    def best_way(self, leg: float) -> Changes:
        """Each watched pair at that size, long the stock that the book wants more."""
        model = self.model
        weights = _fast(_best_way)(model.legs, self.gain, self.risk, leg)
        return Changes(model.legs, weights, model.pair_covariances)

    def apply(self, legs: Sequence[int], weights: Sequence[float]) -> None:
        """A leg beyond the model's stocks is left out."""
        for place, weight in zip(legs, weights, strict=True):
            if place < len(self.weights):
                self.weights[place] += weight
                self.orders[place] += weight
                self._exposures += weight * self.model.loadings[place]
        self._update()

    @property
    def variance(self) -> float:
        return float(self.weights @ self.risk / self.aversion)

    def _update(self) -> None:
        """What the next dollar in each stock costs in risk, and the part that is its own."""
        self.own_risk = self._own_aversion * self.weights
        self.risk = self.model.loadings @ (self.aversion * self._exposures) + self.own_risk


def _fast(function: Callable[..., Any]) -> Callable[..., Any]:
    """`plan` runs a search once, which takes less in plain Python than importing numba would."""
    return _compiled(function) if "numba" in sys.modules else function


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from bot.stats.kernels import kernel, subroutine

    subroutine(_worths)
    return kernel(function)


def _worths(
    legs: Sequence[int],
    weights: Sequence[float],
    covariances: Sequence[float],
    gain: Floats,
    risk: Floats,
    orders: Floats,
    aversion: float,
) -> tuple[float, float, float]:
    i, j, a, b = legs[0], legs[1], weights[0], weights[1]
    size, order_i, order_j = abs(a) + abs(b), orders[i], orders[j]
    variance = a * a * covariances[0] + b * b * covariances[1] + 2 * a * b * covariances[2]
    return (
        (a * gain[i] + b * gain[j]) / size,
        (a * risk[i] + b * risk[j] + aversion / 2 * variance) / size,
        (abs(order_i + a) - abs(order_i) + abs(order_j + b) - abs(order_j)) / size,
    )


def _ranked(
    legs: Integers,
    weights: Floats,
    covariances: Floats,
    stock_gain: Floats,
    stock_risk: Floats,
    orders: Floats,
    aversion: float,
    toll: float,
    rent: float,
    is_undecided: Flags,
    worths: Floats,
) -> Integers:
    surplus = np.zeros(len(is_undecided))
    for n in range(len(surplus)):
        if is_undecided[n]:
            gain, risk, traded = _worths(
                (legs[0, n], legs[1, n]),
                (weights[0, n], weights[1, n]),
                (covariances[0, n], covariances[1, n], covariances[2, n]),
                stock_gain,
                stock_risk,
                orders,
                aversion,
            )
            worths[0, n], worths[1, n], worths[2, n] = gain, risk, traded
            surplus[n] = gain - risk - toll * traded - rent
    rows = np.flatnonzero(surplus > 0)
    return rows[np.argsort(-surplus[rows], kind="mergesort")]


def _best_way(legs: Integers, gain: Floats, risk: Floats, leg: float) -> Floats:
    weights = np.empty(legs.shape)
    for n in range(legs.shape[1]):
        i, j = legs[0, n], legs[1, n]
        weights[0, n] = leg if gain[i] - risk[i] > gain[j] - risk[j] else -leg
        weights[1, n] = -weights[0, n]
    return weights
