"""The account's owner, other daemons, and the operator's remedies."""

from dataclasses import replace
from datetime import time, timedelta

import pytest

from bot.core.broker import Asset, Block
from bot.core.errors import Unavailable
from bot.core.money import dollars
from bot.core.order import ORDER_TAG, Intent, Status, Ticket
from bot.core.trade import Stage
from bot.store.store import memory_store
from tests.execution.test_execution import sharing_context
from tests.support.contexts import (
    ask,
    events,
    flat,
    pairs_context,
    prices_of,
    reasons,
    run_to,
    scripted_context,
    stretched,
    trade_by_hand,
    trading_day,
)
from tests.support.invariants import check_all

NOON = time(12)


def stages(context):
    return [trade.stage for trade in context.store.book.trades()]


def copy_of(store):
    copy = memory_store()
    store.db.connection.backup(copy.db.connection)
    return copy


@pytest.mark.parametrize("limit", [None, 1.0])
def test_a_holding_or_an_order_of_the_owner_is_left_alone(limit):
    context = run_to(scripted_context([3, 3]), 1, time(9, 31))
    order = trade_by_hand(context.broker, "BBB", 10, limit)
    run_to(context, 1, NOON)
    assert reasons(context, 1) == [("skip", "symbol_blocked")]
    assert list(context.broker.records.reports.values()) == [order]
    assert not events(context, "mismatch")
    check_all(run_to(context, 1).store, context.broker)


def test_a_leg_sold_by_hand_stops_that_symbol_only_and_alerts_once():
    context = run_to(scripted_context([3, -0.1, 0, 0]), 1, NOON)
    trade_by_hand(context.broker, "BBB", -125)
    run_to(context, 3)
    assert [event.day for event in events(context, "mismatch")] == [trading_day(context, 1)]
    assert context.broker.positions() == {}
    assert len(context.store.orders.between()) == 3
    assert stages(context) == [Stage.CLOSING]


def test_a_mismatch_clears_itself():
    context = run_to(scripted_context([3, 3, 3]), 1, NOON)
    trade_by_hand(context.broker, "BBB", -5)
    assert run_to(context, 2, NOON).store.book.blocks()["BBB"].kind == "mismatch"
    trade_by_hand(context.broker, "BBB", 5)
    assert run_to(context, 2).store.book.blocks() == {} == copy_of(context.store).book.blocks()


def test_positions_that_lag_are_read_again_before_they_are_believed(monkeypatch):
    context = run_to(scripted_context([3, 3]), 1, NOON)
    true, caught_up = context.broker.positions(), context.clock.now() + timedelta(seconds=10)
    monkeypatch.setattr(
        context.broker, "positions", lambda: true if context.clock.now() > caught_up else {}
    )
    assert ask(context, "reconcile").answer == "the book matches the broker"
    assert not events(context, "mismatch")


@pytest.mark.parametrize(
    ("by_hand", "left"), [([-125], {}), ([-25], {}), ([30], {"BBB": 30}), ([-125, -5], {"BBB": -5})]
)
def test_accept_books_the_broker_s_position_and_closes_the_rest(by_hand, left):
    context = run_to(scripted_context([3, 3]), 1, NOON)
    for shares in by_hand:
        trade_by_hand(context.broker, "BBB", shares)
    assert "--accept BBB" in ask(context, "reconcile").answer
    assert ask(context, "accept", "bbb").ok
    assert {symbol: block.outside for symbol, block in context.store.book.blocks().items()} == left
    (trade,) = run_to(context, 1).store.book.trades()
    assert (trade.stage, trade.exit_reason) == (Stage.CLOSED, "accepted")
    assert context.broker.positions() == left
    assert -6 < dollars(trade.pnl) < 0


def test_accept_writes_off_a_holding_that_cannot_be_sold_and_no_other():
    context = run_to(scripted_context([3, 3]), 1, NOON)
    assert not ask(context, "accept", "BBB").ok
    assert not ask(context, "accept", "ZZZ").ok
    context.broker.assets["BBB"] = Asset(tradable=False)
    assert ask(context, "accept", "BBB").ok
    assert stages(run_to(context, 1)) == [Stage.CLOSED]
    assert context.store.book.blocks()["BBB"].kind == "outside_shares"


