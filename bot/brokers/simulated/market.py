"""Market data from a tape. It tells only what is known by the clock."""

import math
from collections.abc import Collection
from datetime import date, datetime

from bot.brokers.simulated.tape import Tape
from bot.core.broker import CorporateAction, Quote, RawBar
from bot.core.session import exchange_date
from bot.core.settings import CostSettings
from bot.market.history import History
from bot.trading.ports import Clock


class SimulatedMarket:
    def __init__(self, tape: Tape, clock: Clock, costs: CostSettings) -> None:
        self.tape = tape
        self.clock = clock
        self.costs = costs

    def candidates(self, day: date) -> Collection[str]:
        membership = self.tape.membership
        return self.tape.columns if membership is None else membership.on(day)

    def history(self, symbols: Collection[str], day: date, length: int) -> History:
        history = self.tape.history.before(day, length)
        if history.days:
            self._finished_row(history.days[-1])
        return history

    def quotes(self, symbols: Collection[str]) -> dict[str, Quote]:
        """The day's one price, with the cost of a fill as the distance to the bid and the ask."""
        now = self.clock.now()
        row, is_open = self.locate(now)
        quotes = {}
        for symbol in symbols if is_open else ():
            column = self.tape.columns.get(symbol)
            price = math.nan if column is None else self.tape.traded.item(row, column)
            if not math.isnan(price):
                edge = price * self.costs.per_fill
                quotes[symbol] = Quote(
                    round(price - edge, 6), round(price + edge, 6), now, price, now
                )
        return quotes

    def closes(self, symbols: Collection[str], day: date) -> dict[str, float]:
        closes, columns = self.tape.close[self._finished_row(day)], self.tape.columns
        found = {symbol: closes.item(columns[symbol]) for symbol in symbols if symbol in columns}
        return {symbol: close for symbol, close in found.items() if not math.isnan(close)}

    def raw_bars(self, symbol: str, start: date) -> list[RawBar]:
        tape, (last, is_open) = self.tape, self.locate(self.clock.now())
        if (column := tape.columns.get(symbol)) is None:
            return []
        bars = (
            RawBar(tape.days[row], tape.traded.item(row, column), tape.close.item(row, column))
            for row in range(max(tape.row(start), 0), last if is_open else last + 1)
            if not math.isnan(tape.history.close.item(row, column))
        )
        return [bar for bar in bars if bar.day >= start]

    def benchmark_return(self, day: date) -> float | None:
        value = self.tape.benchmark_returns.item(self._finished_row(day))
        return None if math.isnan(value) else value

    def actions(self, symbols: Collection[str], start: date, end: date) -> list[CorporateAction]:
        """Delistings. Nobody announces them, so each is known only from its own day on."""
        end = min(end, exchange_date(self.clock.now()))
        return [
            action
            for symbol in symbols
            for action in self.tape.actions.get(symbol, ())
            if start <= action.day <= end
        ]

    def locate(self, now: datetime) -> tuple[int, bool]:
        """The row of the last session that has opened, and whether it is still open."""
        row = self.tape.row(exchange_date(now))
        if row >= 0 and now < self.tape.sessions[row].open:
            row -= 1
        return row, row >= 0 and now < self.tape.sessions[row].close

    def _finished_row(self, day: date) -> int:
        row = self.tape.row(day)
        if self.clock.now() < self.tape.sessions[row].close:
            raise LookupError(f"the close of {day} is not known yet")
        return row
