"""Pairs' daily readings, packed for `static/pairs.js`, which draws one pair at a time.

Each series is stored as 16-bit steps between its least and its greatest value: finer than a
screen shows, and a quarter of the size of JSON numbers.
"""

import base64
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from bot.core.record import Record
from bot.store import queries
from bot.store.pair_history import NUMBERS, Key, PairHistory, pair_histories
from bot.store.store import Store

MOST_BYTES = 3_000_000  # keeps a report under 10 MB, however many pairs were traded
MISSING = 0xFFFF
SERIES = ("day", *NUMBERS)  # the day of the close that the morning read, counted from 1970
BYTES_A_MORNING = 2 * len(SERIES) * 4 / 3  # in base 64


class Chart(Record, frozen=True):
    name: str
    legs: Key
    trades: list[queries.TradeMark]
    scales: str
    steps: str


class Charts(Record, frozen=True):
    series: tuple[str, ...]
    pairs: list[Chart]


def pack_pairs(store: Store, keys: Iterable[Key]) -> Charts:
    """The pairs that have readings, in the order given, for as long as there is room."""
    histories = pair_histories(store.db, list(dict.fromkeys(keys)), MOST_BYTES / BYTES_A_MORNING)
    charts, size, sessions = [], 0, np.array(queries.sessions(store), "M8[D]")
    for (y, x), history in histories.items():
        if size < MOST_BYTES and (packed := _packed(history, sessions)):
            marks = queries.trade_marks(store, y, x)
            charts.append(Chart(f"{y}/{x}", (y, x), marks, *packed))
            size += len(charts[-1].steps) + 100 * len(marks) + 300
    return Charts(SERIES, charts)


def _packed(history: PairHistory, sessions: NDArray[np.datetime64]) -> tuple[str, str] | None:
    """The scales and the steps. None if no morning had its prices."""
    before = np.searchsorted(sessions, history.days)
    closes = np.append(np.nan, sessions.astype(int))[before]
    table = np.column_stack([closes, history.numbers])[before > 0]
    if not len(table := table[np.isfinite(table[:, SERIES.index("close_y")])]):
        return None
    series = table[np.diff(table[:, 0], prepend=-np.inf) > 0].T.copy()  # one reading a morning
    known = np.isfinite(series)
    least = series.min(axis=1, where=known, initial=np.inf)
    step = (series.max(axis=1, where=known, initial=-np.inf) - least) / (MISSING - 1)
    step[step <= 0] = step[0] = 1  # days stay whole
    steps = np.where(known, (np.where(known, series, 0) - least[:, None]) / step[:, None], MISSING)
    scales, whole = np.array([least, step], "<f4"), steps.round().astype("<u2")
    return base64.b64encode(scales.tobytes()).decode(), base64.b64encode(whole.tobytes()).decode()
