"""Turn dates, however they are written, into trading days."""

import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bot.core.errors import InputError
from bot.core.session import NEW_YORK
from bot.market.cells import Distinct, as_text, matches, replace

Days = NDArray[np.datetime64]

NO_DAY = np.datetime64("NaT", "D")
FRIDAY, SUNDAY = 4, 6
# Formats of a date's three parts, once spaces stand between them.
_CLEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_ORDERS = {
    "MM/DD/YYYY": ("%m %d %Y", "%m %d %y"),
    "DD/MM/YYYY": ("%d %m %Y", "%d %m %y"),
    "YY/MM/DD": ("%y %m %d",),
}
_HINTS = dict(zip(_ORDERS, (r"m+\W?d+\W?yy", r"d+\W?m+\W?yy", r"yy\W?m+"), strict=True))
_SHAPES = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"\d\d?", "%b": "[A-Z]+"}
_CLOCK = r"[ T,]+(\d\d?:\d\d[:.\d]* ?([AP]M)? ?([A-Z]{1,3}|[+-][\d:]+)?)$"
_ZONE = r":.*(Z|UTC|GMT|[+-][\d:]+)$"
_MIDNIGHT = r"[ T,](0?0:00[:.0]* ?[^:.\d]|12:00[:0]* ?AM)"
_WEEKDAY_OR_ORDINAL = r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(\d)(ST|ND|RD|TH)"


def parse_days(column: Distinct, name: str) -> Days:
    """The trading day of each value, or NaT. The column's name may state an order."""
    values = column.values
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        return np.asarray(values).astype("M8[D]")
    if pa.types.is_floating(values.type):
        return _numbered_days(np.asarray(values, float))
    texts = pc.utf8_upper(as_text(values))
    days: Days = np.full(len(texts), NO_DAY)
    if (numeric := matches(texts, r"^\d{1,19}(\.\d*)?$")).any():
        days[numeric] = _numbered_days(texts.filter(numeric).cast(pa.float64()).to_numpy())
    timed = matches(texts, ":").any()
    dates = replace(texts, _CLOCK, "") if timed else texts
    with suppress(pa.ArrowInvalid):  # the quick way, for ISO dates
        iso = matches(dates, r"^\d{4}-\d\d-\d\d$")
        days[iso] = dates.filter(iso).cast(pa.date32())
    if (unread := np.isnat(days)).any() and matches(dates.filter(unread), r"\d").any():
        days = _spelled_days(days, dates, column, name)
    # A stamp with a zone, unless at midnight, may have been moved there from its exchange's.
    if timed and (moved := matches(texts, _ZONE) & ~matches(texts, _MIDNIGHT)).any():
        days[moved] = _exchange_days(_in_utc(texts.filter(moved), days[moved]))
    return days


def _in_utc(stamps: pa.Array, days: Days) -> NDArray[np.datetime64]:
    """The moments of stamps with a zone, whose dates have been read as `days`."""
    with suppress(pa.ArrowInvalid):  # the quick way, for ISO stamps
        return np.asarray(stamps.cast(pa.timestamp("s", "UTC")))
    clocks = np.asarray(replace(stamps, f"^.*?{_CLOCK}", r"1970-01-01 \1"))
    utc = pd.to_datetime(clocks, format="mixed", utc=True, errors="coerce", cache=False)
    return np.asarray(days + (utc.to_numpy("M8[s]") - np.datetime64(0, "s")))


def _spelled_days(known: Days, dates: pa.Array, column: Distinct, name: str) -> Days:
    """Add the other dates, in the order of day and month that fits most of the column."""
    dates = replace(dates, r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3")
    if named := matches(dates, "[A-Z]").any():
        dates = replace(replace(dates, _WEEKDAY_OR_ORDINAL, r"\1"), "([A-Z]{3})[A-Z]*", r" \1 ")
    dates = pc.ascii_trim_whitespace(replace(dates, "[^0-9A-Z]+", " "))
    known = _filled(known, dates, _CLEAR if named else _CLEAR[:1])
    stated = [order for order, hint in _HINTS.items() if re.search(hint, name[:200], re.I)]
    readings = {order: _filled(known, dates, _ORDERS[order]) for order in stated or _ORDERS}
    best, *others = sorted(readings, key=lambda order: np.isnat(readings[order]).sum())
    days = readings[best]
    dated = ~np.isnat(days)
    for order in others:
        other = readings[order]
        if np.isnat(other[dated]).any() or not (differ := dated & (days != other)).any():
            continue
        # 31/01/24 could be in 2031, but days read as years scatter a table over decades.
        if order != "YY/MM/DD" or np.ptp(other[dated]) < np.ptp(days[dated]):
            i = int(differ.argmax())
            raise InputError(
                f"the date {column.values[i].as_py()!r} in row {column.row(i)} is ambiguous, "
                f"{days[i]} or {other[i]}: write dates as YYYY-MM-DD, or rename the column "
                f"'Date ({best})' or 'Date ({order})'"
            )
    return days


def _filled(known: Days, dates: pa.Array, formats: tuple[str, ...]) -> Days:
    days = known.copy()
    for spelling in formats:
        # pandas is slow to fail, so it only gets texts of the right shape.
        shape = re.sub("%.", lambda part: _SHAPES[part[0]], f"^{spelling}$")
        if np.isnat(days).any() and (fits := np.isnat(days) & matches(dates, shape)).any():
            days[fits] = _parse(tuple(np.asarray(dates.filter(fits))), spelling)
    return days


@lru_cache(maxsize=16)  # The files of a folder repeat each other's dates.
def _parse(dates: tuple[str, ...], spelling: str) -> Days:
    found = pd.to_datetime(np.array(dates, object), format=spelling, errors="coerce", cache=False)
    if "%y" in spelling:  # pandas takes 62 for 2062, but prices go back to 1962.
        found = found.where(found.year < 2050, found - pd.DateOffset(years=100))
    return found.to_numpy()


def _numbered_days(numbers: NDArray[np.float64]) -> Days:
    """Read a spreadsheet's serial days, YYYYMMDD, and Unix time in any unit."""
    days = np.full(len(numbers), NO_DAY)
    if (fits := (numbers >= 10_000) & (numbers < 80_000)).any():
        days[fits] = np.datetime64("1899-12-30") + numbers[fits].astype(int)
    if (fits := (numbers >= 18e6) & (numbers < 1e8)).any():
        days[fits] = _parse(tuple(map(str, numbers[fits].astype(int).tolist())), "%Y%m%d")
    for seconds in (numbers, numbers / 1e3, numbers / 1e6, numbers / 1e9):
        if (fits := (seconds >= 1e8) & (seconds < 5e9)).any():
            days[fits] = _exchange_days(seconds[fits].astype("M8[s]"))
    return days


def _exchange_days(utc: NDArray[np.datetime64]) -> Days:
    """Date each bar as its exchange did, from the moment at which it is stamped."""
    utc = np.minimum(np.maximum(utc, np.datetime64("1800")), np.datetime64("2262"))
    new_york = pd.DatetimeIndex(utc, tz="UTC").tz_convert(NEW_YORK).tz_localize(None)
    clocks, weekdays = (utc - utc.astype("M8[D]")).astype(int), new_york.day_of_week.to_numpy()
    # A day that starts in Greenwich or east of it starts on the day before in New York,
    # where its week seems to run from Sunday to Thursday.
    eastern = set(clocks[weekdays == SUNDAY]) - set(clocks[weekdays == FRIDAY])
    days: Days = new_york.to_numpy().astype("M8[D]")
    days[np.isin(clocks, [0, *eastern])] += np.timedelta64(1, "D")
    return days
