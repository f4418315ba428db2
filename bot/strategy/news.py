"""Telling news from noise by volume. A gap that opens on heavy trading tends to stay open."""

import math

import numpy as np
from numpy.typing import NDArray

from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.stats.kernels import kernel
from bot.strategy.reading import Readings

QUARTER = 63
FEWEST_VOLUMES = 20


def news_days(volumes: Floats, days: int, multiple: float) -> NDArray[np.bool_]:
    """Which of each window's last days were news. `volumes` are windows x stocks x days.

    A stock's volume is set against its own median, and that against the day's median of all
    stocks, so a busy day for the whole market is no news. Nor is whatever is missing.
    """
    volumes = np.where(volumes > 0, volumes, np.nan)
    ratios = volumes[..., -days:] / _known_medians(volumes, FEWEST_VOLUMES)[..., None]
    return ratios > multiple * _known_medians(ratios.swapaxes(1, 2), 1)[:, None]


def _known_medians(values: Floats, fewest: int) -> Floats:
    """Along the last axis. NaN where fewer values than that are known."""
    ordered, medians = values.copy(order="C"), np.empty(values.shape[:2])
    ordered.sort()
    _middles(ordered.reshape(-1, values.shape[2]), fewest, medians.reshape(-1))
    return medians


@kernel
def _middles(ordered: Floats, fewest: int, medians: Floats) -> None:
    for row in range(len(ordered)):
        known = ordered.shape[1]
        while known and math.isnan(ordered[row, known - 1]):
            known -= 1
        middle = (ordered[row, (known - 1) // 2] + ordered[row, known // 2]) / 2
        medians[row] = middle if known >= fewest else math.nan


def news_moves(history: History, readings: Readings, rows: Integers, multiple: float) -> Floats:
    """How far each of those spreads moved, over the reading's closes, on days of news.

    That is a day on which either leg traded over `multiple` times its median volume in those
    days. Prices without volumes have none.
    """
    days = readings.spreads.shape[1] - 1
    volumes = np.fmax(history.volume[-days:].T[readings.pair.columns[rows]], 0)
    moves = np.zeros(len(rows))
    _add_moves(readings.spreads[rows], volumes, np.sort(volumes), multiple, moves)
    return moves


@kernel
def _add_moves(
    spreads: Floats, volumes: Floats, ordered: Floats, multiple: float, moves: Floats
) -> None:
    """`volumes` are pairs x legs x days, and `ordered` are the same in order of size."""
    days = volumes.shape[2]
    for pair in range(len(moves)):
        for day in range(days):
            for leg in range(2):
                usual = (ordered[pair, leg, (days - 1) // 2] + ordered[pair, leg, days // 2]) / 2
                if usual > 0 and volumes[pair, leg, day] > multiple * usual:
                    moves[pair] += spreads[pair, day + 1] - spreads[pair, day]
                    break
