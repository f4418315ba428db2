"""What must hold of orders, lots and cash, checked against the simulated broker's own records."""

from collections import Counter
from datetime import timedelta

import pytest

from bot.core.money import DOLLAR, money
from bot.core.order import ORDER_TAG
from bot.core.session import exchange_date
from bot.core.trade import Stage

CENT = DOLLAR // 100


def is_ours(report):
    """The bot's own order, or the one that took its place when the owner edited it."""
    return report.id.startswith((ORDER_TAG, "edited-"))


def check_orders(store, broker):
    """Every order of ours at the broker was saved first, and no fill is missing or made up."""
    ours = {order.id: order for order in store.orders.between()}
    working = Counter()
    for report in broker.records.reports.values():
        if report.id.startswith(ORDER_TAG) or report.id in ours:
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
        elif trade.stage in ("closed", "abandoned"):
            assert y.shares == x.shares == 0


def check_account(store, broker, funded=None):
    """After a close: the lots are the positions, and the P&L is the account's, to the cent.

    `funded` is all that was paid into the account, if that is not the book's capital.
    """
    if store.orders.live():
        return
    outside, outside_pnl = Counter(), 0
    positions = Counter(broker.positions())
    for report in broker.records.reports.values():
        if not is_ours(report) and report.filled:
            outside[report.symbol] += report.filled
            outside_pnl += money(report.filled * (broker.mark(report.symbol) - report.price))
    positions.subtract(outside)
    assert positions == store.book.held()
    trades = store.book.trades()
    pnl = sum(trade.pnl for trade in trades)
    assert store.book.totals().pnl == pnl == store.journal.last_day().pnl
    # Borrow is compared on its own: a paper account charges none.
    # Nor does it pay dividends.
    before_borrow = pnl + sum(trade.borrow - trade.dividends for trade in trades)
    gain = broker.account().equity - (funded or store.journal.state().capital)
    gain += broker.records.balances.borrow_paid
    assert before_borrow + outside_pnl == pytest.approx(gain, abs=CENT / 2)


def true_pnl(broker, day):
    """What the bot's orders had made by that close, from the broker's fills and the true prices."""
    prices = broker.market.prices
    closes = prices.last_close[prices.row(day)]
    return sum(
        money(report.filled * (closes[prices.columns[report.symbol]] - report.price))
        for report in broker.records.reports.values()
        if is_ours(report) and report.filled and exchange_date(report.submitted) <= day
    )


def check_days(store, broker, within=CENT):
    """Every day's record is what its true closes give, however late they came."""
    for day in store.journal.days():
        traded = day.pnl + day.borrow - day.dividends
        assert traded == pytest.approx(true_pnl(broker, day.day), abs=within), day
        assert day.benchmark_return is not None, day


def check_no_lone_leg(store, now):
    """Five minutes after its first order, a trade is open or is being unwound."""
    started = {}
    for order in reversed(store.orders.between(now.date(), now.date())):
        for trade_id, _ in order.allocations:
            started[trade_id] = min(order.created, started.get(trade_id, order.created))
    for trade in store.book.active().values():
        if trade.is_held and now - started.get(trade.id, now) > timedelta(minutes=5):
            assert not any(lot.is_adding for lot in trade.lots), trade


def check_no_fill_is_made_up(store, broker):
    """The book may be behind the broker, and never ahead of it."""
    for order in store.orders.between(exchange_date(broker.market.clock.now()) - timedelta(3)):
        report = broker.records.reports.get(order.id)
        if order.filled and order.status != "booked":
            assert 0 < order.filled / report.filled <= 1, order


def is_trouble_told(store):
    """Something has been an alert, and is still shown."""
    return any(trouble.is_told for trouble in store.journal.troubles().values())


def check_exits(store, broker, session):
    """After a close: no trade has outlived its time limit, and an exit that is left is told."""
    prices, journal = broker.market.prices, store.journal
    if journal.runs(session.day)["execute"].outcome == "missed":
        return
    excuses = {d.trade_id: d.reason for d in store.plans.decisions(session.day)}
    for trade in store.book.active().values():
        age = prices.row(session.day) - prices.row(trade.entered)
        if trade.is_held and trade.max_days is not None and age >= trade.max_days:
            # Its own prices may be missing or in doubt.
            assert excuses[trade.id] in ("suspect_price", "stale_price"), trade
        is_late = any(journal.warnings(session.day, "late_fill", s) for s in trade.pair.key)
        if not (trade.is_held or trade.is_at_target or is_late):
            assert any(t.stops_exits and t.is_told for t in journal.troubles().values()), trade


def check_account_unless_told(store, broker, funded):
    """After a close, the book is the account's, unless the bot knows what it is waiting for."""
    state, failing = store.journal.state(), {kind for kind, _ in store.journal.troubles()}
    if not (state.unmarked or store.orders.unpriced() or failing & {"reconcile", "closes"}):
        check_account(store, broker, funded)


def check_all(store, broker):
    check_orders(store, broker)
    check_lots(store)
    check_account(store, broker)
