"""Read the cells of a price table into a grid."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import Cells, Positions, as_text
from bot.market.columns import PRICE_FIELDS, role_of
from bot.market.dates import Days, parse_days
from bot.market.grids import Grid
from bot.market.layouts import CLOSES, Column, Layout, NoPrices
from bot.market.limits import LIMITS, check_limit
from bot.market.numbers import Numbers, holds_number, parse_numbers, stack
from bot.market.symbols import TOTALS, spelled
from bot.market.tables import Table

FIRST_DAY, LAST_DAY = np.datetime64("1900-01-01"), np.datetime64("2199-12-31")
_SUMMARY = re.compile(r"\W*(grand |sub)?(total|sum|average|mean|median|min|max|count)", re.I)
_DAILY_ONLY = "download daily bars, or resample to one row a day"
_SIGNED = ("prc", "dlyprc", "openprc")  # CRSP gives a midpoint of bid and ask a minus sign.


Only = Sequence[str] | None  # the symbols that are wanted; others may be passed over


class Unwanted(Exception):
    """A table has none of the symbols that are wanted."""


def read_bars(table: Table, layout: Layout, only: Only = None) -> Grid:
    """The table's bars as they stand. A lone symbol is still to be named."""
    if only and layout.kind == "wide":
        if not (wanted := [c for c in layout.columns if normal_symbol(c.symbol) in only]):
            raise Unwanted
        layout = replace(layout, columns=wanted)
    labels = [i for i in (layout.date, layout.symbol, layout.permno, layout.time) if i is not None]
    numeric = [column.position for column in layout.columns]
    cells = table.read(labels + numeric, layout.header)
    if only and layout.symbol is not None and layout.permno is None:
        names = cells.distinct(layout.symbol)
        is_wanted = np.isin([*map(normal_symbol, as_text(names.values).to_pylist())], only)
        if not is_wanted.any():
            raise Unwanted
        cells = cells.keep(is_wanted[names.codes])
    days, stamp_of_row = _days(cells, layout)
    if not (dated := ~np.isnat(days)).all():
        _check_undated(cells.keep(~dated[stamp_of_row]), layout)
        cells, stamp_of_row = cells.keep(dated[stamp_of_row]), stamp_of_row[dated[stamp_of_row]]
    if layout.permno is not None and layout.symbol is not None:
        permnos, tickers = cells.columns[layout.permno], cells.columns[layout.symbol]
        cells.columns[layout.symbol] = _last_tickers(permnos, tickers, days[stamp_of_row])
    symbols, symbol_of_row = _symbols(cells, layout)
    if not (named := symbol_of_row >= 0).all():
        cells, stamp_of_row = cells.keep(named), stamp_of_row[named]
        symbol_of_row = symbol_of_row[named]
    if cells.rows.empty:
        raise NoPrices("no row has a date and a price")
    if not table.typed and (last := cells.columns[max(numeric)]).null_count:
        raise InputError(f"row {cells.rows[np.asarray(last.is_null())][0]} is cut short")

    numbers = _numbers(cells, layout)
    if layout.kind == "wide":
        symbols = sorted({column.symbol for column in numbers})
    grid = Grid(np.unique(days[dated]), symbols)
    bars = (grid.days.searchsorted(days) * len(symbols))[stamp_of_row]  # as flat positions
    bars += symbol_of_row
    if layout.time is not None:
        _check_daily(cells, bars, cells.distinct(layout.time).codes)
    if len(grid.days) < dated.sum():
        _check_daily(cells, bars, stamp_of_row)
    cells.columns.clear()  # A large file's memory goes to its grid.
    del stamp_of_row, symbol_of_row
    _fill(grid, numbers, bars)
    if "conflict" in grid.faults:
        day, column = np.argwhere(grid.faults["conflict"])[0]
        bar = day * len(symbols) + (column if layout.kind == "long" else 0)
        grid.conflicting_rows = cells.rows[bars == bar][:5].tolist()
    return grid


def _days(cells: Cells, layout: Layout) -> tuple[Days, Positions]:
    """The day of each distinct stamp or NaT, and each row's position among those."""
    stamps = cells.distinct(layout.date)
    if len(stamps.values) > 4 * LIMITS["dates"]:
        raise InputError(f"too many dates; if these are intraday bars, {_DAILY_ONLY}")
    days = parse_days(stamps, layout.names[layout.date])
    for i in np.flatnonzero((days < FIRST_DAY) | (days > LAST_DAY)).tolist():
        raise InputError(f"row {stamps.row(i)}: {days[i]} is not within 1900 to 2199")
    return days, stamps.codes


def _check_undated(cells: Cells, layout: Layout) -> None:
    """Units, notes, totals and repeated headers may go, but never a price with a bad date."""
    numeric = {column.position: cells.columns[column.position] for column in layout.columns}
    dates = as_text(cells.columns[layout.date]).to_pylist()
    symbols = dates if layout.symbol is None else cells.columns[layout.symbol].to_pylist()
    for i, priced in enumerate(holds_number(list(numeric.values()))):
        if role_of(dates[i]) == "date":
            names = {
                p: str(column[i].as_py() or "").strip().lower() for p, column in numeric.items()
            }
            if any(name not in ("", layout.names[p].lower()) for p, name in names.items()):
                raise InputError(f"row {cells.rows[i]} starts another table: give it its own file")
        elif priced and not _SUMMARY.match(dates[i] or str(symbols[i])):
            fault = f": {dates[i][:50]!r} is not a date" if dates[i] else " has prices but no date"
            raise InputError(
                f"row {cells.rows[i]}{fault}: write dates as YYYY-MM-DD, or name their column "
                "with --columns date=NAME"
            )


