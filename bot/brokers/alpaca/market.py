"""Alpaca's market data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.actions import SPLITS, SPLITS_AND_SPIN_OFFS, Actions
from bot.brokers.alpaca.bars import Bars, Series
from bot.brokers.alpaca.batches import batches, pages
from bot.brokers.alpaca.cache import PriceCache
from bot.brokers.alpaca.calendar import DAY, Calendar
from bot.brokers.alpaca.client import Host
from bot.brokers.alpaca.universe import ACTIVE, shortable_stocks
from bot.core.broker import Asset, CorporateAction, Quote, RawBar
from bot.core.errors import Unavailable
from bot.core.session import exchange_date
from bot.core.settings import Settings
from bot.execution.ports import Clock
from bot.market.history import History
from bot.market.pair_lists import own_symbols
from bot.market.prices import Prices

NO_BARS = "Alpaca sent no daily bars"


class AlpacaMarket:
    def __init__(
        self,
        settings: Settings,
        trading: Host,
        data: Host,
        calendar: Calendar,
        clock: Clock,
        state_folder: Path,
    ) -> None:
        self._settings, self._trading, self._data, self._clock = settings, trading, data, clock
        self._bars = Bars(data, calendar, clock, settings.alpaca.history_feed)
        self._cache = PriceCache(self._bars, state_folder)
        self._actions = Actions(data, self._bars, calendar)

    def candidates(self, day: date) -> Collection[str]:
        own = own_symbols(self._settings, day)
        return self._trading.get("/assets", ACTIVE, shortable_stocks) if own is None else own

    def history(self, symbols: Collection[str], day: date, length: int) -> History:
        days = self._bars.days_before(day, length)
        found = self._cache.adjusted(symbols, days, exchange_date(self._clock.now()))
        if symbols and days and not found:
            raise Unavailable(NO_BARS)
        # Not by way of `Prices`: its frames would double the memory that a reset takes.
        known = sorted(found)
        close, volume = (np.empty((len(days), len(known))) for _ in range(2))
        for column, symbol in enumerate(known):
            _, close[:, column], volume[:, column] = found.pop(symbol)
        return History.of_bars(days, known, close, volume)

    def assets(self) -> dict[str, Asset]:
        """Every active stock and fund."""
        return self._trading.get("/assets", ACTIVE, replies.assets)

    def prices(
        self,
        symbols: Collection[str],
        first: date,
        last: date,
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> Prices:
        """Adjusted bars of the finished sessions from `first` to `last`, past the cache."""
        days, parts = self._bars.days_between(first, last), batches(symbols)
        found: dict[str, Series] = {}
        for done, batch in enumerate(parts):
            progress(done, len(parts))
            found |= self._bars.fetch(batch, days, "all")
        return _as_prices(found, days)

    def quotes(self, symbols: Collection[str]) -> dict[str, Quote]:
        query, found = {"feed": self._settings.alpaca.quote_feed}, dict[str, Quote]()
        for page in pages(self._data, "/stocks/snapshots", symbols, query, _read_snapshots):
            found |= page
        return {symbol: found[symbol] for symbol in symbols if symbol in found}

    def midpoints(self, symbols: Collection[str]) -> dict[str, float]:
        quotes, now = self.quotes(symbols), self._clock.now()
        return {symbol: price for symbol, quote in quotes.items() if (price := quote.price(now))}

    def closes(self, symbols: Collection[str], day: date) -> dict[str, float]:
        days = self._finished(day, 1)
        found = self._bars.fetch(symbols, days, "raw")
        # A few stocks may all have been halted. The benchmark tells that from an empty reply.
        witnesses = {*symbols, self._settings.alpaca.benchmark}
        if len(symbols) > 1 and not found and not self._bars.fetch(witnesses, days, "raw"):
            raise Unavailable(NO_BARS)
        return {symbol: series.close.item() for symbol, series in found.items()}

    def raw_bars(self, symbol: str, start: date) -> list[RawBar]:
        return self._actions.raw_bars(symbol, start)

    def benchmark_return(self, day: date) -> float | None:
        symbol = self._settings.alpaca.benchmark
        series = self._bars.fetch([symbol], self._finished(day, 2), "all").get(symbol)
        if series is None or np.count_nonzero(series.close > 0) < 2:
            raise Unavailable(NO_BARS)
        return series.close.item(1) / series.close.item(0) - 1

    def actions(self, symbols: Collection[str], start: date, end: date) -> list[CorporateAction]:
        return self._actions.between(symbols, start, end) if symbols else []

    def try_adjustments(self, symbol: str, start: date) -> None:
        """Ask for the partly adjusted bars that are otherwise needed only after an action."""
        for adjustment in (SPLITS, SPLITS_AND_SPIN_OFFS):
            self._bars.fetch([symbol], self._bars.days_between(start, date.max), adjustment)

    def _finished(self, day: date, count: int) -> list[date]:
        """So many sessions, ending with `day`."""
        if day >= self._bars.first_unfinished():
            raise Unavailable(f"the closes of {day} are not final yet")
        return self._bars.days_before(day + DAY, count)


def _read_snapshots(reply: Any) -> dict[str, Quote]:
    return {symbol: replies.quote(snapshot) for symbol, snapshot in reply.items()}


def _as_prices(found: Mapping[str, Series], days: Sequence[date]) -> Prices:
    symbols = pd.Index(sorted(found), name="symbol", dtype=str)
    table = np.array([found[symbol] for symbol in symbols]).reshape(len(symbols), 3, len(days))
    index = pd.DatetimeIndex(np.array(days, "M8[D]"), name="date")
    opens, close, volume = (pd.DataFrame(table[:, i].T, index, symbols) for i in range(3))
    return Prices(close, opens, volume)
