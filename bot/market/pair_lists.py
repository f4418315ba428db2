"""The user's own pairs from a file: for good, as a list on each of some dates, or as spells."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np

from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import Cells
from bot.market.columns import find_column
from bot.market.dates import Days
from bot.market.lists import list_cells, list_days, list_tables, spell_days
from bot.market.symbols import looks_like_ticker
from bot.market.tables import Row, Table, as_path, reading

_STEMS = ("symbol", "ticker", "stock", "asset", "leg", "pair")
# The names of a pair's column, or of its two.
_HEADERS = [
    ("y", "x"),
    *((stem + a, stem + b) for stem in _STEMS for a, b in ("12", "ab", "yx")),
    ("first", "second"),
    ("pair",),
    ("pairs",),
]
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d|(19|20)\d{6}$")
_NEVER = np.datetime64("NaT", "D")


@dataclass(frozen=True, eq=False)
class PairList:
    """A row holds from its start to the day before its end. An open side is NaT."""

    pairs: list[tuple[str, str]]  # each in alphabetical order
    starts: Days
    ends: Days

    def on(self, day: date | None) -> list[tuple[str, str]]:
        """In the file's order and once each. None stands for any day."""
        when = np.datetime64(day, "D")
        rows = np.flatnonzero(~((when < self.starts) | (when >= self.ends)))
        return list(dict.fromkeys(self.pairs[row] for row in rows.tolist()))


def own_symbols(settings: Settings, day: date | None = None) -> list[str] | None:
    """The symbols to which the user confines that day's reset, if any."""
    if settings.selection.pairs_file is None:
        return settings.own_symbols() or None
    symbols = {s for pair in read_pairs(settings.selection.pairs_file).on(day) for s in pair}
    return sorted(symbols.intersection(settings.universe.symbols or symbols))


def read_pairs(source: str | Path) -> PairList:
    """It is read again whenever it has changed."""
    path = as_path(source)
    with reading(path):
        status = path.stat()
        return _read(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _read(path: Path, *version: int) -> PairList:
    tables = list_tables(path)
    for table in tables:
        for header, names in enumerate(table.head):
            if legs := _leg_columns(names):
                return _headed(table, header, legs)
            if (line := "".join(names)).isupper() and ("/" in line or sum(map(bool, names)) > 1):
                break  # the pairs have begun, and a later X,Y is one of them
    cells = list_cells(tables[0], list(range(max(map(len, tables[0].head)))), -1)
    pairs = _pairs(cells, list(cells.columns), is_headed=False)
    return PairList(pairs, *np.full((2, len(pairs)), _NEVER))


def _leg_columns(names: Row) -> list[int]:
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    found = next((header for header in _HEADERS if set(header) <= set(plain)), ())
    return [plain.index(name) for name in found]


def _headed(table: Table, header: int, legs: list[int]) -> PairList:
    names = table.head[header]
    start, end, day = (find_column(names, role) for role in ("start", "end", "date"))
    dated = [column for column in (day if start is None else start, end) if column is not None]
    # Comments and totals are known by a row's first cell, so it is read first.
    order = sorted(legs + dated)
    read = list_cells(table, order, header)
    cells = Cells({n: read.columns[order.index(c)] for n, c in enumerate(legs + dated)}, read.rows)
    pairs, first = _pairs(cells, list(range(len(legs))), is_headed=True), len(legs)
    starts: Days = np.full(len(pairs), _NEVER)
    ends = starts.copy()
    if len(dated) == 2:
        shown = ["/".join(pair) for pair in pairs]
        starts, ends = spell_days(cells, first, [names[column] for column in dated], shown)
    elif end is not None:
        ends = list_days(cells.distinct(first), names[end])
    elif dated:
        starts = list_days(cells.distinct(first), names[dated[0]])
        if start is None:  # each date's list holds until the next one
            for row in cells.rows[np.isnat(starts)]:
                raise InputError(f"row {row} has a pair but no date")
            dates, place = np.unique(starts, return_inverse=True)
            ends = np.append(dates[1:], _NEVER)[place]
    else:
        _refuse_unread_dates(names, table.head[header + 1 : header + 2])
    return PairList(pairs, starts, ends)


def _refuse_unread_dates(names: Row, first_rows: list[Row]) -> None:
    """Passed over, they would let a replay trade each pair before it was chosen."""
    for name, *cells in zip(names, *first_rows, strict=False):
        if "date" in name.lower() or any(map(_DATE.match, cells)):
            raise InputError(f"if {name!r} dates the pairs, name it date, or start or end")


def _pairs(cells: Cells, columns: list[int], is_headed: bool) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    texts = (cells.columns[column].to_pylist() for column in columns)
    for number, *row in zip(cells.rows, *texts, strict=True):
        line = ",".join(filter(None, row)).partition("#")[0].strip(", ")
        is_title = not (pairs or is_headed or "/" in line) and sum(map(bool, row)) == 1
        if is_title and line not in (line.upper(), line.lower()):
            continue
        legs = re.split(r"[,;\t]", line)
        if len(legs) == 1:
            legs = line.split("/") if "/" in line else line.split()
        symbols = sorted({normal_symbol(leg) for leg in legs})
        if len(legs) == len(symbols) == 2 and all(_is_symbol(s, is_headed) for s in symbols):
            pairs.append((checked_symbol(symbols[0]), checked_symbol(symbols[1])))
        else:
            way_out = "" if is_headed else "; more columns need a header, such as y,x,date"
            raise InputError(
                f"row {number}: {line[:50]!r} is not two different symbols, such as KO/PEP{way_out}"
            )
    if not pairs:
        raise InputError("it lists no pairs")
    return pairs


def _is_symbol(text: str, is_headed: bool) -> bool:
    return bool(text) and " " not in text and (is_headed or looks_like_ticker(text))
