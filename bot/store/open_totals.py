"""What each unfinished trade had made by each close, so that any period's P&L can be split."""

from collections.abc import Iterable
from datetime import date

import msgspec

from bot.core.money import Money
from bot.core.trade import Trade
from bot.store.database import Database

FIELDS = ("pnl", "cost", "borrow", "dividends")
ByTrade = dict[int, list[Money]]  # a trade's id -> its `FIELDS`


def save(db: Database, day: date, trades: Iterable[Trade]) -> None:
    _write(db, day, {t.id: [t.pnl, t.cost, t.borrow, t.dividends] for t in trades})


def read(db: Database, day: date) -> ByTrade:
    """Nothing for a day that an earlier release booked."""
    packed = db.value("SELECT totals FROM open_totals WHERE day = ?", day)
    return msgspec.msgpack.decode(packed, type=ByTrade) if packed else {}


def restate(db: Database, day: date, trade_id: int, gain: Money) -> None:
    if trade_id in (totals := read(db, day)):
        totals[trade_id][FIELDS.index("pnl")] += gain
        _write(db, day, totals)


def _write(db: Database, day: date, totals: ByTrade) -> None:
    db.write("REPLACE INTO open_totals VALUES (?, ?)", day, msgspec.msgpack.encode(totals))
