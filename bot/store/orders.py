"""Every order that was ever meant to be sent, and what became of it.

The collections that it gives out are its own: do not change them.
"""

from collections.abc import Sequence
from datetime import date, timedelta

from bot.core.order import Order, Status
from bot.store.database import Database, Table

DAYS_CACHED = timedelta(days=6)


class _Recent:
    """Every order from `first_day` on, and every unresolved or unpriced one."""

    def __init__(self, first_day: date, orders: list[Order]) -> None:
        self.first_day = first_day
        self.by_id: dict[str, Order] = {}
        self.by_day: dict[date, dict[str, dict[str, Order]]] = {}  # then by symbol and id
        self.live: dict[str, Order] = {}
        self.unpriced: dict[str, Order] = {}
        self.short: dict[str, Order] = {}  # ended with shares unfilled
        for order in orders:
            self.update(order)

    def update(self, order: Order) -> None:
        is_live = order.is_live
        if is_live:
            self.live[order.id] = order
        else:
            self.live.pop(order.id, None)
        if order.status is Status.UNPRICED:
            self.unpriced[order.id] = order
        elif self.unpriced:
            self.unpriced.pop(order.id, None)
        if order.day < self.first_day:
            return
        if order.day not in self.by_day:
            self._begin(order.day)
        self.by_id[order.id] = order
        self.by_day[order.day].setdefault(order.symbol, {})[order.id] = order
        if not is_live and order.filled != order.shares and order.status is not Status.REFUSED:
            self.short[order.id] = order
        elif self.short:
            self.short.pop(order.id, None)

    def _begin(self, day: date) -> None:
        self.first_day = max(self.first_day, day - DAYS_CACHED)
        for old in [old for old in self.by_day if old < self.first_day]:
            for orders in self.by_day.pop(old).values():
                for order_id in orders:
                    self.by_id.pop(order_id, None)
                    self.short.pop(order_id, None)
        self.by_day[day] = {}


class Orders:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._orders = Table(db, "orders", Order)

    def live(self) -> dict[str, Order]:
        """Unresolved orders by id."""
        return self._recent().live

    def unpriced(self) -> list[Order]:
        return list(self._recent().unpriced.values())

    def ended_short(self, day: date) -> list[Order]:
        """The day's orders that were given up unfilled, and so could still surprise us."""
        return [order for order in self._recent().short.values() if order.day == day]

    def get(self, order_id: str) -> Order | None:
        return self._recent().by_id.get(order_id) or self._orders.first("WHERE id = ?", order_id)

    def latest_done(self) -> Order | None:
        return self._orders.first("WHERE status = 'done' ORDER BY day DESC, created DESC")

    def attempts(self, day: date, symbol: str) -> Sequence[Order]:
        """One symbol's orders of one day, oldest first."""
        recent = self._recent()
        if day < recent.first_day:
            return self._orders.select("WHERE day = ? AND symbol = ? ORDER BY rowid", day, symbol)
        orders = recent.by_day[day].get(symbol) if day in recent.by_day else None
        return list(orders.values()) if orders else ()

    def between(self, first: date = date.min, last: date = date.max) -> list[Order]:
        condition = "WHERE day BETWEEN ? AND ? ORDER BY day, symbol, created, rowid"
        return self._orders.select(condition, first, last)

    def save(self, order: Order) -> None:
        recent = self._recent()
        self._orders.put(order.id, order)
        recent.update(order)

    def _recent(self) -> _Recent:
        return self.db.cache.get("orders") or self.db.cached("orders", self._read_recent)

    def _read_recent(self) -> _Recent:
        latest = self.db.value("SELECT max(day) FROM orders")
        first_day = date.fromisoformat(latest) - DAYS_CACHED if latest else date.min
        unfinished = "status IN ('unconfirmed', 'working', 'unpriced')"
        older = self._orders.select(f"WHERE {unfinished} AND +day < ?", first_day)
        newer = self._orders.select("WHERE day >= ?", first_day)
        return _Recent(first_day, sorted(older + newer, key=lambda o: (o.created, len(o.id), o.id)))
