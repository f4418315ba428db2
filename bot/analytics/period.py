"""A run's tables cut to a period, with money counted from the close before it."""

from datetime import date

import pandas as pd

from bot.core.errors import InputError
from bot.core.money import DOLLAR
from bot.core.session import as_date
from bot.core.trade import Stage
from bot.store import open_totals, queries
from bot.store.store import Store

TOTALS = list(open_totals.FIELDS)


def period(start: date | str | None, end: date | str | None) -> tuple[date, date]:
    first, last = as_date(start) or date.min, as_date(end) or date.max
    if first > last:
        raise InputError(f"the start, {first}, is after the end, {last}")
    return first, last


def equity_within(equity: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
    days = equity["date"].dt.date
    within: pd.Series[bool] = days.between(first, last)
    if not within.any():
        span = f"the closes run from {days.min()} to {days.max()}" if len(days) else "none has yet"
        raise InputError(f"no session closed in that period: {span}")
    table, before = equity[within].reset_index(drop=True), equity.loc[days < first, TOTALS]
    if len(before):
        table[TOTALS] = (table[TOTALS] - before.iloc[-1]).round(6)
    return table


def orders_within(orders: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
    return orders[orders["date"].between(pd.Timestamp(first), pd.Timestamp(last))].reset_index(
        drop=True
    )


def trades_within(store: Store, trades: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
    """Those held at any time from `first` to the close of `last`, with what each made in it."""
    start, end = pd.Timestamp(first), pd.Timestamp(last)
    table = trades[(trades["entry_date"] <= end) & ~(trades["exit_date"] < start)]
    table = table.reset_index(drop=True)
    is_open = ~(table["exit_date"] <= end)
    at_start = _totals(store, queries.close_before(store, first), table["id"])
    at_end = table[TOTALS].mask(is_open, _totals(store, last, table["id"]), axis=0)
    table[TOTALS] = (at_end - at_start).round(6)
    table.loc[is_open, ["exit_date", "exit_reason"]] = None
    table.loc[is_open, "stage"] = Stage.OPEN.value
    return table


def _totals(store: Store, day: date, ids: "pd.Series[int]") -> pd.DataFrame:
    stored, nothing = store.open_totals.read(day), [0] * len(TOTALS)
    return pd.DataFrame([stored.get(n, nothing) for n in ids], columns=TOTALS, dtype=float) / DOLLAR