def _check_daily(cells: Cells, bar_of_row: Positions, time_of_row: Positions) -> None:
    times = pd.DataFrame({"bar": bar_of_row, "time": time_of_row}, cells.rows).drop_duplicates()
    if (again := times["bar"].duplicated()).any():
        raise InputError(f"these are intraday bars, as row {again.idxmax()} shows: {_DAILY_ONLY}")


def _last_tickers(
    permnos: pa.ChunkedArray, tickers: pa.ChunkedArray, days: Days
) -> pa.ChunkedArray:
    """CRSP follows a stock by its PERMNO, while its ticker may change, lapse or be reused."""
    stocks, names = as_text(permnos).to_pandas(), as_text(tickers).to_pandas()
    last = names.mask(names == "").iloc[days.argsort()].groupby(stocks).last().dropna()
    if not (shared := last[last.duplicated(keep=False)].sort_values()).empty:
        raise InputError(
            f"the PERMNOs {shared.index[0]} and {shared.index[1]} are both {shared.iloc[0]!r}: "
            "keep one, or give --columns symbol=PERMNO"
        )
    return pa.table({"symbol": stocks.map(last).astype("str").fillna(stocks)})["symbol"]


def _symbols(cells: Cells, layout: Layout) -> tuple[list[str], Positions]:
    """The sorted symbols, and each row's position among them, or -1 if it is no stock's row."""
    if layout.symbol is None:
        return [""], np.zeros(1, np.int32)
    column = cells.distinct(layout.symbol)
    check_limit("symbols", len(column.values))
    texts = as_text(column.values).to_pylist()
    if "" in texts:
        blank = cells.keep(np.equal(texts, "")[column.codes])
        closes = [blank.columns[c.position] for c in layout.columns if c.field in CLOSES]
        for row in blank.rows[holds_number(closes)]:
            raise InputError(
                f"row {row} has no symbol (pandas reads the symbol NA as missing unless it is "
                "given keep_default_na=False)"
            )
    symbols, positions = np.unique(["", *spelled(column, skip=("", *TOTALS))], return_inverse=True)
    return symbols[1:].tolist(), (positions[1:] - 1).astype(np.int32)[column.codes]


def _numbers(cells: Cells, layout: Layout) -> dict[Column, Numbers]:
    """The numbers of each column, less a wide table's notes and its sum."""
    fields: dict[str, list[Column]] = {}
    for column in layout.columns:
        fields.setdefault(column.field, []).append(column)
    stacks = {f: stack([cells.columns[c.position] for c in found]) for f, found in fields.items()}
    numbers, words = parse_numbers(stacks, cells.rows)
    found = {}
    for field, columns in fields.items():
        for k, values in enumerate(numbers[field].reshape(len(columns), -1)):
            column, name = columns[k], layout.names[columns[k].position]
            bad = words[field].reshape(len(columns), -1)[k].nonzero()[0] if field in words else []
            if not len(bad):
                if column.symbol:
                    column = column._replace(symbol=checked_symbol(column.symbol))
                found[column] = abs(values) if name.lower() in _SIGNED else values
            elif not column.symbol or not np.isnan(values).all():
                row, text = cells.rows[bad[0]], str(cells.columns[column.position][bad[0]])[:50]
                raise InputError(f"row {row}: {text!r} in column {name!r} is not a number")
            elif role_of(name) == "symbol":
                raise InputError(f"no close column beside {name!r}: give --columns close=NAME")
    for total in [column for column in found if column.symbol == "TOTAL"]:
        parts = [values for column, values in found.items() if column != total]
        if len(parts) > 1 and np.allclose(found[total], np.nansum(parts, axis=0), rtol=1e-3):
            del found[total]
    if not found:
        raise NoPrices("no column holds prices")
    return found


def _fill(grid: Grid, numbers: dict[Column, Numbers], bars: Positions) -> None:
    """Move the numbers into the grid, and blank what cannot be a price or a volume."""
    offset = {symbol: i for i, symbol in enumerate(grid.symbols)}
    for field in dict.fromkeys(column.field for column in numbers):
        columns = [column for column in numbers if column.field == field]
        cells, values = bars, numbers.pop(columns[0])
        if columns[0].symbol:
            cells = np.concatenate([bars + offset[column.symbol] for column in columns])
            values = np.concatenate([values, *map(numbers.pop, columns[1:])])
        pa.default_memory_pool().release_unused()
        impossible = values <= 0 if field in PRICE_FIELDS else values < 0
        if field in PRICE_FIELDS and impossible.any():
            grid.flag("non_positive", cells[impossible])
        impossible |= np.isinf(values)
        grid.put(field, cells, np.where(impossible, np.nan, values) if impossible.any() else values)
