"""Symbol lists, index membership, sectors and the benchmark."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import BLANKS, Flags, as_text, distinct, matches, stack
from bot.market.columns import find_columns, role_of
from bot.market.dates import NO_DAY, Days, parse_days
from bot.market.limits import check_limit
from bot.market.readers import checked_prices, read_sources
from bot.market.symbols import TOTALS, looks_like_ticker, looks_like_us_ticker, spelled
from bot.market.tables import SUFFIXES, Row, Table, as_path, open_tables, reading

FilePath = str | os.PathLike[str]
_NO_DATE = (*BLANKS, "nat", "#n/a", "present", "current", "now", "today", "active", "ongoing")
# What may stand under a list: a label with a time, as under Nasdaq's, or under a table any note.
_STAMP, _NOTE = re.compile(r"[A-Za-z ]+: .*\d"), re.compile(r".*(: |\S \S+ \S)")


@dataclass(frozen=True, eq=False)
class Spells:
    """Each row holds from its start to the day before its end. An open side is NaT."""

    starts: Days
    ends: Days

    def holding(self, day: date | None) -> Flags:
        when = np.datetime64(day, "D")  # NaT compares false with every day.
        return ~((when < self.starts) | (when >= self.ends))


@dataclass(frozen=True, eq=False)
class Membership(Spells):
    symbols: NDArray[np.str_]

    def on(self, day: date) -> set[str]:
        return set(self.symbols[self.holding(day)].tolist())


def read_symbols(source: FilePath) -> list[str]:
    """The symbols of a typed list such as `KO,PEP`, or of a file, in order and once each."""
    if isinstance(source, str) and not _is_path(source):
        return _once_each(map(checked_symbol, _words(source)))
    path = as_path(source)
    with reading(path):
        tables = list_tables(path)
        is_one_line = sum(any(row) for table in tables for row in table.head) == 1
        if found := headed(tables, lambda names: _symbol_column(names, is_one_line)):
            return _once_each(_symbols(found[0].filter(matches(found[0]["symbol"], r"\w"))))
        return _once_each(_unheaded_symbols(tables[0]))


def read_membership(source: FilePath | pd.DataFrame) -> Membership:
    """Read spells (symbol, start, end), or lists of all the members on each of some dates."""
    item = source if isinstance(source, pd.DataFrame) else as_path(source)
    with reading(item):
        tables = list_tables(item)
        if found := headed(tables, lambda names: find_columns(names, "symbol", "start", "end")):
            return Membership(*spell_days(*found), np.array(_symbols(found[0])))
        found = headed(tables, lambda names: find_columns(names, "symbol", "date"))
        if found and {"start", "end"}.isdisjoint(map(role_of, found[1])):
            return _snapshots(found[0], spell_days(*found)[0])
        raise InputError(
            "membership needs the columns symbol, start_date and end_date, or date and symbols; "
            f"found {', '.join(next(filter(any, tables[0].head), []))[:100]!r}"
        )


def read_sectors(path: FilePath) -> dict[str, str]:
    """Each symbol's sector. A symbol whose sector is blank is left out."""
    path = as_path(path)
    with reading(path):
        found = headed(list_tables(path), lambda names: find_columns(names, "symbol", "sector"))
        if not found:
            raise InputError("sectors need the columns symbol and sector, named in a header")
        names = [" ".join(name.split()).rstrip(".") for name in found[0]["sector"].to_pylist()]
        cells = found[0].filter(np.array([name.lower() not in BLANKS for name in names], bool))
        if not (names := [name for name in names if name.lower() not in BLANKS]):
            raise InputError("no symbol has a sector")
        # Names that differ only in case are one sector, spelled in the commonest way.
        spelling = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
        sectors: dict[str, str] = {}
        for row, symbol, text in zip(cells["row"].to_numpy(), _symbols(cells), names, strict=True):
            if not (name := spelling[text.casefold()]).isprintable():
                raise InputError(f"row {row}: {name[:50]!r} holds a control character")
            if (known := sectors.setdefault(symbol, name)) != name:
                raise InputError(f"row {row}: {symbol} is in two sectors, {known!r} and {name!r}")
        return sectors


