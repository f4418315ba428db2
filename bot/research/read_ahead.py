"""Fitting a replay's spreads on another core, ahead of the mornings that need them.

A reading depends only on closes up to its own morning, whenever it is computed. So this changes
no decision: the tests compare it with the daemon, which reads one morning at a time.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date, timedelta
from typing import Any, NamedTuple

from bot.core.settings import Settings
from bot.market.history import History
from bot.stats.kernels import work_alone
from bot.strategy.reading import Basket, Read, Reader
from bot.strategy.strategy import Strategy

FITS_A_BLOCK = 8000  # bounds the memory, and lets the engine start on a period's first days
MOST_MORNINGS = 63


class _Place(NamedTuple):
    block: Future[Any]
    row: int


class ReadingAhead(Strategy):
    def __init__(self, settings: Settings, whole: History) -> None:
        super().__init__(settings)
        self.whole = whole
        self._worker = ThreadPoolExecutor(1, "read-ahead", work_alone)  # it ends with this strategy
        self._reading: tuple[Basket, Reader[Any]] | None = None
        self._ahead: dict[date, _Place] = {}

    def read(self, history: History, basket: Basket, reader: Reader[Read]) -> Read:
        if history.columns is not self.whole.columns or not basket.pairs:
            return super().read(history, basket, reader)
        if self._reading != (basket, reader) or history.days[-1] not in self._ahead:
            self._schedule(history, basket, reader)
        block, row = self._ahead[history.days[-1]]  # kept: a morning may be read again
        reading: Read = block.result()[row]
        return reading

    def _schedule(self, history: History, basket: Basket, reader: Reader[Any]) -> None:
        """From this morning until the next reset is due."""
        for place in self._ahead.values():
            place.block.cancel()
        self._reading, self._ahead = (basket, reader), {}
        since_reset = history.days_since(max(basket.anchors)) - 1
        left = min(max(self.settings.selection.reset_days - since_reset, 1), MOST_MORNINGS)
        first = self.whole.row(history.days[-1])
        days, size = self.whole.days[first : first + left], -(-FITS_A_BLOCK // len(basket.pairs))
        for start in range(0, len(days), size):
            part = days[start : start + size]
            known = self.whole.before(
                part[-1] + timedelta(1), len(history.days) + start + len(part)
            )
            block = self._worker.submit(reader, known, basket, len(part))
            self._ahead |= {day: _Place(block, row) for row, day in enumerate(part)}
