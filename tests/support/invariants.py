"""What must hold of orders, lots and cash, checked against the simulated broker's own records."""

from collections import Counter
from datetime import timedelta

import pytest

from bot.core.money import DOLLAR, money
from bot.core.order import ORDER_TAG
from bot.core.trade import Stage

CENT = DOLLAR // 100


def check_orders(store, broker):
    """Every order of ours at the broker was saved first, and no fill is missing or made up."""
    ours = {order.id: order for order in store.orders.between()}
    working = Counter()
    for report in broker.records.reports.values():
        if report.id.startswith(ORDER_TAG):
            order = ours.pop(report.id)
            assert (order.symbol, order.shares) == (report.symbol, report.shares)
            assert order.is_live or (report.is_done and order.filled == report.filled), order
            working[report.symbol] += not report.is_done
    assert max(working.values(), default=0) <= 1, "two live orders in one symbol"
    assert not [order for order in ours.values() if order.filled and order.status != "booked"]


def check_lots(store):
    for trade in store.book.trades():
        for lot in trade.lots:
            fills = [fill for fill in store.book.fills(trade.id) if fill.symbol == lot.symbol]
            assert lot.shares == sum(fill.shares for fill in fills)
            assert lot.cash == sum(fill.cash for fill in fills)
        y, x = trade.lots
        assert y.shares * trade.side >= 0 >= x.shares * trade.side, "a lot crossed zero"
        if trade.stage is Stage.OPEN:
            assert (y.shares, x.shares) == (y.target, x.target)
            values = sorted([abs(y.shares) * y.quote, abs(x.shares) * x.quote])
            assert 0 < values[1] <= values[0] * 1.02 + 1e-9, trade
        elif trade.is_finished:
            assert y.shares == x.shares == 0


def check_account(store, broker):
    """After a close: the lots are the positions, and the P&L is the account's, to the cent."""
    if store.orders.live():
        return
    outside, outside_pnl = Counter(), 0
    positions = Counter(broker.positions())
    for report in broker.records.reports.values():
        if not report.id.startswith(ORDER_TAG) and report.filled:
            outside[report.symbol] += report.filled
            outside_pnl += money(report.filled * (broker.mark(report.symbol) - report.price))
    positions.subtract(outside)
    assert positions == store.book.held()
    trades = store.book.trades()
    pnl = sum(trade.pnl for trade in trades)
    assert store.book.totals().pnl == pnl == store.journal.last_day().pnl
    # Borrow is compared on its own: a paper account charges none.
    before_borrow = pnl + sum(trade.borrow for trade in trades)
    gain = broker.account().equity - store.journal.state().capital
    gain += broker.records.balances.borrow_paid
    assert before_borrow + outside_pnl == pytest.approx(gain, abs=CENT / 2)


def check_no_lone_leg(store, now):
    """Five minutes after its first order, a trade is open or is being unwound."""
    started = {}
    for order in reversed(store.orders.between(now.date(), now.date())):
        for trade_id, _ in order.allocations:
            started[trade_id] = min(order.created, started.get(trade_id, order.created))
    for trade in store.book.active().values():
        if trade.is_held and now - started.get(trade.id, now) > timedelta(minutes=5):
            assert not any(lot.is_adding for lot in trade.lots), trade


def check_all(store, broker):
    check_orders(store, broker)
    check_lots(store)
    check_account(store, broker)
