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
from bot.market.adjust import adjusted, apply_actions
from bot.market.bars import Only, read_bars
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
        prices = checked_prices(read_sources([source, *more], columns, only=only and set(only)))
    if only is None:
        return prices
    if missing := [symbol for symbol in only if symbol not in prices.close.columns]:
        raise InputError(f"the prices lack {some(missing)}")
    return Prices(prices.close[only], prices.open[only], prices.volume[only])


def checked_prices(reading: Reading) -> Prices:
    """The prices that were read, unless copies of a bar differ."""
    grid = reading.grid
    if "conflict" in grid.faults:
        day, column = np.argwhere(grid.faults["conflict"])[0]
        long = all(origin["layout"] == "long" for origin in reading.origins)
        raise InputError(
            f"{_names(reading.origins)}: {grid.symbols[column]} has duplicate bars for "
            f"{grid.days[day]} that differ: keep one (`pairsbot data check` lists them)"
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
            raise InputError(f"the prices lack {some(sorted(only))}")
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
    found, failures = [], []
    opened = tables.open_tables(item)
    for table in opened:
        try:
            layout = find_layout(table, stated)
            is_lone = layout.kind == "one symbol" and len(opened) == 1
            if only and is_lone and _lone_symbol(item, "", stated, unnamed) not in only:
                return []
            found.append((read_bars(table, layout, only), layout, table.sheet))
        except NoPrices as failure:
            failures.append(failure)
        except InputError as error:
            raise InputError(f"sheet {table.sheet!r}: {error}" if table.sheet else error) from error
    if not found:
        raise failures[0] if failures else NoPrices("it is empty")
    for grid, layout, sheet in found:
        if grid and layout.kind == "one symbol":
            grid.symbols = [_lone_symbol(item, sheet if len(found) > 1 else "", stated, unnamed)]
    source = tables.source_name(item)
    return [(adjusted(grid), _origin(source, layout)) for grid, layout, _ in found if grid]


def _lone_symbol(
    item: Path | pd.DataFrame, sheet: str, stated: Mapping[str, str], unnamed: str | None
) -> str:
    if stated.get("name") or isinstance(item, pd.DataFrame):
        return checked_symbol(stated.get("name") or "UNNAMED")
    title = sheet or (Path(item.stem) if item.suffix.lower() == ".gz" else item).stem
    if symbol := symbol_in_file_name(title) or unnamed:
        return symbol
    raise InputError(
        f"the name {title!r} does not show which symbol this is: rename it after the symbol, or "
        "give --columns name=SYMBOL"
    )


def _origin(source: str, layout: Layout) -> Origin:
    labels = {role: i for role, i in layout.labels.items() if role in ("date", "symbol")}
    columns = {role: layout.names[i] for role, i in labels.items()}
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