def read_benchmark(path: FilePath) -> "pd.Series[float]":
    """The adjusted closes of a file with one symbol, named by that symbol if the file shows it."""
    close = checked_prices(read_sources(path, unnamed="BENCHMARK")).close.dropna(axis=1, how="all")
    if close.shape[1] > 1:
        raise InputError(f"{path}: a benchmark is one symbol, but this holds {close.shape[1]}")
    return close.iloc[:, 0].dropna()


def list_tables(source: Path | pd.DataFrame) -> list[Table]:
    if isinstance(source, Path):
        check_limit("bytes in a list", source.stat().st_size)
    if not (tables := open_tables(source)):
        raise InputError("it is empty")
    return tables


def headed(
    tables: list[Table], find: Callable[[Row], dict[str, int]]
) -> tuple[pa.Table, Row] | None:
    """The columns that `find` gives for the first row in which it finds any, and that row."""
    for table in tables:
        has_begun = False
        for header, names in enumerate(table.head):
            # NAME below other tickers is one of them, and a later X,Y is a pair.
            line = "".join(names)
            all_tickers = all(looks_like_us_ticker(name) for name in names if name)
            is_entry = has_begun and all_tickers and (line.isupper() or line in names)
            if not is_entry and (positions := find(names)):
                return _entries(table, positions, header), names
            has_begun |= (all_tickers or "/" in line) and (line.isupper() or line.islower())
    return None


def lines(table: Table) -> Iterator[tuple[int, str]]:
    """The numbered rows of a list without a header, with commas between their cells."""
    cells = _entries(table, {str(i): i for i in range(max(map(len, table.head)))}, -1)
    for *row, number in zip(*cells.to_pydict().values(), strict=True):
        yield number, ",".join(filter(None, row)).partition("#")[0].strip(", ")


def _entries(table: Table, positions: dict[str, int], header: int) -> pa.Table:
    """The text under a header, less its repeats, empty rows, comments, totals and notes."""
    cells = table.read(positions, header)
    check_limit("rows in a list", len(cells))
    columns = [as_text(cells[name]) for name in positions]
    lead = columns[0]  # a row's symbol, or else its first text
    for column in columns[1:]:
        lead = pc.if_else(pc.equal(lead, ""), column, lead)
    skip = ["", *TOTALS, table.head[header][next(iter(positions.values()))] if header >= 0 else ""]
    keep = ~np.asarray(pc.is_in(lead, pa.array(skip))) & ~matches(lead, r"^(#|```)")
    for i in np.flatnonzero(keep)[::-1]:
        text, *rest = filter(None, (column[i].as_py() for column in columns))
        is_note = _STAMP.match(text) or (header >= 0 and not rest and _NOTE.match(text))
        if not is_note or looks_like_ticker(text):
            break
        keep[i] = False
    return pa.table([*columns, cells["row"]], cells.column_names).filter(keep)


def spell_days(cells: pa.Table, names: Row) -> tuple[Days, Days]:
    """Each row's start and end. A `date` starts a list that holds until the next one."""
    days = dict.fromkeys(("start", "end"), np.full(len(cells), NO_DAY))
    if roles := [role for role in ("date", *days) if role in cells.column_names]:
        # The columns together show the order of day and month, and any name may state it.
        column = distinct(stack([cells[r] for r in roles]), stack([cells["row"]] * len(roles)))
        check_limit("dates", len(column.values))
        found = parse_days(column, " ".join(name for name in names if role_of(name) in roles))
        for i in np.flatnonzero(np.isnat(found)).tolist():
            if (text := column.values[i].as_py()[:50]).lower() not in _NO_DATE:
                raise InputError(f"row {column.row(i)}: {text!r} is not a date such as 2024-01-31")
        days |= zip(roles, np.split(found[column.codes], len(roles)), strict=True)
    if "date" in days:
        for row in cells["row"].filter(np.isnat(days["date"])):
            raise InputError(f"row {row} has no date")
        dates, place = np.unique(days["date"], return_inverse=True)
        return days["date"], np.append(dates[1:], NO_DAY)[place]
    starts, ends = days.values()
    for i in np.flatnonzero(ends < starts).tolist():
        raise InputError(f"row {cells['row'][i]} ends on {ends[i]}, before its start, {starts[i]}")
    return starts, ends


