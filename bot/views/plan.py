"""`pairsbot plan`: the next orders and the decisions behind them. It sends nothing."""

from typing import Any

from bot.portfolio.targets import sendable
from bot.store.store import Store
from bot.views.evidence import describe
from bot.views.outlook import NOT_STARTED, Outlook, outlook


def plan(store: Store) -> dict[str, Any]:
    """`date` is None while the next session has no decisions; unsettled lots still have orders."""
    ahead = outlook(store)
    return {
        "date": ahead.day if ahead.is_ahead else None,
        "orders_at": ahead.orders_at,
        "orders": [
            {
                "symbol": order.symbol,
                "side": "buy" if order.shares > 0 else "sell",
                "qty": abs(order.shares),
                "price": order.price,
                "pairs": order.pairs,
            }
            for order in sendable(ahead.orders, store.holdings())
        ],
        "decisions": [describe(decision) for decision in ahead.decisions if ahead.is_ahead],
        "notes": _notes(store, ahead),
    }


def _notes(store: Store, ahead: Outlook) -> list[str]:
    if store.journal.is_new():
        return [NOT_STARTED]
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
