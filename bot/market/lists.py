"""Symbol lists, index membership, sectors and the benchmark."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import Cells, Distinct, as_text, matches
from bot.market.columns import find_column, role_of
from bot.market.dates import Days, parse_days
from bot.market.limits import check_limit
from bot.market.numbers import BLANKS, stack
from bot.market.readers import checked_prices, read_sources
from bot.market.symbols import TOTALS, looks_like_ticker, looks_like_us_ticker, spelled
from bot.market.tables import SUFFIXES, Row, Table, as_path, open_tables, reading

FilePath = str | os.PathLike[str]
_NO_DATE = (*BLANKS, "nat", "#n/a", "present", "current", "now", "today", "active", "ongoing")
_COMMENT = r"^(#|```)"
# What may stand under a list: a label with a time, as under Nasdaq's, or under a table any note.
_STAMP, _NOTE = re.compile(r"[A-Za-z ]+: .*\d"), re.compile(r".*(: |\S \S+ \S)")


@dataclass(frozen=True, eq=False)
class Membership:
    """Spells in an index: each symbol is a member from its start to the day before its end."""

    symbols: NDArray[np.str_]
    starts: Days
    ends: Days

    def on(self, day: date) -> set[str]:
        """The members on that day."""
        when = np.datetime64(day, "D")
        # An open side is NaT, which compares false with every day.
        return set(self.symbols[~((when < self.starts) | (when >= self.ends))].tolist())


class _List(NamedTuple):
    """The columns of some roles, numbered in their order, and their names."""

    cells: Cells
    names: Row


def read_symbols(source: FilePath) -> list[str]:
    """The symbols of a typed list such as `KO,PEP`, or of a file, in order and once each."""
    if isinstance(source, str) and not _is_path(source):
        return _once_each(map(checked_symbol, _words(source)))
    path = as_path(source)
    with reading(path):
        tables = list_tables(path)
        if found := _headed(tables, ["symbol"]):
            return _once_each(_symbols(found.cells.keep(matches(found.cells.columns[0], r"\w"))))
        return _once_each(_unheaded_symbols(tables[0]))


def read_membership(source: FilePath | pd.DataFrame) -> Membership:
    """Read spells (symbol, start, end), or lists of all the members on each of some dates."""
    item = source if isinstance(source, pd.DataFrame) else as_path(source)
    with reading(item):
        tables = list_tables(item)
        if found := _headed(tables, ["symbol", "start", "end"]):
            return _spells(*found)
        if found := _headed(tables, ["symbol", "date"], without=["start", "end"]):
            return _snapshots(*found)
        raise InputError(
            "membership needs the columns symbol, start_date and end_date, or date and symbols; "
            f"found {', '.join(next(filter(any, tables[0].head), []))[:100]!r}"
        )


def read_sectors(path: FilePath) -> dict[str, str]:
    """Each symbol's sector. A symbol whose sector is blank is left out."""
    path = as_path(path)
    with reading(path):
        if not (found := _headed(list_tables(path), ["symbol", "sector"])):
            raise InputError("sectors need the columns symbol and sector, named in a header")
        names = [" ".join(name.split()).rstrip(".") for name in found.cells.columns[1].to_pylist()]
        cells = found.cells.keep(np.array([name.lower() not in BLANKS for name in names], bool))
        if not (names := [name for name in names if name.lower() not in BLANKS]):
            raise InputError("no symbol has a sector")
        # Names that differ only in case are one sector, spelled in the commonest way.
        spelling = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
        sectors: dict[str, str] = {}
        for row, symbol, text in zip(cells.rows, _symbols(cells), names, strict=True):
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


def _is_path(text: str) -> bool:
    """Whether text names a file, even a missing one. The slash of BRK/B does not make it one."""
    if os.path.isfile(text):  # noqa: PTH113 (Path's own raises on a long list)
        return True
    slash = any(mark in normal_symbol(word) for word in _words(text) for mark in "/\\")
    return slash or Path(text).suffix.lower() in SUFFIXES


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;'\"\[\]]+", unicodedata.normalize("NFKC", text))


def _is_prose(cell: str) -> bool:
    words = _words(cell.partition("#")[0])
    mixed_case = any(word not in (word.upper(), word.lower()) for word in words)
    long = any(len(word) > 5 and word.isalpha() and not word.isupper() for word in words)
    return long or (mixed_case and len(words) > 1) or not all(map(looks_like_ticker, words))


def _symbols(cells: Cells) -> list[str]:
    """The symbol of each row."""
    symbols = spelled(column := cells.distinct(0))
    _once_each(symbols)
    for i in (i for i, symbol in enumerate(symbols) if " " in symbol):
        raise InputError(f"row {column.row(i)}: {symbols[i]!r} is not a symbol")
    return [symbols[code] for code in column.codes.tolist()]


def _once_each(symbols: Iterable[str]) -> list[str]:
    if not (found := list(dict.fromkeys(symbols))):
        raise InputError("the list holds no symbols")
    check_limit("symbols", len(found))
    return found


def list_tables(source: Path | pd.DataFrame) -> list[Table]:
    if isinstance(source, Path):
        check_limit("bytes in a list", source.stat().st_size)
    if not (tables := open_tables(source)):
        raise InputError("it is empty")
    return tables


