"""Market data from price history. It tells only what is known by the clock."""

import math
from collections.abc import Collection, Sequence
from datetime import date, datetime

import numpy as np

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.broker import MAX_QUOTE_WIDTH, CorporateAction, Quote, RawBar
from bot.core.sections import CostSettings
from bot.core.session import exchange_date
from bot.execution.ports import Clock
from bot.market.history import History
from bot.stats.arrays import Floats


class SimulatedMarket:
    def __init__(
        self,
        simulated: SimulatedPrices,
        clock: Clock,
        costs: CostSettings,
        named: Collection[str] = (),
    ) -> None:
        self.prices = simulated
        self.clock = clock
        self.costs = costs
        self._named = named
        self._located: tuple[datetime, int, bool] | None = None
        self._marks: tuple[int, bool, Sequence[float]] | None = None
        self._quotes: dict[str, Quote | None] = {}  # of the moment last located

    def candidates(self, day: date) -> Collection[str]:
        return self.prices.candidates(day, self._named)

    def history(self, symbols: Collection[str], day: date, length: int) -> History:
        history = self.prices.history.before(day, length)
        if history.days:
            self._finished_row(history.days[-1])
        return history

    def quotes(self, symbols: Collection[str]) -> dict[str, Quote]:
        return {symbol: quote for symbol in symbols if (quote := self.quote(symbol))}

    def quote(self, symbol: str) -> Quote | None:
        """The day's one price, with the cost of a fill as the distance to the bid and the ask."""
        now = self.clock.now()
        row, is_open = self.locate(now)
        if symbol not in self._quotes:
            column, quote = self.prices.columns.get(symbol), None
            if (
                is_open
                and column is not None
                and (price := self.prices.traded.item(row, column)) > 0
            ):
                edge = price * self.costs.per_fill
                bid, ask = round((price - edge) * 1e6) / 1e6, round((price + edge) * 1e6) / 1e6
                quote = Quote(bid, ask, now, price, now)
            self._quotes[symbol] = quote
        return self._quotes[symbol]

    def midpoints(self, symbols: Collection[str]) -> dict[str, float]:
        row, is_open = self.locate(self.clock.now())
        if not is_open:
            return {}
        traded = self.prices.traded[row]
        edge = traded * self.costs.per_fill
        bid, ask = np.rint((traded - edge) * 1e6) / 1e6, np.rint((traded + edge) * 1e6) / 1e6
        is_usable = (bid > 0) & (ask <= bid * (1 + MAX_QUOTE_WIDTH))
        return self._by_symbol(np.where(is_usable, (bid + ask) / 2, traded), symbols)

    def closes(self, symbols: Collection[str], day: date) -> dict[str, float]:
        return self._by_symbol(self.prices.close[self._finished_row(day)], symbols)

    def marks(self, row: int, is_open: bool) -> Sequence[float]:
        """Each column's latest price, during that session or after it."""
        if self._marks is None or self._marks[0] != row or self._marks[1] != is_open:
            latest = self.prices.last_close[row]
            if is_open:
                traded = self.prices.traded[row]
                latest = np.where(np.isnan(traded), self.prices.last_close[row - 1], traded)
            self._marks = (row, is_open, _listed(latest))
        return self._marks[2]

    def raw_bars(self, symbol: str, start: date) -> list[RawBar]:
        simulated, (last, is_open) = self.prices, self.locate(self.clock.now())
        if (column := simulated.columns.get(symbol)) is None:
            return []
        bars = (
            RawBar(
                simulated.days[row],
                simulated.traded.item(row, column),
                simulated.close.item(row, column),
            )
            for row in range(max(simulated.row(start), 0), last if is_open else last + 1)
            if not math.isnan(simulated.history.printed.item(row, column))
        )
        return [bar for bar in bars if bar.day >= start]

    def benchmark_return(self, day: date) -> float | None:
        value = self.prices.benchmark_returns.item(self._finished_row(day))
        return None if math.isnan(value) else value

    def actions(self, symbols: Collection[str], start: date, end: date) -> list[CorporateAction]:
        """Delistings. Nobody announces them, so each is known only from its own day on."""
        end = min(end, exchange_date(self.clock.now()))
        return [
            action
            for symbol in sorted(self.prices.actions.keys() & symbols)
            for action in self.prices.actions[symbol]
            if start <= action.day <= end
        ]

    def locate(self, now: datetime) -> tuple[int, bool]:
        """The row of the last session that has opened, and whether it is still open."""
        if self._located is None or self._located[0] != now:
            row = self.prices.row(exchange_date(now))
            if row >= 0 and now < self.prices.sessions[row].open:
                row -= 1
            self._located = (now, row, row >= 0 and now < self.prices.sessions[row].close)
            self._quotes = {}
        _, row, is_open = self._located
        return row, is_open

    def _by_symbol(self, row: Floats, symbols: Collection[str]) -> dict[str, float]:
        columns, prices = self.prices.columns, _listed(row)
        return {s: found for s in symbols if s in columns and (found := prices[columns[s]]) > 0}

    def _finished_row(self, day: date) -> int:
        row = self.prices.row(day)
        if self.clock.now() < self.prices.sessions[row].close:
            raise LookupError(f"the close of {day} is not known yet")
        return row


def _listed(row: Floats) -> Sequence[float]:
    """Plain floats, made only as they are read."""
    return row.data
