"""The exchange's sessions, as Alpaca lists them."""

from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import msgspec

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.client import Host
from bot.core.errors import Unavailable
from bot.core.files import write_text
from bot.core.session import Session, exchange_date
from bot.execution.ports import Clock

DAY = timedelta(days=1)
LONGEST_CLOSURE = timedelta(days=14)


class Calendar:
    def __init__(self, trading: Host, clock: Clock, folder: Path) -> None:
        self._trading, self._clock, self._folder = trading, clock, folder
        self.failure: str | None = None  # why a copy is in use
        self._years: dict[int, tuple[date, list[Session]]] = {}  # and the day each was read

    def between(self, first: date, last: date) -> list[Session]:
        years = map(self._year, range(first.year, last.year + 1))
        return [session for year in years for session in year if first <= session.day <= last]

    def after(self, day: date) -> Session | None:
        for year in range((day + DAY).year, (day + LONGEST_CLOSURE).year + 1):
            for session in self._year(year):
                if session.day > day:
                    return session
        return None

    def before(self, day: date, count: int) -> list[Session]:
        """Year by year, so that an outage of one that is not needed costs nothing."""
        earliest = day - timedelta(days=count * 3 // 2) - LONGEST_CLOSURE
        found: list[Session] = []
        for year in range((day - DAY).year, earliest.year - 1, -1):
            if len(found) < count:
                found = [s for s in self._year(year) if earliest <= s.day < day] + found
        return found[-count:]

    def _year(self, year: int) -> list[Session]:
        """Read again each day until the year is over: closures can come at short notice."""
        today = exchange_date(self._clock.now())
        read_on, known = self._years.get(year, (date.min, []))
        if read_on == today or read_on.year > year:
            return known
        query, copy = {"start": f"{year}-01-01", "end": f"{year}-12-31"}, self._copy(year)
        try:
            sessions = self._trading.get("/calendar", query, replies.sessions)
            if not sessions and (known := known or _load(copy)):
                raise Unavailable("Alpaca's calendar is empty")
        except Unavailable as error:
            if not (sessions := known or _load(copy)):
                raise
            self.failure = str(error)
        else:
            self.failure = None
            if sessions and sessions != known and self._folder.parent.is_dir():
                with suppress(OSError):  # a full disk must not cost the calendar
                    self._folder.mkdir(exist_ok=True)
                    write_text(copy, msgspec.json.encode(sessions).decode())
        if sessions:
            self._years[year] = (today, sessions)
        return sessions

    def _copy(self, year: int) -> Path:
        """On disk, so that a restart during an outage still knows when to send its exits."""
        return self._folder / f"calendar-{year}.json"


def _load(copy: Path) -> list[Session]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(copy.read_bytes(), type=list[Session])
    return []
