"""A replay's resets and spreads on other threads, ahead of the mornings that need them.

Each depends only on closes up to its own morning, whenever it is computed. So this changes no
decision: the tests compare it with the daemon, which does one morning at a time.
"""

import math
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import date, timedelta
from typing import Any, NamedTuple

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.pair import Reset, Screening
from bot.core.settings import Settings
from bot.market.history import History
from bot.market.pair_lists import own_symbols
from bot.stats.kernels import work_alone
from bot.strategy.reading import Basket, Read, Reader
from bot.strategy.strategy import Strategy
from bot.strategy.universe import Universe, eligible

# The first block is short, since the engine waits for it. The longest bounds the memory.
FIRST_BLOCK_FITS, MOST_BLOCK_FITS = 1500, 16_000
MOST_MORNINGS = 63


class _Place(NamedTuple):
    block: Future[Any]
    row: int


class _NextReset(NamedTuple):
    last_close: date
    candidates: set[str]
    universe: Future[Universe]
    choice: Future[tuple[Reset, Screening]]


class ReadingAhead(Strategy):
    def __init__(self, settings: Settings, prices: SimulatedPrices) -> None:
        super().__init__(settings)
        self.prices, self.whole = prices, prices.history
        # Both threads end with this strategy.
        self._reader = ThreadPoolExecutor(1, "read-ahead", work_alone)
        self._chooser = ThreadPoolExecutor(1, "choose-ahead")
        self._reading: tuple[Basket, Reader[Any]] | None = None
        self._ahead: dict[date, _Place] = {}
        self._last_reset: date | None = None  # until the one after it is under way
        self._next: _NextReset | None = None

    def universe(self, history: History, candidates: Collection[str]) -> Universe:
        ahead = self._next
        if ahead and (ahead.last_close, ahead.candidates) == (history.days[-1], candidates):
            return ahead.universe.result()
        return super().universe(history, candidates)

    def select(self, history: History, universe: Universe, day: date) -> tuple[Reset, Screening]:
        ahead, self._next = self._next, None
        # Asking for its error waits for it, so that two resets never run at once.
        if ahead and not ahead.choice.exception() and ahead.universe.result() is universe:
            chosen = ahead.choice.result()
        else:
            chosen = super().select(history, universe, day)
        self._last_reset = day
        return chosen

    def read(self, history: History, basket: Basket, reader: Reader[Read]) -> Read:
        if history.columns is not self.whole.columns or not basket.pairs:
            return super().read(history, basket, reader)
        if self._reading != (basket, reader) or history.days[-1] not in self._ahead:
            self._read_ahead(history, basket, reader)
            if self._last_reset:
                self._choose_ahead(self._last_reset)
                self._last_reset = None
        block, row = self._ahead[history.days[-1]]  # kept: a morning may be read again
        reading: Read = block.result()[row]
        return reading

    def _choose_ahead(self, last_reset: date) -> None:
        """A selector runs in its turn: it may be a user's, and keep state of its own."""
        settings, days = self.settings, self.whole.days
        row = self.prices.row(last_reset) + settings.selection.reset_days
        if row >= len(days) or settings.selection.selector or settings.selection.is_listed:
            return
        day, history = days[row], self.whole.before(days[row], self.warm_up)
        listed = self.prices.candidates(day, own_symbols(settings) or ())
        candidates, select = eligible(listed, settings, day), super().select
        # The readings are needed sooner, and so have the spare core first.
        self._chooser.submit(wait, [place.block for place in self._ahead.values()])
        universe = self._chooser.submit(super().universe, history, candidates)
        choice = self._chooser.submit(lambda: select(history, universe.result(), day))
        self._next = _NextReset(days[row - 1], candidates, universe, choice)

    def _read_ahead(self, history: History, basket: Basket, reader: Reader[Any]) -> None:
        """From this morning until the next reset is due."""
        for place in self._ahead.values():
            place.block.cancel()
        self._reading, self._ahead = (basket, reader), {}
        since_reset = history.days_since(max(basket.anchors)) - 1
        left = min(max(self.settings.selection.reset_days - since_reset, 1), MOST_MORNINGS)
        first = self.whole.row(history.days[-1])
        days, done, fits = self.whole.days[first : first + left], 0, FIRST_BLOCK_FITS
        while part := days[done : done + math.ceil(fits / len(basket.pairs))]:
            done, fits = done + len(part), min(2 * fits, MOST_BLOCK_FITS)
            known = self.whole.before(part[-1] + timedelta(1), len(history.days) + done)
            block = self._reader.submit(reader, known, basket, len(part))
            self._ahead |= {day: _Place(block, row) for row, day in enumerate(part)}
