"""Two things at once: slow calls, outages, lost days, new settings and corporate actions."""

from dataclasses import replace
from datetime import time, timedelta

import numpy as np
import pytest

from bot.core.broker import CorporateAction
from bot.core.config import changed
from bot.core.errors import DuplicateOrder, Unavailable
from bot.core.money import dollars
from bot.core.session import moment
from bot.core.trade import Stage
from bot.engine.engine import Engine
from bot.strategy.strategy import Strategy
from tests.execution.test_corporate_actions import COSTS, EX, first_trade, held_through, level
from tests.execution.test_reconcile import copy_of, stages
from tests.support.contexts import (
    ask,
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
from tests.support.fake_alpaca.stories import day_of, story
from tests.support.invariants import check_all

NOON = time(12)


def down(context, seconds=0):
    def call(*_):
        context.clock.sleep(seconds)
        raise Unavailable("timed out")

    return call


def slow(context, method, seconds):
    return lambda *arguments: context.clock.sleep(seconds) or method(*arguments)


def test_a_prepare_that_takes_minutes_to_fail_does_not_hold_up_an_exit():
    context = run_to(scripted_context([3, 3, 3]), 1)
    context.market.history = down(context, seconds=90)
    ask(context, "flatten")
    engine = Engine(context)
    while context.clock.now() < moment(trading_day(context, 2), time(9, 45)):
        context.clock.skip_to((due := engine.next()).at)
        engine.run(due)
    assert context.broker.positions() == {}


def test_a_close_that_keeps_failing_does_not_hold_up_the_next_day_s_exit():
    context = run_to(scripted_context([3, 3, 3]), 1, time(16, 10))
    closes, context.market.closes = context.market.closes, down(context)
    context.clock.skip_to(moment(trading_day(context, 2), time(9, 20)))
    ask(context, "flatten")
    assert run_to(context, 2, time(9, 40)).broker.positions() == {}
    context.market.closes = closes
    check_all(run_to(context, 2).store, context.broker)


def test_a_broker_so_slow_that_reconciling_takes_a_whole_turn_still_gets_the_exit():
    context = run_to(scripted_context([3, -0.1, 0]), 1)
    context.broker.orders = slow(context, context.broker.orders, 36)
    context.broker.positions = slow(context, context.broker.positions, 18)
    assert stages(run_to(context, 2, time(9, 45))) == [Stage.CLOSED]


def test_an_exit_goes_soon_after_the_owner_s_order_is_out_of_its_way():
    context = run_to(scripted_context([3, -0.1, 0]), 2, time(9, 31))
    resting = trade_by_hand(context.broker, "BBB", 10, limit=1.0)
    assert list(run_to(context, 2, time(10)).broker.positions()) == ["BBB"]
    context.broker.cancel(resting)
    assert run_to(context, 2, time(10, 10)).broker.positions() == {}


def test_a_position_that_lags_behind_our_exit_is_not_taken_for_the_owner_s():
    context = run_to(scripted_context([3, -0.1, 0]), 1)
    answers = iter([context.broker.positions(), {}])
    run_to(context, 2, time(9, 35))
    context.broker.positions = lambda: next(answers)
    assert ask(context, "reconcile").answer == "the book matches the broker"


def test_a_lagging_position_is_not_added_to_the_owner_s_known_shares():
    context = run_to(scripted_context([3, -0.1, 0]), 2, time(9, 35))
    trade_by_hand(context.broker, "BBB", 10)
    ask(context, "reconcile")
    answers = iter([{"BBB": 135}, {"BBB": 10}])
    context.broker.positions = lambda: next(answers)
    assert "has 10 shares" in ask(context, "reconcile").answer


def test_an_entry_does_not_begin_while_one_leg_waits_behind_a_stuck_order():
    closes = {"AAA": stretched([3, -0.1, 0, 0]), "BBB": flat(4), "CCC": stretched([0, 0, 3, 3])}
    context = run_to(pairs_context(prices_of(closes), ["AAA/BBB", "BBB/CCC"]), 1)
    look_up, submit = context.broker.look_up, context.broker.submit
    context.broker.look_up = lambda name: (down(context) if "BBB" in name else look_up)(name)
    heard = set()

    def exists_unseen(ticket):
        if ticket.symbol != "BBB":
            return submit(ticket)
        error = DuplicateOrder if ticket.id in heard else Unavailable
        heard.add(ticket.id)
        raise error

    context.broker.submit = exists_unseen
    run_to(context, 3, NOON)
    assert len(context.store.book.trades()) == 2
    assert not [order for order in context.store.orders.between() if order.symbol == "CCC"]


def test_a_tend_that_failed_last_thing_in_the_day_is_not_overdue_for_ever():
    context = run_to(scripted_context([3, 3]), 1, time(15, 57))
    ask(context, "flatten")
    engine, orders = Engine(context), context.broker.orders
    context.broker.orders = down(context)
    engine.run(engine.next())
    context.broker.orders = orders
    context.clock.sleep(600)
    engine.run_until()
    assert engine.failing_since == {}


def test_pairs_chosen_under_other_settings_do_not_open_after_a_restart_before_the_open():
    context = run_to(scripted_context([3, 3, 3]), 1, time(9))
    settings = changed(context.settings, {"spread.kind": "difference"})
    context = replace(context, settings=settings, strategy=Strategy(settings))
    assert reasons(run_to(context, 1), 1) == [("skip", "settings_changed")]
    assert stages(run_to(context, 2)) == [Stage.OPEN]


def test_a_closure_announced_overnight_is_followed():
    context = run_to(scripted_context([3, 3, 3]), 0)
    engine, closed, next_session = (
        Engine(context),
        trading_day(context, 1),
        context.broker.next_session,
    )
    assert engine.next().session.day == closed
    context.broker.next_session = lambda after: next_session(max(after, closed))
    context.clock.skip_to(moment(closed, time(8)))
    assert engine.next().session.day == trading_day(context, 2)


def test_flatten_does_not_promise_orders_while_sending_is_halted():
    context = run_to(scripted_context([3, 3]), 1, NOON)
    context.store.journal.update(intruder=True)
    assert "--adopt" in ask(context, "flatten").answer


@pytest.mark.parametrize("applies", [True, False], ids=["applied", "ignored"])
def test_a_split_booked_before_the_missed_days_are_closed_makes_no_false_peak(tmp_path, applies):
    prices, split = held_through(-3, "split", 1 / 10, ratio=10)
    with story(tmp_path, prices, [split], applies=applies, delay=timedelta(0)) as told:
        told.run_to(1)
        told.fake.clock.skip_to(moment(told.days[EX + 1], time(7)))
        assert ask(told.context, "reconcile").ok
        told.run_to(EX + 1)
    assert not told.events("halt")
    assert max(abs(dollars(day.pnl)) for day in told.store.journal.days()) < 12


@pytest.mark.parametrize("applies", [True, False], ids=["applied", "ignored"])
def test_a_split_is_not_booked_again_under_a_new_name(tmp_path, applies):
    path = stretched([-3] * 10)
    prices = prices_of({"AAA": path, "BBB": flat(10), "NEW": path})
    day = day_of(prices, EX)
    for frame in (prices.close, prices.open):
        frame.loc[str(day) :, "AAA"] = np.nan
        frame.loc[str(day) :, "NEW"] *= 2
    actions = [
        CorporateAction("AAA", "split", day, 1 / 2),
        CorporateAction("NEW", "split", day, 1 / 2),  # the new name has the old one's history
        CorporateAction("AAA", "rename", day, new_symbol="NEW"),
    ]
    with story(tmp_path, prices, actions, delay=timedelta(0)) as told:
        broker, apply = told.fake.broker, told.fake.broker.apply
        broker.apply = lambda action: (applies or action.kind == "rename") and apply(action)
        told.run_to(EX + 2)
    assert (first_trade(told).stage, broker.positions()) == (Stage.CLOSED, {})
    assert dollars(first_trade(told).pnl) == COSTS


def test_trades_taken_in_after_a_restore_are_not_marked_on_the_days_before_them():
    closes = {"AAA": stretched([0, -9, 0, 3, -0.1, 0, 3, 3, 3]), "BBB": flat(9)}
    context = run_to(pairs_context(prices_of(closes), ["AAA/BBB"]), 0)
    backup = copy_of(context.store)
    assert len(run_to(context, 7).store.book.trades()) == 2
    context = replace(context, store=backup)
    ask(context, "adopt")
    run_to(context, 8)
    assert len({day.pnl for day in context.store.journal.days()[1:7]}) == 1  # no swing, no borrow
    assert all(trade.entered <= trade.exited for trade in context.store.book.trades())
    check_all(context.store, context.broker)


def test_quotes_that_come_too_near_the_close_send_no_order():
    context = run_to(scripted_context([3, 3]), 1, time(15, 57))
    context.market.quotes = slow(context, context.market.quotes, 90)
    ask(context, "flatten")
    assert len(run_to(context, 1).store.orders.between()) == 2


def test_an_order_lost_shortly_before_the_close_is_sent_again():
    context = run_to(scripted_context([3, 3]), 1, time(15, 57))
    submit, tried = context.broker.submit, set()
    context.broker.submit = lambda t: submit(t) if t in tried else down(context)(tried.add(t))
    ask(context, "flatten")
    assert stages(run_to(context, 1)) == [Stage.CLOSED]


def test_a_dividend_booked_before_the_missed_days_are_closed_makes_no_false_peak(tmp_path):
    prices, dividend = held_through(-3, "dividend", 1 - 2 / level(-3), cash=2.0)
    with story(tmp_path, prices, [dividend]) as told:
        told.run_to(1)
        told.fake.clock.skip_to(moment(told.days[EX + 1], time(7)))
        assert ask(told.context, "reconcile").ok
        told.run_to(EX + 1)
    assert max(abs(dollars(day.pnl)) for day in told.store.journal.days()) < 12
