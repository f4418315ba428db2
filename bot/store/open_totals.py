"""What each unfinished trade had made by each close, so that any period's P&L can be split."""

from collections.abc import Iterable
from datetime import date

import msgspec

from bot.core.money import Money
from bot.core.record import Record
from bot.core.trade import Trade
from bot.store.database import Database, Table

FIELDS = ("pnl", "cost", "borrow", "dividends")
ByTrade = dict[int, list[Money]]  # a trade's id -> its `FIELDS`


class _Packed(Record, frozen=True):
    day: date
    totals: bytes


class OpenTotals:
    def __init__(self, db: Database) -> None:
        self._days = Table(db, "open_totals", _Packed)

    def save(self, day: date, trades: Iterable[Trade]) -> None:
        self._put(day, {t.id: [t.pnl, t.cost, t.borrow, t.dividends] for t in trades})

    def read(self, day: date) -> ByTrade:
        """Nothing for a day that an earlier release booked."""
        packed = self._days.first("WHERE day = ?", day)
        return msgspec.msgpack.decode(packed.totals, type=ByTrade) if packed else {}

    def restate(self, day: date, trade_id: int, gain: Money) -> None:
        if trade_id in (totals := self.read(day)):
            totals[trade_id][FIELDS.index("pnl")] += gain
            self._put(day, totals)

    def _put(self, day: date, totals: ByTrade) -> None:
        self._days.put(day, _Packed(day, msgspec.msgpack.encode(totals)))
