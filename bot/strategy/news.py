"""Telling news from noise by volume. A gap that opens on heavy trading tends to stay open."""

import numpy as np

from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.stats.kernels import kernel
from bot.strategy.reading import Readings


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
