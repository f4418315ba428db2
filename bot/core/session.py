"""A day on which the exchange is open."""

from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from bot.core.errors import InputError

NEW_YORK = ZoneInfo("America/New_York")
SESSIONS_A_YEAR = 252


class Session(NamedTuple):
    day: date
    open: datetime
    close: datetime

    @classmethod
    def on(cls, day: date, opens: time = time(9, 30), closes: time = time(16)) -> Self:
        """A session from its New York hours."""
        return cls(day, moment(day, opens), moment(day, closes))


def moment(day: date, hour: time = time(0)) -> datetime:
    """A New York time of day. Moments are kept in UTC, where arithmetic on them is safe."""
    return datetime.combine(day, hour, NEW_YORK).astimezone(UTC)


@lru_cache(maxsize=16)  # a replay asks about the same few moments over and over
def exchange_date(at: datetime) -> date:
    return at.astimezone(NEW_YORK).date()


def as_date(value: date | str | None) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise InputError(f"{value!r} is not a date: write it as YYYY-MM-DD") from None


def next_weekday(day: date) -> date:
    """The likeliest next session, where the calendar ends."""
    return day + timedelta(days=7 - day.weekday() if day.weekday() >= 4 else 1)
