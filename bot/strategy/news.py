"""Telling news from noise by volume. A gap that opens on heavy trading tends to stay open."""

import numpy as np

from bot.market.history import History, medians
from bot.stats.arrays import Floats, Integers
from bot.strategy.reading import Readings


def news_moves(history: History, readings: Readings, rows: Integers, multiple: float) -> Floats:
    """How far each of those spreads moved, over the reading's closes, on days of news.

    That is a day on which either leg traded over `multiple` times its median volume in those
    days. Prices without volumes have none.
    """
    spreads = readings.spreads[rows]
    moves = spreads[:, 1:] - spreads[:, :-1]
    volumes = np.fmax(history.volume[-moves.shape[1] :, readings.pair.columns[rows]], 0)
    usual = medians(volumes)
    is_news = (volumes > multiple * usual) & (usual > 0)  # days x pairs x legs
    return np.asarray(np.vecdot(moves, (is_news[..., 0] | is_news[..., 1]).T))