def list_cells(table: Table, positions: list[int], header: int) -> Cells:
    """The text under a header, less its repeats, empty rows, comments, totals and notes."""
    cells = table.read(positions, header)
    check_limit("rows in a list", len(cells.rows))
    columns = [as_text(column) for column in cells.columns.values()]
    keep = np.any([matches(column, ".") for column in columns], axis=0)
    skip = [*TOTALS, table.head[header][positions[0]]] if header >= 0 else TOTALS
    keep &= ~np.asarray(pc.is_in(columns[0], pa.array(skip))) & ~matches(columns[0], _COMMENT)
    for i in np.flatnonzero(keep)[::-1]:
        text, *rest = (column[i].as_py() for column in columns)
        is_note = _STAMP.match(text) or (header >= 0 and not any(rest) and _NOTE.match(text))
        if not is_note or looks_like_ticker(text):
            break
        keep[i] = False
    return Cells(dict(enumerate(columns)), cells.rows).keep(keep)


def _headed(tables: list[Table], roles: Sequence[str], without: Sequence[str] = ()) -> _List | None:
    """The columns of these roles, under the first row that names them all."""
    for table in tables:
        found = [i for i, row in enumerate(table.head) if set(map(role_of, row)) >= set(roles)]
        if len(roles) == 1 and not table.typed:
            found = _symbol_headers(table.head, found)
        if found and set(map(role_of, names := table.head[found[0]])).isdisjoint(without):
            positions = [find_column(names, role) or 0 for role in roles]
            return _List(list_cells(table, positions, found[0]), [names[i] for i in positions])
    return None


def _symbol_headers(head: list[Row], found: list[int]) -> list[int]:
    """Which of these rows may head a list. NAME or CODE among other tickers is one of them."""
    words = {i: [cell for cell in head[i] if role_of(cell) == "symbol"] for i in found}
    if plain := [i for i in found if not all(map(looks_like_us_ticker, words[i]))]:
        return plain
    first = next((i for i, row in enumerate(head) if any(map(looks_like_us_ticker, row))), -1)
    return [first] if first in found and any(map(any, head[first + 1 :])) else []


def _unheaded_symbols(table: Table) -> list[str]:
    """Every word of every cell, below any title."""
    cells, symbols = list_cells(table, list(range(max(map(len, table.head)))), -1), list[str]()
    texts = (column.to_pylist() for column in cells.columns.values())
    for number, *row in zip(cells.rows, *texts, strict=True):
        line = ",".join(row).partition("#")[0].rstrip(",")
        for cell in re.split(r"[,;]", line):
            if not _is_prose(cell):
                symbols += [cell] if looks_like_ticker(cell) and " " not in cell else _words(cell)
            elif symbols or cell != line:
                raise InputError(
                    f"row {number}: {cell[:50]!r} is not a symbol: head the symbols with 'symbol'"
                )
    return [checked_symbol(symbol) for symbol in symbols]


def list_days(column: Distinct, name: str) -> Days:
    """The day of each row, or NaT where it is blank."""
    check_limit("dates", len(column.values))
    days = parse_days(column, name)
    for i in np.flatnonzero(np.isnat(days)).tolist():
        if (text := column.values[i].as_py()[:50]).lower() not in _NO_DATE:
            raise InputError(f"row {column.row(i)}: {text!r} is not a date: write it as YYYY-MM-DD")
    return days[column.codes]


def _spells(cells: Cells, names: Row) -> Membership:
    symbols = _symbols(cells)
    return Membership(np.array(symbols), *spell_days(cells, 1, names[1:], symbols))


def spell_days(cells: Cells, first: int, names: Row, members: list[str]) -> tuple[Days, Days]:
    """The starts in column `first` and the ends in the next, which have these names."""
    (start, end), columns = names, [cells.columns[first], cells.columns[first + 1]]
    # Both columns together show the order of day and month, and either may state it.
    both = Cells({0: stack(columns)}, cells.rows.append(cells.rows))
    starts, ends = np.split(list_days(both.distinct(0), end if "(" in end else start), 2)
    for i in np.flatnonzero(ends < starts).tolist():
        raise InputError(
            f"row {cells.rows[i]}: {members[i]} leaves on {ends[i]}, before it joins on {starts[i]}"
        )
    return starts, ends


def _snapshots(cells: Cells, names: Row) -> Membership:
    """Each list of members holds until the next one."""
    days = list_days(cells.distinct(1), names[1])
    for row in cells.rows[np.isnat(days)]:
        raise InputError(f"row {row} has symbols but no date")
    lists = [_words(text) for text in cells.columns[0].to_pylist()]
    words, counts = pa.chunked_array([chain(*lists)], pa.string()), list(map(len, lists))
    column = Cells({0: words}, cells.rows.repeat(counts)).distinct(0)
    symbols, who = np.unique(spelled(column), return_inverse=True)
    _once_each(symbols)
    dates, when = np.unique(days, return_inverse=True)
    check_limit("dates x symbols", len(dates) * len(symbols))
    member = np.zeros((len(symbols), len(dates) + 1), np.int8)
    member[who[column.codes], when.repeat(counts)] = 1
    change = np.diff(member, prepend=np.int8(0))
    (who, joins), (_, leaves) = np.nonzero(change > 0), np.nonzero(change < 0)
    return Membership(
        symbols[who], dates[joins], np.append(dates, np.datetime64("NaT", "D"))[leaves]
    )
