"""Read the cells of a price table into a grid."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import (
    Numbers,
    Positions,
    as_text,
    distinct,
    holds_number,
    matches,
    parse_numbers,
    stack,
)
from bot.market.columns import PRICE_FIELDS, role_of
from bot.market.dates import Days, parse_days
from bot.market.grids import Grid
from bot.market.layouts import CLOSES, Column, Layout, NoPrices
from bot.market.limits import LIMITS, check_limit
from bot.market.symbols import TOTALS, looks_like_us_ticker, spelled
from bot.market.tables import Table

Only = Collection[str] | None  # the symbols that are wanted; others may be passed over

FIRST_DAY, LAST_DAY = np.datetime64("1900-01-01"), np.datetime64("2199-12-31")
_SUMMARY = re.compile(r"\W*(grand |sub)?(total|sum|average|mean|median|min|max|count)", re.I)
_DAILY_ONLY = "download daily bars, or resample to one row a day"
_SIGNED = ("prc", "dlyprc", "openprc")  # CRSP gives a midpoint of bid and ask a minus sign.


def read_bars(table: Table, layout: Layout, only: Only) -> Grid | None:
    """The bars as they stand, or None if none is wanted. A lone symbol is still to be named."""
    columns = layout.columns
    if only and layout.kind == "wide":
        columns = [column for column in columns if normal_symbol(column.symbol) in only]
    if not columns:
        return None
    cells = table.read(layout.labels | {_key(c): c.position for c in columns}, layout.header)
    if only and layout.kind == "long" and "permno" not in layout.labels:
        names = distinct(cells["symbol"], cells["row"])
        wanted = [normal_symbol(name) in only for name in as_text(names.values).to_pylist()]
        if not (cells := cells.filter(np.array(wanted, bool)[names.codes])):
            return None
    cells, days = _dated(cells, layout, columns)
    cells, symbols, symbol_of_row = _named(cells, days, columns)
    if not cells:
        raise NoPrices("no row has a date and a price")
    if table.dated is None and (last := cells[_key(max(columns))]).null_count:
        raise InputError(f"row {cells['row'].filter(last.is_null())[0]} is cut short")

    numbers = _numbers(cells, layout, columns)
    if layout.kind == "wide":
        symbols = sorted({column.symbol for column in numbers})
    grid = Grid(np.unique(days[~np.isnat(days)]), symbols)
    # Each row's flat position in the grid.
    bars = (grid.days.searchsorted(days) * len(symbols)).take(cells["stamp"].to_numpy())
    bars += symbol_of_row
    has_times = "time" in layout.labels and len(cells["time"].unique()) > 1
    if has_times or len(grid.days) < np.count_nonzero(~np.isnat(days)):
        _check_daily(cells, bars)
    del cells, symbol_of_row  # A large file's memory goes to its grid.
    _fill(grid, numbers, bars)
    return grid


def _key(column: Column) -> str:
    return str(column.position)


def _dated(cells: pa.Table, layout: Layout, columns: list[Column]) -> tuple[pa.Table, Days]:
    """The rows with a date, which gain its position in the days as their `stamp`."""
    stamps = distinct(cells["date"], cells["row"])
    if len(stamps.values) > 4 * LIMITS["dates"]:
        raise InputError(f"too many dates; if these are intraday bars, {_DAILY_ONLY}")
    days = parse_days(stamps, layout.names[layout.labels["date"]])
    for i in np.flatnonzero((days < FIRST_DAY) | (days > LAST_DAY)).tolist():
        raise InputError(f"row {stamps.row(i)}: {days[i]} is not within 1900 to 2199")
    cells = cells.append_column("stamp", [stamps.codes])
    if np.isnat(days).any():
        undated = np.isnat(days)[stamps.codes]
        _check_undated(cells.filter(undated), layout, columns)
        cells = cells.filter(~undated)
    return cells.drop_columns("date"), days


def _check_undated(cells: pa.Table, layout: Layout, columns: list[Column]) -> None:
    """Units, notes, totals and repeated headers may go, but never a price with a bad date."""
    priced = holds_number([cells[_key(column)] for column in columns])
    dates = as_text(cells["date"])
    for i in np.flatnonzero(priced | matches(dates, ".")):
        date, row = dates[i].as_py(), cells["row"][i]
        if role_of(date) == "date":
            for column in columns:
                name = str(cells[_key(column)][i].as_py() or "").strip().lower()
                if name not in ("", layout.names[column.position].lower()):
                    raise InputError(f"row {row} starts another table: give it its own file")
        elif priced[i]:
            label = date or (str(cells["symbol"][i]) if layout.kind == "long" else "")
            fault = f": {date[:50]!r} is not a date" if date else " has prices but no date"
            if not _is_summary(label):
                raise InputError(
                    f"row {row}{fault}: write all dates in one order, such as YYYY-MM-DD, or name "
                    "their column with --columns date=NAME"
                )


def _is_summary(label: str) -> bool:
    """`Maximum` and `MAX` are, but MAXN is a stock."""
    is_ticker = label.isupper() and looks_like_us_ticker(label)
    return bool(_SUMMARY.fullmatch(label) if is_ticker else _SUMMARY.match(label))


def _check_daily(cells: pa.Table, bars: Positions) -> None:
    times = cells.select([name for name in ("stamp", "time") if name in cells.column_names])
    times = times.to_pandas().assign(bar=bars).drop_duplicates()
    if (again := times["bar"].duplicated()).any():
        row = cells["row"][again.idxmax()]
        raise InputError(f"these are intraday bars, as row {row} shows: {_DAILY_ONLY}")


def _named(
    cells: pa.Table, days: Days, columns: list[Column]
) -> tuple[pa.Table, list[str], Positions]:
    """The rows that are a stock's, the sorted symbols, and each row's position among those."""
    if "symbol" not in cells.column_names:
        return cells, [""], np.zeros(1, np.int32)
    column = _last_tickers(cells, days) if "permno" in cells.column_names else cells["symbol"]
    names = distinct(column, cells["row"])
    check_limit("symbols", len(names.values))
    texts = np.array(as_text(names.values).to_pylist(), str)
    if "" in texts:
        blank = cells.filter((texts == "")[names.codes])
        priced = holds_number([blank[_key(c)] for c in columns if c.field in CLOSES])
        for row in blank["row"].filter(priced):
            raise InputError(
                f"row {row} has no symbol (pandas reads the symbol NA as missing unless it is "
                "given keep_default_na=False)"
            )
    if (is_no_stock := np.isin(texts, ["", *TOTALS])).any():
        return _named(cells.filter(~is_no_stock[names.codes]), days, columns)
    symbols, positions = np.unique(spelled(names), return_inverse=True)
    return cells, symbols.tolist(), positions.astype(np.int32).take(names.codes)


def _last_tickers(cells: pa.Table, days: Days) -> pa.ChunkedArray:
    """CRSP follows a stock by its PERMNO, while its ticker may change, lapse or be reused."""
    stocks, names = as_text(cells["permno"]).to_pandas(), as_text(cells["symbol"]).to_pandas()
    by_day = days[cells["stamp"].to_numpy()].argsort()
    last = names.mask(names == "").iloc[by_day].groupby(stocks).last().dropna()
    if not (shared := last[last.duplicated(keep=False)].sort_values()).empty:
        raise InputError(
            f"the PERMNOs {shared.index[0]} and {shared.index[1]} are both {shared.iloc[0]!r}: "
            "keep one, or give --columns symbol=PERMNO"
        )
    return pa.table({"symbol": stocks.map(last).astype("str").fillna(stocks)})["symbol"]


def _numbers(cells: pa.Table, layout: Layout, columns: list[Column]) -> dict[Column, Numbers]:
    """The numbers of each column, less a wide table's notes and its sum."""
    fields: dict[str, list[Column]] = {}
    for column in columns:
        fields.setdefault(column.field, []).append(column)
    stacks = {field: stack([cells[_key(c)] for c in group]) for field, group in fields.items()}
    numbers, words = parse_numbers(stacks, cells["row"])
    found = {}
    for field, group in fields.items():
        for k, values in enumerate(numbers[field].reshape(len(group), -1)):
            column, name = group[k], layout.names[group[k].position]
            bad = words[field].reshape(len(group), -1)[k].nonzero()[0] if field in words else []
            if not len(bad):
                symbol = column.symbol and checked_symbol(column.symbol)
                signed = name.lower() in _SIGNED
                found[Column(column.position, field, symbol)] = abs(values) if signed else values
            elif not column.symbol or not np.isnan(values).all():
                row, text = cells["row"][bad[0]], str(cells[_key(column)][bad[0]])[:50]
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
