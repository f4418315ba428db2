"""The greedy search's arithmetic: what a change of two legs adds to the book, and which is best.

The book's utility is gain @ w - aversion / 2 * w @ V @ w, for net weights w. Its slope is kept up
to date, so weighing a change takes a few operations however large the book is.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.core.forecast import StockModel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Changes(NamedTuple):
    """Each has two legs, in the first axis."""

    legs: Integers
    weights: Floats  # signed shares of equity
    covariances: Floats  # as `StockModel.covariances` gives them


class Worths(NamedTuple):
    """For each dollar of a change's two legs, and for each day."""

    gain: Floats
    risk: Floats  # the price of the risk that it adds
    traded: Floats  # what it adds to the morning's net orders; negative if it crosses them


class Search:
    def __init__(self, model: StockModel, gain: Floats, weights: Floats, aversion: float) -> None:
        self.model, self.gain, self.weights, self.aversion = model, gain, weights, aversion
        self.orders = np.zeros(len(gain))
        self._exposures = weights @ model.loadings
        self._update()

    def worths(self, changes: Changes) -> Worths:
        return Worths(*_fast(_worths)(*changes, self.gain, self.risk, self.orders, self.aversion))

    def ranked(self, changes: Changes, toll: float, rent: float, is_undecided: Any) -> list[int]:
        """Of the changes still undecided, those worth their hurdle, best first."""
        worths = self.worths(changes)
        best: list[int] = _fast(_ranked)(*worths, toll, rent, is_undecided).tolist()
        return best

    def best_way(self, leg: float) -> Changes:
        """Each watched pair at that size, long the stock that the book wants more."""
        model = self.model
        weights = _fast(_best_way)(model.legs, self.gain - self.risk, leg)
        return Changes(model.legs, weights, model.pair_covariances)

    def apply(self, legs: Integers, weights: Floats) -> None:
        self.weights[legs] += weights
        self.orders[legs] += weights
        self._exposures += weights @ self.model.loadings[legs]
        self._update()

    @property
    def variance(self) -> float:
        return float(self.weights @ self.risk / self.aversion)

    def _update(self) -> None:
        """What the next dollar in each stock costs in risk, and the part that is its own."""
        self.own_risk = self.aversion * self.model.own_variance * self.weights
        self.risk = self.model.loadings @ (self.aversion * self._exposures) + self.own_risk


def _fast(function: Callable[..., Any]) -> Callable[..., Any]:
    """`plan` runs a search once, which takes far less as plain numpy than importing numba would."""
    return _compiled(function) if "numba" in sys.modules else function


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from bot.stats.kernels import kernel

    return kernel(function)


def _worths(
    legs: Integers,
    weights: Floats,
    covariances: Floats,
    gain: Floats,
    risk: Floats,
    orders: Floats,
    aversion: float,
) -> tuple[Floats, Floats, Floats]:
    i, j, a, b = legs[0], legs[1], weights[0], weights[1]
    size, order_i, order_j = np.abs(a) + np.abs(b), orders[i], orders[j]
    variance = a * a * covariances[0] + b * b * covariances[1] + 2 * a * b * covariances[2]
    return (
        (a * gain[i] + b * gain[j]) / size,
        (a * risk[i] + b * risk[j] + aversion / 2 * variance) / size,
        (np.abs(order_i + a) - np.abs(order_i) + np.abs(order_j + b) - np.abs(order_j)) / size,
    )


def _ranked(
    gain: Floats,
    risk: Floats,
    traded: Floats,
    toll: float,
    rent: float,
    is_undecided: NDArray[np.bool_],
) -> Integers:
    surplus = gain - risk - toll * traded - rent
    rows = np.flatnonzero(is_undecided & (surplus > 0))
    return rows[np.argsort(-surplus[rows], kind="mergesort")]


def _best_way(legs: Integers, slope: Floats, leg: float) -> Floats:
    first = np.where(slope[legs[0]] > slope[legs[1]], leg, -leg)
    return np.vstack((first, -first))
