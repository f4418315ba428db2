"""`pairsbot plan`: the next orders and the decisions behind them. It sends nothing."""

from datetime import date, datetime

from bot.analytics.morning import NOT_STARTED, Morning, latest_morning
from bot.analytics.steps import Step, describe
from bot.core.record import Record
from bot.portfolio.targets import sendable
from bot.store.store import Store


class PlannedOrder(Record, frozen=True):
    symbol: str
    side: str
    qty: int
    price: float
    pairs: list[str]


class Plan(Record, frozen=True):
    date: date | None  # None while the next session has no decisions
    orders_at: datetime | None
    orders: list[PlannedOrder]  # unsettled lots have some even then
    decisions: list[Step]
    notes: list[str]


def plan(store: Store) -> Plan:
    if store.journal.is_new():
        return Plan(None, None, [], [], [NOT_STARTED])
    ahead = latest_morning(store)
    orders = sendable(ahead.orders, store.holdings()) if ahead.orders else []
    return Plan(
        date=ahead.day if ahead.is_ahead else None,
        orders_at=ahead.orders_at,
        orders=[
            PlannedOrder(
                o.symbol, "buy" if o.shares > 0 else "sell", abs(o.shares), o.price, o.pairs
            )
            for o in orders
        ],
        decisions=[describe(decision) for decision in ahead.decisions if ahead.is_ahead],
        notes=_notes(store, ahead),
    )


def _notes(store: Store, ahead: Morning) -> list[str]:
    notes = []
    if not ahead.is_ahead:
        notes.append("the next session is decided after the close")
    elif ahead.orders_at is None:
        notes.append("entries have not been sized yet, so only exits have orders here")
    if store.journal.state().intruder:
        notes.append("nothing is sent until `pairsbot reconcile --adopt`")
    if blocked := [block.symbol for block in store.book.blocks().values() if block.stops_exits]:
        notes.append(f"no order is sent in {', '.join(blocked)} while `status` shows it blocked")
    return notes