def test_an_unknown_order_under_our_prefix_halts_all_sending_until_it_is_adopted():
    context = run_to(scripted_context([3, -0.1, 0, 0]), 1, NOON)
    foreign_order(context, 10, 21.0)
    run_to(context, 2)
    assert len(context.broker.records.reports) == 3
    assert len(events(context, "intruder")) == 1
    assert not ask(context, "resume").ok
    prefix = context.store.journal.state().prefix
    assert ask(context, "adopt").ok
    state = run_to(context, 3).store.journal.state()
    assert (state.paused, state.intruder) == (True, False)
    assert state.prefix != prefix
    assert context.broker.positions() == {}
    check_all(context.store, context.broker)


def test_a_daemon_on_a_copy_of_the_database_sends_nothing_twice():
    context = run_to(scripted_context([3, 3]), 0)
    copy = copy_of(context.store)
    run_to(context, 1, time(9, 36))
    context = replace(context, store=copy)
    run_to(context, 1)
    assert reasons(context, 1) == [("skip", "intruder")]
    assert len(context.broker.records.reports) == 2


def test_a_copy_that_gets_to_the_broker_first_is_found_out_by_its_id(monkeypatch):
    context = run_to(scripted_context([3, 3]), 0)
    submit = context.broker.submit
    monkeypatch.setattr(context.broker, "submit", lambda ticket: submit(ticket) and submit(ticket))
    run_to(context, 1)
    assert [order.status for order in context.store.orders.between()] == [Status.TAKEN]
    assert context.store.journal.state().intruder
    assert len(context.broker.records.reports) == 1
    assert "took in 1 order; the book matches" in ask(context, "adopt").answer


def test_an_old_database_takes_in_what_happened_since_and_loses_no_cent():
    closes = {
        "AAA": stretched([3, 3, -0.1, 0, 0, 0]),
        "BBB": flat(6),
        "CCC": stretched([0, 0, 3, 3, 3, 3]),
        "DDD": flat(6),
    }
    context = run_to(pairs_context(prices_of(closes), ["AAA/BBB", "CCC/DDD"]), 1)
    backup = copy_of(context.store)
    run_to(context, 4)
    context = replace(context, store=backup)
    assert "took in 4 orders; the book matches" in ask(context, "adopt").answer
    run_to(context, 5)
    assert {(t.exit_reason, bool(t.exited)) for t in context.store.book.trades()} == {
        ("adopted", True)
    }
    assert context.broker.positions() == {}
    check_all(context.store, context.broker)


def foreign_order(context, shares, limit):
    intent = Intent.of(shares, context.broker.positions().get("BBB", 0))
    order_id = f"{ORDER_TAG}{context.store.journal.state().prefix}-unknown"
    return context.broker.submit(Ticket(order_id, "BBB", shares, limit, intent))


def test_an_order_from_before_this_database_is_no_intruder():
    context = run_to(scripted_context([0, 0]), 1, NOON)
    foreign_order(context, 10, 1.0)
    context.store.journal.update(created=context.clock.now() + timedelta(seconds=1))
    assert ask(context, "reconcile").ok and not events(context, "intruder")


def test_an_order_that_is_listed_late_is_still_found():
    context = run_to(scripted_context([0, 0]), 1, NOON)
    foreign_order(context, 10, 21.0)
    context.store.journal.update(orders_checked=context.clock.now() + timedelta(seconds=1))
    assert ask(context, "reconcile").ok and events(context, "intruder")


def test_an_unknown_order_can_still_be_adopted_days_later():
    context = run_to(scripted_context([0] * 4), 0, NOON)
    foreign_order(context, 10, 21.0)
    assert "took in 1 order" in ask(run_to(context, 3), "adopt").answer


def test_adopt_cancels_an_unknown_order_that_is_still_working():
    context = run_to(scripted_context([0, 0]), 1, NOON)
    order = foreign_order(context, 10, 1.0)
    assert ask(context, "adopt").ok
    assert context.broker.look_up(order.id).status == "canceled"


def test_a_shortfall_is_shared_out_once_among_the_trades_that_hold_the_symbol():
    context = run_to(sharing_context([3, 3], [3, 3]), 1, NOON)
    trade_by_hand(context.broker, "MMM", -150)
    assert ask(context, "accept", "MMM").ok
    assert [trade.lot("MMM").shares for trade in context.store.book.trades()] == [0, 100]


def test_a_surplus_is_not_booked_against_a_lot_that_another_offsets():
    context = run_to(sharing_context([3, 3], [-3, -3]), 1, NOON)
    trade_by_hand(context.broker, "MMM", 10)
    assert ask(context, "accept", "MMM").ok
    assert run_to(context, 1).broker.positions() == {"MMM": 10}