def _snapshots(cells: pa.Table, days: Days) -> Membership:
    """Join each symbol's days on successive lists into spells."""
    lists = [_words(text) for text in cells["symbol"].to_pylist()]
    row_of_word = np.arange(len(lists)).repeat(list(map(len, lists)))
    words = distinct(pa.chunked_array([chain(*lists)], pa.string()), cells["row"].take(row_of_word))
    symbols, who = np.unique(spelled(words), return_inverse=True)
    dates, when = np.unique(days, return_inverse=True)
    check_limit("dates x symbols", len(dates) * len(_once_each(symbols)))
    member = np.zeros((len(symbols), len(dates) + 1), np.int8)
    member[who[words.codes], when[row_of_word]] = 1
    change = np.diff(member, prepend=np.int8(0))
    (who, joins), (_, leaves) = np.nonzero(change > 0), np.nonzero(change < 0)
    return Membership(dates[joins], np.append(dates, NO_DAY)[leaves], symbols[who])


def _symbol_column(names: Row, is_one_line: bool) -> dict[str, int]:
    words = [name for name in names if role_of(name) == "symbol"]
    if words and all(looks_like_us_ticker(name) for name in names if name):
        if is_one_line:
            return {}
        if "".join(names).isupper():
            raise InputError(
                f"{words[0]!r} could be a header or a symbol: head the symbols with 'symbol'"
            )
    return find_columns(names, "symbol")


def _unheaded_symbols(table: Table) -> list[str]:
    """Every word of every cell, below any title."""
    symbols: list[str] = []
    for number, line in lines(table):
        for cell in re.split(r"[,;]", line):
            if not _is_prose(cell):
                symbols += [cell] if looks_like_ticker(cell) and " " not in cell else _words(cell)
            elif symbols or cell != line:
                raise InputError(
                    f"row {number}: {cell[:50]!r} is not a symbol: head the symbols with 'symbol'"
                )
    return [checked_symbol(symbol) for symbol in symbols]


def _symbols(cells: pa.Table) -> list[str]:
    """The symbol of each row."""
    symbols = spelled(column := distinct(cells["symbol"], cells["row"]))
    _once_each(symbols)
    for i in (i for i, symbol in enumerate(symbols) if " " in symbol):
        raise InputError(f"row {column.row(i)}: {symbols[i]!r} is not a symbol")
    return [symbols[code] for code in column.codes.tolist()]


def _once_each(symbols: Iterable[str]) -> list[str]:
    if not (found := list(dict.fromkeys(symbols))):
        raise InputError("the list holds no symbols")
    check_limit("symbols", len(found))
    return found


def _is_path(text: str) -> bool:
    """Whether text names a file, even a missing one. The slash of BRK/B does not make it one."""
    if os.path.isfile(text):  # noqa: PTH113 (Path's own raises on a long list)
        return True
    slash = any(mark in normal_symbol(word) for word in _words(text) for mark in "/\\")
    return slash or Path(text).suffix.lower() in SUFFIXES


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;|'\"\[\]]+", unicodedata.normalize("NFKC", text))


def _is_prose(cell: str) -> bool:
    words = _words(cell)
    mixed_case = any(word not in (word.upper(), word.lower()) for word in words)
    long = any(len(word) > 5 and word.isalpha() and not word.isupper() for word in words)
    return long or (mixed_case and len(words) > 1) or not all(map(looks_like_ticker, words))
