"""A store's days, orders and trades as tables in dollars, and as CSV files."""

import hashlib
from collections import Counter
from pathlib import Path

import pandas as pd

from bot.core.money import DOLLAR, dollars
from bot.core.order import Status
from bot.core.records import Day
from bot.core.trade import Trade
from bot.store.store import Store
from bot.views.luck import daily_returns

_MONEY = ["equity", "pnl", "cost", "borrow", "dividends", "unbooked", "account_equity"]
_VALUES = ["long_value", "short_value"]


def equity_table(store: Store) -> pd.DataFrame:
    """A row for each close. P&L, cost, borrow and dividends are totals since the start."""
    table = pd.DataFrame(
        [day.as_dict() for day in store.journal.days()], columns=Day.__struct_fields__
    ).rename(columns={"day": "date"})
    table["date"] = pd.to_datetime(table["date"])
    table[_MONEY + _VALUES] = table[_MONEY + _VALUES].astype(float) / DOLLAR
    table["benchmark_return"] = table["benchmark_return"].astype(float)
    paid = table["cost"] + table["borrow"]
    table["return"] = daily_returns(table["equity"], table["pnl"])
    table["gross_return"] = daily_returns(table["equity"], table["pnl"], paid)
    return table


def orders_table(store: Store) -> pd.DataFrame:
    """A row for each order that filled. `kind` tells apart shares that left without one."""
    rows = [
        (
            *(order.day, order.symbol, "buy" if order.filled > 0 else "sell", abs(order.filled)),
            *(order.price, round(order.reference, 6)),
            order.message if order.status is Status.BOOKED else "order",
            order.id,
        )
        for order in store.orders.between()
        if order.filled
    ]
    columns = ["date", "symbol", "side", "qty", "price", "quote", "kind", "id"]
    return _dated(pd.DataFrame(rows, columns=columns), "date")


def trades_table(store: Store) -> pd.DataFrame:
    """A row for each trade. One that is still open is marked, and has no exit date."""
    columns = [
        *("entry_date", "exit_date", "long", "short", "long_value", "short_value", "pnl"),
        *(
            "exit_reason",
            "id",
            "pair",
            "stage",
            "entry_z",
            "cost",
            "borrow",
            "dividends",
            "suspect",
        ),
    ]
    rows = [_trade_row(trade) for trade in store.book.trades()]
    return _dated(pd.DataFrame(rows, columns=columns), "entry_date", "exit_date")


def orders_hash(orders: pd.DataFrame) -> str:
    """A digest of the sorted net fills (date, symbol, shares). Ids and prices are left out."""
    net: Counter[tuple[str, str]] = Counter()
    days = orders["date"].dt.strftime("%Y-%m-%d")
    for day, symbol, side, qty in zip(days, orders.symbol, orders.side, orders.qty, strict=True):
        net[day, symbol] += qty if side == "buy" else -qty
    lines = [f"{day},{symbol},{shares}" for (day, symbol), shares in sorted(net.items()) if shares]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = table.select_dtypes(include=["object", "string"]).columns
    safe = table.assign(**{name: table[name].map(_as_text) for name in texts})
    safe.to_csv(path, index=False, lineterminator="\n")


def _as_text(value: object) -> object:
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _trade_row(trade: Trade) -> tuple[object, ...]:
    long, short = trade.long_and_short
    return (
        *(trade.entered, trade.exited, long.symbol, short.symbol),
        *map(dollars, (long.entry_value, short.entry_value, trade.pnl)),
        *(
            trade.exit_reason and str(trade.exit_reason),
            trade.id,
            trade.pair.name,
            str(trade.stage),
            trade.entry_z,
        ),
        *map(dollars, (trade.cost, trade.borrow, trade.dividends)),
        trade.suspect,
    )


def _dated(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    return table.assign(**{name: pd.to_datetime(table[name]) for name in names})
