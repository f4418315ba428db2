"""A store's days, orders and trades as tables in dollars, and as CSV files."""

import csv
import hashlib
from datetime import date
from pathlib import Path
from sqlite3 import Cursor

import numpy as np
import pandas as pd

from bot.analytics.returns import daily_returns
from bot.core.files import replacing
from bot.core.money import DOLLAR
from bot.store import queries
from bot.store.store import Store

_DATES = ("date", "entry_date", "exit_date")
_MONEY = "equity pnl cost borrow dividends unbooked account_equity long_value short_value"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def equity_table(store: Store) -> pd.DataFrame:
    """A row for each close. P&L, cost, borrow and dividends are totals since the start."""
    table = _table(queries.days(store)).astype({"benchmark_return": float, "suspect": bool})
    paid = table["cost"] + table["borrow"]
    table["return"] = daily_returns(table["equity"], table["pnl"])
    table["gross_return"] = daily_returns(table["equity"], table["pnl"], paid)
    return table


def orders_table(store: Store) -> pd.DataFrame:
    """A row for each order that filled. `kind` tells apart shares that left without one."""
    table = _table(queries.filled_orders(store))
    return table.assign(quote=[round(quote, 6) for quote in table["quote"].tolist()])


def trades_table(store: Store) -> pd.DataFrame:
    """A row for each trade. One that is still open is marked, and has no exit date."""
    return _table(queries.trades(store)).astype({"suspect": bool})


def orders_hash(store: Store, first: date = date.min, last: date = date.max) -> str:
    """A digest of the sorted net fills (date, symbol, shares). Ids and prices are left out."""
    return hashlib.sha256("\n".join(queries.net_fills(store, first, last)).encode()).hexdigest()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table.columns)
        writer.writerows(zip(*(_cells(column) for _, column in table.items()), strict=True))


def _cells(column: "pd.Series[str]") -> list[str]:
    """Each distinct value is formatted once, which makes this quicker than `to_csv`."""
    places, distinct = column.factorize()
    values = (distinct.astype(str) if distinct.dtype.kind == "M" else distinct).tolist()
    texts = list(map(str, values))
    if distinct.dtype.kind == "O":
        texts = [f"'{text}" if text.startswith(_FORMULA_STARTS) else text for text in texts]
    return list(np.array([*texts, ""], object)[places].tolist())  # what is missing has place -1


def _table(rows: Cursor) -> pd.DataFrame:
    table = pd.DataFrame(rows.fetchall(), columns=[column[0] for column in rows.description])
    for name in table.columns.intersection(_MONEY.split()):
        table[name] = table[name].astype(float) / DOLLAR
    for name in table.columns.intersection(list(_DATES)):
        table[name] = pd.to_datetime(table[name], format="%Y-%m-%d").dt.as_unit("s")
    return table
