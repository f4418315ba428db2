"""Pairs' daily readings, packed for `static/pairs.js`, which draws one pair at a time.

Each series is stored as 16-bit steps between its least and its greatest value: finer than a
screen shows, and a quarter of the size of JSON numbers.
"""

import base64

import numpy as np
from numpy.typing import NDArray

from bot.core.record import Record
from bot.stats.arrays import Floats
from bot.store import queries
from bot.store.pair_history import NUMBERS, ON_TRADES, WORTHS, Histories, Key, PairHistory
from bot.store.store import Store

MISSING = 0xFFFF
JOINT_SERIES = ("day", "close_y", "close_x", "worth", "hurdle")
BYTES_A_MORNING = 2 * len(JOINT_SERIES) * 4 / 3  # at least, in base 64


class Chart(Record, frozen=True):
    name: str
    legs: Key
    trades: list[queries.TradeMark]
    series: list[str]
    scales: str
    steps: str


def pack_pairs(store: Store, histories: Histories, room: float = np.inf) -> list[Chart]:
    """The pairs that have readings, in the order given, for as long as there are `room` bytes."""
    charts, size, sessions = [], 0, np.array(queries.sessions(store), "M8[D]")
    for (y, x), history in histories.items():
        if size < room and len((series := _series(history, sessions))["day"]):
            marks = queries.trade_marks(store, y, x)
            packed = _packed(np.array(list(series.values())))
            charts.append(Chart(f"{y}/{x}", (y, x), marks, list(series), *packed))
            size += len(charts[-1].steps) + 100 * len(marks) + 300
    return charts


def _series(history: PairHistory, sessions: NDArray[np.datetime64]) -> dict[str, Floats]:
    """One reading for each morning that had its prices, under the day of the close that it read."""
    numbers = dict(zip(NUMBERS, history.numbers.T, strict=True))
    gain, risk, hurdle = map(numbers.pop, WORTHS)
    days = np.append(np.nan, sessions.astype(int))[np.searchsorted(sessions, history.days)]
    series = {"day": days, **numbers}  # it counts from 1970
    if np.isfinite(gain).any():
        # A trade is kept down to a hurdle below zero.
        is_held = np.isin(history.codes, ON_TRADES)
        series |= {"worth": gain - risk, "hurdle": np.where(is_held, -hurdle, hurdle)}
        if not np.isfinite(numbers["threshold"]).any():  # no rule has ever judged it
            series = {name: series[name] for name in JOINT_SERIES}
    rows = np.flatnonzero(np.isfinite(days + numbers["close_y"]))
    rows = rows[np.diff(days[rows], prepend=-np.inf) > 0]
    return {name: values[rows] for name, values in series.items()}


def _packed(series: Floats) -> tuple[str, str]:
    """The scales and the steps."""
    known = np.isfinite(series)
    least = series.min(axis=1, where=known, initial=np.inf)
    step = (series.max(axis=1, where=known, initial=-np.inf) - least) / (MISSING - 1)
    step[step <= 0] = step[0] = 1  # days stay whole
    steps = np.where(known, (np.where(known, series, 0) - least[:, None]) / step[:, None], MISSING)
    scales, whole = np.array([least, step], "<f4"), steps.round().astype("<u2")
    return base64.b64encode(scales.tobytes()).decode(), base64.b64encode(whole.tobytes()).decode()