def test_an_order_of_the_owner_does_not_hide_a_mismatch():
    context = run_to(scripted_context([3, 3]), 1, NOON)
    trade_by_hand(context.broker, "BBB", -5)
    trade_by_hand(context.broker, "BBB", 10, limit=1.0)
    assert "--accept BBB" in ask(context, "reconcile").answer


def test_a_fraction_of_a_share_is_no_mismatch():
    context = run_to(scripted_context([3, 3]), 1, NOON)
    context.broker.records.balances.positions["BBB"] += 0.5
    ask(context, "reconcile")
    assert context.store.book.blocks()["BBB"] == Block.of_outside_shares("BBB", 0.5)


def test_shares_known_to_be_the_owner_s_outlast_a_mismatch_and_count_in_an_order_s_intent():
    context = run_to(scripted_context([3, -0.1, 0]), 1, NOON)
    positions = context.broker.records.balances.positions
    context.store.book.set_blocks({"AAA": Block.of_outside_shares("AAA", 100)})
    for position, kind in [(60, "mismatch"), (100 - 47, "outside_shares")]:
        positions["AAA"] = position
        ask(context, "reconcile")
        assert context.store.book.blocks()["AAA"].kind == kind
    assert run_to(context, 2).broker.positions() == {"AAA": 100}


def exit_in_flight():
    """The exit's orders have filled, and the bot cannot learn that yet."""
    context = run_to(scripted_context([3, -0.1, 0]), 1)
    context.broker.faults.timeout_after = 1

    def unanswered(_):
        raise Unavailable("timed out")

    context.broker.look_up, context.broker.orders = unanswered, lambda since: []
    return run_to(context, 2, time(9, 35))


def test_a_symbol_with_an_order_in_flight_is_neither_blocked_nor_freed():
    context, known = exit_in_flight(), {"BBB": Block.of_outside_shares("BBB", 10)}
    context.store.book.set_blocks(dict(known))
    ask(context, "reconcile")
    assert context.store.book.blocks() == known


def test_accept_waits_for_an_order_in_flight():
    context = exit_in_flight()
    context.broker.assets["BBB"] = Asset(tradable=False)
    assert "still unresolved" in ask(context, "accept", "BBB").answer


def test_the_close_books_an_order_that_ended_while_the_bot_was_down():
    context = exit_in_flight()
    del context.broker.look_up, context.broker.orders
    context.clock.sleep(8 * 3600)
    assert stages(run_to(context, 2)) == [Stage.CLOSED]
    check_all(context.store, context.broker)


def test_a_pause_stops_entries_but_not_exits():
    context = run_to(scripted_context([3, -0.1, 3, 3, 3]), 1)
    ask(context, "pause")
    run_to(context, 3)
    assert (stages(context), reasons(context, 3)) == ([Stage.CLOSED], [("skip", "paused")])
    ask(context, "resume")
    assert stages(run_to(context, 4)) == [Stage.CLOSED, Stage.OPEN]
    assert [event.subject for event in events(context, "operator")] == ["pause", "resume"]


@pytest.mark.parametrize(("pair", "afterwards"), [(None, "paused"), ("bbb/aaa", "resting")])
def test_flatten_closes_within_the_minute_and_keeps_the_pair_out(pair, afterwards):
    context = run_to(scripted_context([3, 3, 3]), 1, NOON)
    assert ask(context, "flatten", pair).ok
    assert run_to(context, 1, time(12, 1)).broker.positions() == {}
    assert reasons(run_to(context, 2), 2) == [("skip", afterwards)]


@pytest.mark.parametrize("pair", ["AAA/CCC", "AAA"])
def test_flatten_of_a_pair_that_is_not_held_changes_nothing(pair):
    context = run_to(scripted_context([3, 3]), 1, NOON)
    before = context.store.journal.state()
    assert not ask(context, "flatten", pair).ok
    assert (stages(context), context.store.journal.state()) == ([Stage.OPEN], before)


def test_a_request_that_hits_a_bug_is_answered_and_holds_up_no_job(monkeypatch):
    context = scripted_context([3, 3])
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(context.broker, "orders", None)
        ask(context, "reconcile")
    assert "TypeError" in context.store.journal.request(1).answer
    assert stages(run_to(context, 1)) == [Stage.OPEN]
