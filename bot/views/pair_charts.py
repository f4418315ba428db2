"""Pairs' daily readings, packed for `static/pairs.js`, which draws one pair at a time.

Each series is stored as 16-bit steps between its least and its greatest value: finer than a
screen shows, and a quarter of the size of JSON numbers.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from bot.core.money import dollars
from bot.core.trade import Trade
from bot.store import queries
from bot.store.store import Store
from bot.views.listings import label

MOST_BYTES = 3_500_000  # keeps a report under 10 MB, however many pairs were traded
MISSING = 0xFFFF


def pack_pairs(store: Store, names: Iterable[str], trades: Iterable[Trade]) -> dict[str, Any]:
    """The pairs that have readings, in the order given, for as long as there is room."""
    marks = defaultdict(list)
    for trade in trades:
        ending = [trade.exited, label(trade.exit_reason), round(dollars(trade.pnl))]
        marks[trade.pair.name].append([trade.entered, trade.side, *ending])
    pairs, size = [], 0
    for name in dict.fromkeys(names):
        y, _, x = name.partition("/")
        if size < MOST_BYTES and (rows := queries.readings(store, y, x)):
            pair = {"name": name, "legs": [y, x], "trades": marks[name], **_packed(rows)}
            size += len(pair["steps"]) + 50 * len(pair["trades"]) + 300
            pairs.append(pair)
    return {"series": queries.READING, "pairs": pairs}


def _packed(rows: list[Any]) -> dict[str, Any]:
    table = np.array(rows, float)
    series = table[np.diff(table[:, 0], prepend=-np.inf) > 0].T  # one reading a morning
    known = np.isfinite(series)
    least = series.min(axis=1, where=known, initial=np.inf)
    step = (series.max(axis=1, where=known, initial=-np.inf) - least) / (MISSING - 1)
    step[step <= 0] = step[0] = 1  # days stay whole
    steps = np.where(known, (np.where(known, series, 0) - least[:, None]) / step[:, None], MISSING)
    return {
        "scales": base64.b64encode(np.array([least, step], "<f4").tobytes()).decode(),
        "steps": base64.b64encode(steps.round().astype("<u2").tobytes()).decode(),
    }
