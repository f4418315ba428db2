"""The base of a user's sizer, and what it is shown."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real
from typing import Any, NamedTuple

from bot.core.errors import InputError
from bot.core.plugins import Seam
from bot.core.sections import SizingSettings


class Entry(NamedTuple):
    """A trade that the portfolio method would open, and that nothing stands in the way of."""

    name: str
    y: str
    x: str
    side: int  # +1 is long y and short x
    z: float
    volatility: float  # the deviation of the gap between the legs' daily log returns
    dollars: float  # a leg, as the method would size it


class Position(NamedTuple):
    name: str
    y: str
    x: str
    side: int
    entered: date
    dollars: float  # a leg, at the last closes
    pnl: float


class Book(NamedTuple):
    day: date  # the session being decided
    equity: float
    positions: tuple[Position, ...]  # after the morning's exits


class Sizer:
    """Has the last word on the book, short of the stops and the risk limits."""

    def __init__(self, settings: SizingSettings) -> None:
        self.settings = settings

    def size(self, entries: list[Entry], book: Book) -> Mapping[str, float]:
        """The dollars of one leg, by the entry's name and best first. The rest do not open."""
        return {entry.name: entry.dollars for entry in entries}

    def close(self, book: Book) -> Iterable[str]:
        """The names of the positions to close today."""
        return ()


def _dollars(answer: Any) -> dict[str, float]:
    if not hasattr(answer, "items"):
        raise InputError(f"return a dict of dollars by pair name, not {type(answer).__name__}")
    for name, value in answer.items():
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise InputError(f"{name} has {value!r}, but its legs match: give one number for both")
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise InputError(f"{name} has {value!r}, where dollars are a number, 0 or more")
    return {str(name): float(value) for name, value in answer.items()}


def _names(answer: Any) -> list[str]:
    if isinstance(answer, str) or not isinstance(answer, Iterable):
        raise InputError(f"return a list of pair names, not {answer!r}")
    return [str(name) for name in answer]


SIZERS = Seam("sizing", Sizer, {}, {"size": _dollars, "close": _names})
