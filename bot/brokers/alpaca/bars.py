"""Daily bars of finished sessions."""

from collections.abc import Collection, Sequence
from datetime import date, time, timedelta
from typing import Any, NamedTuple

import numpy as np

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.batches import pages
from bot.brokers.alpaca.calendar import DAY, Calendar
from bot.brokers.alpaca.client import Host
from bot.core.session import exchange_date, moment
from bot.execution.ports import Clock
from bot.stats.arrays import Floats

DELAY = timedelta(minutes=16)  # the free plan refuses the last 15 minutes
BARS_A_PAGE = 10_000


class Series(NamedTuple):
    """One symbol's values for each day asked for; NaN where it has no bar."""

    open: Floats
    close: Floats
    volume: Floats


class Bars:
    def __init__(self, data: Host, calendar: Calendar, clock: Clock, feed: str) -> None:
        self._data, self._calendar, self._clock, self.feed = data, calendar, clock, feed

    def first_unfinished(self) -> date:
        """Bars before this day are complete. Nothing in a bar itself says so."""
        settled = self._clock.now() - DELAY
        today = exchange_date(settled)
        is_running = any(s.close > settled for s in self._calendar.between(today, today))
        return today if is_running else today + DAY

    def days_before(self, day: date, count: int) -> list[date]:
        """The last `count` finished sessions before `day`."""
        return [s.day for s in self._calendar.before(min(day, self.first_unfinished()), count)]

    def days_between(self, first: date, last: date) -> list[date]:
        last = min(last, self.first_unfinished() - DAY)
        return [session.day for session in self._calendar.between(first, last)]

    def fetch(
        self, symbols: Collection[str], days: Sequence[date], adjustment: str
    ) -> dict[str, Series]:
        """Bars on these finished sessions. A symbol that has none is left out."""
        if not days:
            return {}
        end = min(moment(days[-1], time(23, 59, 59)), self._clock.now() - DELAY)
        query = {
            "timeframe": "1Day",
            "start": moment(days[0]).isoformat(),
            "end": end.isoformat(timespec="seconds"),
            "adjustment": adjustment,
            "feed": self.feed,
            "limit": BARS_A_PAGE,
        }
        row_of = {day.isoformat(): row for row, day in enumerate(days)}
        wanted, found = set(symbols), dict[str, Floats]()
        for page in pages(self._data, "/stocks/bars", symbols, query, _read_page):
            for symbol in wanted.intersection(page):
                if bars := [bar for bar in page[symbol] if bar[0] in row_of]:
                    dates, *values = zip(*bars, strict=True)
                    table = found.setdefault(symbol, np.full((3, len(days)), np.nan))
                    table[:, [row_of[day] for day in dates]] = values
        return {symbol: Series(*table) for symbol, table in found.items()}


def _read_page(reply: Any) -> dict[str, list[tuple[str, float, float, float]]]:
    listed = {} if reply["bars"] is None else reply["bars"]
    return {
        symbol: list(replies.readable(replies.bar, rows))
        for symbol, rows in listed.items()
        if isinstance(rows, list)
    }
