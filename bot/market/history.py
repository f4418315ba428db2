"""The view of prices that the strategy gets. It ends before the day being decided."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, cast

import numpy as np

from bot.core.prints import SUSPECT_RATIO, is_spike
from bot.stats.arrays import Floats

if TYPE_CHECKING:
    from bot.market.prices import Prices


@dataclass(frozen=True, slots=True)
class History:
    """Adjusted bars, days x symbols. A close is NaN where there is no real bar."""

    days: Sequence[date]
    columns: Mapping[str, int]
    close: Floats  # without the spikes that the next close disproved
    printed: Floats  # with them
    volume: Floats
    spiked: frozenset[date] = frozenset()  # the days on which the two differ

    @classmethod
    def of(cls, prices: "Prices") -> "History":
        days, symbols = prices.close.index.date.tolist(), list(prices.close.columns)  # type: ignore[attr-defined]
        return cls.of_bars(days, symbols, prices.close.to_numpy(), prices.volume.to_numpy())

    @classmethod
    def of_bars(
        cls, days: Sequence[date], symbols: Sequence[str], close: Floats, volume: Floats
    ) -> "History":
        printed = close = np.array(close, order="C")
        printed[volume == 0] = np.nan
        if spikes := _spikes(printed):
            close = printed.copy()
            close[tuple(zip(*spikes, strict=True))] = np.nan
        columns = {symbol: n for n, symbol in enumerate(symbols)}
        spiked = frozenset(days[row] for row, _ in spikes)
        return cls(days, columns, close, printed, np.ascontiguousarray(volume), spiked)

    @classmethod
    def without_bars(cls, days: Sequence[date]) -> "History":
        nothing = np.empty((len(days), 0))
        return cls(days, {}, nothing, nothing, nothing)

    def before(self, day: date, length: int) -> "History":
        """The last `length` days before `day`, sharing this history's memory."""
        end = bisect_left(self.days, day)
        rows = slice(max(0, end - length), end)
        days, close, printed = self.days[rows], self.close[rows], self.printed[rows]
        if days and days[-1] in self.spiked:  # the close that disproves it has not come yet
            close = np.vstack([close[:-1], printed[-1:]])
        return History(days, self.columns, close, printed, self.volume[rows], self.spiked)

    def row(self, day: date) -> int:
        """-1 if the day is not one of these."""
        row = bisect_left(self.days, day)
        return row if row < len(self.days) and self.days[row] == day else -1

    def days_since(self, day: date) -> int:
        """Sessions from `day` up to the one being decided: 1 if `day` was the last."""
        return len(self.days) - bisect_left(self.days, day)

    def late(self, symbols: Collection[str], row: int = -1) -> set[str]:
        """Those of the symbols that have no bar in that row."""
        if len(self.days) < -row:
            return set(symbols)
        missing = np.isnan(self.printed[row]).tolist()
        column = self.columns.get
        return {symbol for symbol in symbols if (n := column(symbol)) is None or missing[n]}


def _spikes(closes: Floats) -> list[tuple[int, int]]:
    """The row and column of each close that jumped, and came straight back."""
    growth = closes[1:-1] / closes[:-2]
    jumps = np.argwhere((growth > SUSPECT_RATIO) | (growth < 1 / SUSPECT_RATIO)).tolist()
    return [(row + 1, n) for row, n in jumps if is_spike(*closes[row : row + 3, n].tolist())]


def fill_gaps(closes: Floats) -> Floats:
    """Days x symbols, with each gap given the close before it; a leading gap, the first close."""
    missing = np.isnan(closes)
    if not missing.any():
        return closes
    gappy = missing.any(axis=0)
    missing, filled = missing[:, gappy], closes.copy(order="K")
    rows = np.where(missing, 0, np.arange(len(closes))[:, None])
    rows = np.maximum(np.maximum.accumulate(rows, axis=0), missing.argmin(axis=0))
    filled[:, gappy] = np.take_along_axis(closes[:, gappy], rows, axis=0)
    return filled


def medians(table: Floats) -> Floats:
    """Of each column. A vectorised sort is several times faster than `np.median`."""
    ordered, days = np.sort(table, axis=0), len(table)
    return cast(Floats, ordered[(days - 1) // 2] + ordered[days // 2]) / 2
