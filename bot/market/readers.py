"""Load daily prices from files, folders and frames."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, some
from bot.market import tables
from bot.market.adjust import apply_actions, apply_factors, prefer_adjusted
from bot.market.bars import Only, Unwanted, read_bars
from bot.market.columns import FACTORS, Columns, parse_columns
from bot.market.grids import Grid, merge
from bot.market.layouts import Layout, NoPrices, find_layout
from bot.market.limits import check_limit
from bot.market.prices import Prices
from bot.market.symbols import symbol_in_file_name

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Prices | Sequence[Source]"

BAR = ("close", "open", "volume")


class Origin(TypedDict):
    """How one table was read."""

    source: str
    layout: str
    columns: dict[str, str]
    adjustment: str


@dataclass(frozen=True)
class Reading:
    """All that was read, with its faults."""

    grid: Grid
    origins: list[Origin]
    skipped: list[str]  # files of a folder that hold no prices

    @property
    def prices(self) -> Prices:
        dates = pd.DatetimeIndex(self.grid.days.astype("M8[us]"), name="date")
        symbols = pd.Index(self.grid.symbols, name="symbol")
        frames = (pd.DataFrame(self.grid.values(f), dates, symbols, copy=False) for f in BAR)
        prices = Prices(*frames)
        # A row of blanks, as on a holiday, is no trading day.
        close, opens = self.grid.values("close"), self.grid.values("open")
        traded = np.asarray(~np.isnan(close).all(axis=1))
        traded[~traded] = ~np.isnan(opens[~traded]).all(axis=1)
        if traded.all():
            return prices
        return Prices(prices.close[traded], prices.open[traded], prices.volume[traded])


def load_prices(
    source: Source, *more: Source, columns: Columns = None, symbols: Collection[str] | None = None
) -> Prices:
    """Read daily prices, adjusted for splits and dividends wherever the source allows.

    A source is a CSV, xlsx or parquet file, a folder of them, a pandas frame, or a list of those.
    Tables may be long, wide, or one symbol each. Bars given twice must agree.

    `columns` says what a header leaves in doubt, as a mapping or as text: the column of a role
    (`"date=day,close=px"`), `"layout=wide"`, or the symbol of a table without one (`"name=KO"`).
    With `symbols`, the others are passed over, which is quicker.

    >>> load_prices("prices/", "spy.csv").close  # doctest: +SKIP
    """
    listed = symbols.replace(",", " ").split() if isinstance(symbols, str) else symbols
    only = None if listed is None else sorted(set(map(checked_symbol, listed)))
    if isinstance(source, Prices) and not more:
        prices = source
    else:
        prices = checked_prices(read_sources([source, *more], columns, only=only))
    if only is None:
        return prices
    if missing := [symbol for symbol in only if symbol not in prices.close.columns]:
        raise _lacking(missing)
    return Prices(prices.close[only], prices.open[only], prices.volume[only])


def _lacking(symbols: Sequence[str]) -> InputError:
    return InputError(f"the prices lack {some(symbols)}")


def checked_prices(reading: Reading) -> Prices:
    """The prices that were read, unless copies of a bar differ."""
    grid = reading.grid
    if "conflict" in grid.faults:
        day, column = np.argwhere(grid.faults["conflict"])[0]
        rows = " and ".join(f"row {row}" for row in grid.conflicting_rows)
        long = all(origin["layout"] == "long" for origin in reading.origins)
        raise InputError(
            f"{_names(reading.origins)}: {grid.symbols[column]} has duplicate bars for "
            f"{grid.days[day]} that differ{rows and f', in {rows}'}: keep one (`pairsbot data "
            "check` lists them)"
            + ("" if long else ", or name a column of symbols with --columns symbol=NAME")
        )
    return reading.prices


def read_sources(
    source: Source, columns: Columns = None, unnamed: str | None = None, only: Only = None
) -> Reading:
    """Read as `load_prices` does, but only flag bars that conflict.

    A file that shows no symbol is refused, unless `unnamed` gives it one.
    """
    stated = parse_columns(columns)
    found, skipped = list[tuple[Grid, Origin]](), []
    with np.errstate(all="ignore"):
        for item, in_folder in _items(source):
            if isinstance(item, Prices):
                found.append(_read_prices(item))
                continue
            with tables.reading(item):
                try:
                    found += _read_item(item, stated, unnamed, only)
                except NoPrices:
                    if not in_folder:
                        raise
                    skipped.append(str(item))
        if not found and only:
            raise _lacking(only)
        if not found:
            raise InputError(f"no prices in {skipped[0]}" if skipped else "no prices were given")
        grid, origins = merge([grid for grid, _ in found]), [origin for _, origin in found]
        del found
        apply_actions(grid)
    pa.default_memory_pool().release_unused()
    _check_whole(grid, _names(origins))
    return Reading(grid, origins, skipped)


def _items(source: Source) -> Iterator[tuple[Path | pd.DataFrame | Prices, bool]]:
    """Each file or frame, and whether it was merely found in a folder."""
    if isinstance(source, pd.DataFrame | Prices):
        yield source, False
    elif isinstance(source, str | os.PathLike):
        path = tables.as_path(source)
        with tables.reading(path):
            files = _folder_files(path) if path.is_dir() else None
        yield from [(path, False)] if files is None else [(file, True) for file in files]
    elif isinstance(source, list | tuple):
        for item in source:
            yield from _items(item)
    else:
        raise InputError(f"prices come from a path or a frame, not from {type(source).__name__}")


def _folder_files(folder: Path) -> list[Path]:
    files = []
    for path in folder.rglob("*"):
        # Hidden files, and the lock files of an open workbook.
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        notes = path.stem.lower() in ("readme", "license")
        if path.suffix.lower() in tables.SUFFIXES and not hidden and not notes and path.is_file():
            files.append(path)
            check_limit("files", len(files))
    if not files:
        raise InputError("the folder holds no CSV, xlsx or parquet file")
    return sorted(files)


def _read_item(
    item: Path | pd.DataFrame, stated: Mapping[str, str], unnamed: str | None, only: Only
) -> list[tuple[Grid, Origin]]:
    """Read every table of a file that holds prices."""
    found, failures, is_passed_over = [], [], False
    for table in tables.open_tables(item, stated.get("date", "")):
        try:
            layout = find_layout(table.head, stated)
            if only and layout.kind == "one symbol" and not table.sheet:
                symbol = stated.get("name") or _lone_symbol(item, "", unnamed)
                if checked_symbol(symbol) not in only:
                    raise Unwanted
            found.append((read_bars(table, layout, only), layout, table.sheet))
        except Unwanted:
            is_passed_over = True
        except NoPrices as failure:
            failures.append(failure)
        except InputError as error:
            raise InputError(f"sheet {table.sheet!r}: {error}" if table.sheet else error) from error
    if not found and not is_passed_over:
        raise failures[0] if failures else NoPrices("it is empty")
    for grid, layout, sheet in found:
        prefer_adjusted(grid)
        apply_factors(grid)
        if layout.kind == "one symbol":
            symbol = stated.get("name") or _lone_symbol(
                item, sheet if len(found) > 1 else "", unnamed
            )
            grid.symbols = [checked_symbol(symbol)]
    return [(grid, _origin(tables.source_name(item), layout)) for grid, layout, _ in found]


def _lone_symbol(item: Path | pd.DataFrame, sheet: str, unnamed: str | None) -> str:
    if isinstance(item, pd.DataFrame):
        return "UNNAMED"
    title = sheet or (Path(item.stem) if item.suffix.lower() == ".gz" else item).stem
    if symbol := symbol_in_file_name(title) or unnamed:
        return symbol
    raise InputError(
        f"the name {title!r} does not show which symbol this is: rename it after the symbol, or "
        "give --columns name=SYMBOL"
    )


def _origin(source: str, layout: Layout) -> Origin:
    columns = {"date": layout.names[layout.date]}
    if layout.symbol is not None:
        columns["symbol"] = layout.names[layout.symbol]
    for position, field, symbol in layout.columns:
        columns[field] = "one a symbol" if symbol else layout.names[position]
    if "adj_close" in columns:
        adjustment = "adjusted close"
    elif columns.keys() & FACTORS:
        adjustment = "from factors"
    elif columns.keys() & {"split", "dividend"}:
        adjustment = "from splits and dividends"
    else:
        adjustment = "as given"
    return Origin(source=source, layout=layout.kind, columns=columns, adjustment=adjustment)


def _read_prices(prices: Prices) -> tuple[Grid, Origin]:
    days = prices.close.index.to_numpy().astype("M8[D]")
    fields = {field: getattr(prices, field).to_numpy(float, copy=True) for field in BAR}
    grid = Grid(days, [checked_symbol(symbol) for symbol in prices.close.columns], fields)
    return grid, Origin(source="prices", layout="wide", columns={}, adjustment="as given")


def _check_whole(grid: Grid, names: str) -> None:
    if np.isnan(grid.values("close")).all():
        raise InputError(f"{names}: no close is a positive number")
    steps = np.diff(grid.days).astype(int)
    if len(steps) >= 12 and np.mean(steps > 4) > 0.9:
        raise InputError(
            f"{names}: the bars are {np.median(steps):.0f} days apart: download daily bars"
        )


def _names(origins: list[Origin]) -> str:
    first, *others = dict.fromkeys(origin["source"] for origin in origins)
    return f"{first} and {len(others)} more" if others else first
