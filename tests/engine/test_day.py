"""The day's jobs, on one scripted pair."""

from dataclasses import replace
from datetime import time, timedelta

import pytest

from bot.core.broker import CorporateAction
from bot.core.errors import InputError, Unavailable
from bot.core.money import dollars
from bot.core.records import Job
from bot.core.session import NEW_YORK, Session, moment
from bot.core.trade import Stage
from bot.engine.engine import Engine
from bot.engine.execute import preview
from bot.engine.startup import start
from bot.portfolio.targets import choose_targets, net_orders
from tests.support.contexts import (
    WARM_UP,
    ask,
    events,
    flat,
    pairs_context,
    prices_of,
    reasons,
    run_to,
    scripted_context,
    stretched,
    trading_day,
)
from tests.support.invariants import check_all


def only_trade(context):
    (trade,) = context.store.book.trades()
    return trade


def down_until(context, number, hour):
    context.clock.skip_to(moment(trading_day(context, number), hour))


def restart(context, z_scores, settings):
    """The same database and broker under other settings."""
    other = scripted_context(z_scores, settings)
    context = replace(context, settings=other.settings, strategy=other.strategy)
    start(context, "replay", {})
    return context


def test_a_rich_leg_is_sold_the_morning_after_and_bought_back_at_the_mean():
    context = run_to(scripted_context([3, 3, -0.1, 0]), 3)
    trade = only_trade(context)
    assert (trade.entered, trade.exited) == (trading_day(context, 1), trading_day(context, 3))
    assert (trade.stage, trade.exit_reason, trade.side) == (Stage.CLOSED, "converged", -1)
    rich, back = stretched([3, -0.1])[-2:]
    sold, bought = [fill.shares for fill in context.store.book.fills(trade.id)][:2]
    assert (sold, bought) == (-47, 125)
    costs = 0.0005 * (47 * (rich + back) + 2 * 125 * 20)
    borrow = 47 * (rich + back) * 0.003 / 252
    assert dollars(trade.cost) == pytest.approx(costs, abs=1e-3)
    assert dollars(trade.borrow) == pytest.approx(borrow, abs=1e-5)
    assert dollars(trade.pnl) == pytest.approx(47 * (rich - back) - costs - borrow, abs=1e-3)
    check_all(context.store, context.broker)


def test_a_day_s_record_has_each_side_s_value_and_agrees_with_the_account():
    day = run_to(scripted_context([3, 3]), 1).store.journal.last_day()
    assert dollars(day.long_value) == 125 * 20
    assert dollars(day.short_value) == pytest.approx(47 * stretched([3])[-1])
    assert day.account_equity + day.unbooked == pytest.approx(day.equity, abs=2)


def test_jobs_run_at_their_new_york_times_and_follow_a_half_day():
    context, seen = scripted_context([3, 3]), []
    context.market.prices.sessions[WARM_UP + 1] = Session.on(
        trading_day(context, 1), closes=time(13)
    )
    Engine(context).run_until(after_each=seen.append)
    assert [(due.job, f"{due.at.astimezone(NEW_YORK):%H:%M}") for due in seen] == [
        *[("prepare", "08:30"), ("execute", "09:35"), ("close", "16:20")],
        *[("prepare", "08:30"), ("execute", "09:35"), ("tend", "09:35"), ("close", "13:20")],
    ]


@pytest.mark.parametrize(
    ("z_scores", "settings", "reason"),
    [
        ([3, 5, 5, 3, 3], {}, "retest_stop"),
        ([3, 3.9, 3.9, 3, 3], {"stops.max_loss": 0.015}, "loss_stop"),
        ([3, 3, 3, 3, 3], {"signal.max_days": 1}, "time_limit"),
    ],
)
def test_a_stopped_or_timed_out_pair_rests_until_the_next_reset(z_scores, settings, reason):
    context = run_to(scripted_context(z_scores, settings), 4)
    trade = only_trade(context)
    assert (trade.exit_reason, trade.exited) == (reason, trading_day(context, 2))
    assert reasons(context, 4) == [("skip", "resting")]
    assert len(events(context, "stop")) == (reason != "time_limit")


def test_a_reset_ends_the_rest():
    settings = {"signal.max_days": 1, "selection.reset_days": 4}
    context = run_to(scripted_context([3.5] * 5, settings), 4)
    assert [reasons(context, day)[0][1] for day in (2, 3, 4)] == ["time_limit", "resting", "signal"]
    assert [reset.day for reset in context.store.plans.resets()] == [
        trading_day(context, n) for n in (0, 4)
    ]


def test_a_late_start_exits_but_does_not_enter():
    late = run_to(scripted_context([3, 3]), 0)
    down_until(late, 1, time(11, 30))
    assert reasons(run_to(late, 1), 1) == [("skip", "too_late")]
    assert not late.broker.records.reports

    leaving = run_to(scripted_context([3, -0.1, 0]), 1)
    down_until(leaving, 2, time(15, 30))
    assert only_trade(run_to(leaving, 2)).stage is Stage.CLOSED


def test_no_order_goes_out_so_late_that_it_could_be_queued_for_tomorrow():
    context = run_to(scripted_context([3, -0.1, -0.1, 0]), 1)
    down_until(context, 2, time(15, 59))
    assert only_trade(run_to(context, 2)).stage is Stage.CLOSING
    assert len(context.broker.records.reports) == 2
    assert only_trade(run_to(context, 3)).exited == trading_day(context, 3)


def test_missed_days_are_recorded_marked_and_never_traded():
    context = run_to(scripted_context([3, -0.1, 3, 3, 3, 3]), 2, time(9))
    assert context.store.plans.outlook().signals.held.outcome(0) == ("exit", "converged")
    down_until(context, 4, time(7))
    run_to(context, 4)
    assert reasons(context, 2) == [("hold", "missed_day")]
    assert reasons(context, 3) == []
    assert [event.subject for event in events(context, "missed")] == [
        str(trading_day(context, n)) for n in (2, 3)
    ]
    assert only_trade(context).stage is Stage.OPEN
    assert [day.account_equity is None for day in context.store.journal.days()] == [0, 0, 1, 1, 0]
    check_all(context.store, context.broker)


def test_a_missed_day_leaves_a_decision_to_wait_as_it_was():
    context = run_to(scripted_context([0, 0, 0]), 1, time(9))
    down_until(context, 2, time(7))
    assert reasons(run_to(context, 2), 1) == [("wait", "inside_band")]


def test_a_missed_reset_runs_at_the_next_prepare():
    context = run_to(scripted_context([0] * 6, {"selection.reset_days": 3}), 1)
    down_until(context, 5, time(7))
    run_to(context, 5)
    assert context.store.plans.last_reset().day == trading_day(context, 5)


def test_the_drawdown_halts_entries_not_exits_until_resume_starts_a_new_peak():
    z_scores = [2.5, 3.9, -0.1, 3, 3, 3]
    context = run_to(scripted_context(z_scores, {"risk.max_drawdown": 0.0005}), 4)
    assert [event.day for event in events(context, "halt")] == [trading_day(context, 1)]
    assert only_trade(context).stage is Stage.CLOSED
    assert reasons(context, 4) == [("skip", "halted")]
    context.store.journal.update(peak_pnl=10**9)
    assert ask(context, "resume").ok
    assert context.store.journal.state().peak_pnl == context.store.book.totals().pnl
    assert reasons(run_to(context, 5), 5) == [("enter", "signal")]


def test_the_drawdown_counts_from_the_peak():
    context = run_to(scripted_context([3.5, 0.5, 2.5, 2.5], {"risk.max_drawdown": 0.0009}), 2)
    _, peak, last = context.store.journal.days()
    assert last.pnl > 0
    assert last.drawdown == pytest.approx(1 - last.equity / peak.equity)
    assert context.store.journal.state().halted


@pytest.mark.parametrize("auto_resume", [True, False])
def test_a_reset_ends_a_halt_only_if_asked(auto_resume):
    settings = {"risk.max_drawdown": 0.0005, "risk.auto_resume": auto_resume}
    context = scripted_context([2.5, 3.9, 3.9, 3.9], {**settings, "selection.reset_days": 3})
    assert run_to(context, 2).store.journal.state().halted
    assert run_to(context, 3).store.journal.state().halted is not auto_resume


def test_a_one_day_spike_fires_no_stop_and_no_halt():
    settings = {"risk.max_drawdown": 0.005, "stops.retest_z": "off"}
    context = run_to(scripted_context([3, 30, 3, 3], settings), 3)
    assert reasons(context, 2) == [("hold", "suspect_price")]
    assert only_trade(context).stage is Stage.OPEN
    assert only_trade(context).suspect
    assert not events(context, "halt")


def test_a_one_day_spike_in_our_favour_sets_no_peak():
    context = run_to(scripted_context([3, -30, 3, 3], {"risk.max_drawdown": 0.005}), 3)
    assert context.store.journal.state().peak_pnl == 0
    assert not events(context, "halt")


def test_a_real_crash_delays_the_stop_and_the_halt_by_one_day_only():
    context = run_to(scripted_context([3, 30, 60, 90], {"risk.max_drawdown": 0.005}), 3)
    trade = only_trade(context)
    assert (trade.exit_reason, trade.exited) == ("loss_stop", trading_day(context, 3))
    assert [event.day for event in events(context, "halt")] == [trading_day(context, 2)]


def with_bad_open(z_scores, day, factor, days=1):
    prices = prices_of({"AAA": stretched(z_scores), "BBB": flat(len(z_scores))})
    prices.open.iloc[WARM_UP + day : WARM_UP + day + days, 0] *= factor
    return run_to(pairs_context(prices, ["AAA/BBB"]), len(z_scores) - 1)


def test_a_bad_opening_print_brings_no_profit():
    assert reasons(with_bad_open([3, 3], 1, 2.0), 1) == [("skip", "suspect_price")]
    context = with_bad_open([3, -0.1, -0.1, 0], 2, 0.5)
    assert reasons(context, 2) == [("hold", "suspect_price")]
    assert 0 < dollars(only_trade(context).pnl) < 200


def test_a_jump_in_our_favour_is_believed_on_its_second_morning():
    context = with_bad_open([3, -0.1, -0.1, 0], 2, 0.5, days=2)
    assert only_trade(context).exited == trading_day(context, 3)


def test_a_jump_against_us_at_the_open_does_not_hold_up_the_exit():
    trade = only_trade(with_bad_open([3, -0.1, 0], 2, 2.0))
    assert (trade.stage, trade.suspect) == (Stage.CLOSED, True)


def test_a_delisted_leg_is_paid_out_at_its_last_close_after_the_other_is_sold():
    closes = {"AAA": stretched([3] * 16), "BBB": flat(16)}
    prices = prices_of(closes)
    for frame in (prices.close, prices.open):
        frame.iloc[WARM_UP + 3 :, 0] = float("nan")
    context = run_to(pairs_context(prices, ["AAA/BBB"]), 15)
    trade = only_trade(context)
    assert reasons(context, 5) == [("hold", "stale_price")]
    assert (trade.exit_reason, trade.exited) == ("no_prices", trading_day(context, 13))
    sale, payout = context.store.book.fills(trade.id)[2:]
    assert (sale.symbol, sale.day) == ("BBB", trading_day(context, 8))
    assert dollars(payout.cash) == pytest.approx(-47 * closes["AAA"][-1], abs=1e-4)
    assert len(events(context, "exit_stuck")) == 1
    check_all(context.store, context.broker)


def test_a_smaller_capital_sizes_the_legs_and_the_equity():
    context = run_to(scripted_context([3, 3], {"account.capital": 40_000}), 1)
    assert dollars(only_trade(context).leg_value) == pytest.approx(1000, rel=0.02)
    assert dollars(context.store.journal.last_day().equity) == pytest.approx(40_000, abs=5)


@pytest.mark.parametrize("settings", [{}, {"account.capital": 40_000}])
def test_legs_are_sized_on_equity_with_its_gains_and_unpaid_dividends(settings):
    context = scripted_context([3, -0.1, 3, 3], settings)
    dividend = CorporateAction("BBB", "dividend", trading_day(context, 2), cash=0.5)
    context.market.prices.actions["BBB"], context.broker.apply = [dividend], lambda _: None
    before = run_to(context, 2).store.journal.last_day()
    (entry,) = run_to(context, 3).store.plans.decisions(trading_day(context, 3))
    assert dollars(before.dividends) == 0.5 * context.store.book.fills(1)[1].shares
    assert entry.leg_value == pytest.approx(0.025 * dollars(before.equity))


def test_changed_settings_are_named_force_a_reset_and_leave_open_trades_alone():
    z_scores = [3, 3, 3, 3]
    context = run_to(scripted_context(z_scores), 1)
    context = restart(context, z_scores, {"signal.max_days": 1, "selection.max_pairs": 7})
    run_to(context, 3)
    assert "signal.max_days: 40 -> 1" in events(context, "settings")[0].message
    assert context.store.plans.last_reset().day == trading_day(context, 2)
    assert only_trade(context).stage is Stage.OPEN


def test_the_database_is_bound_to_its_account_and_its_mode():
    context = scripted_context([0])
    with pytest.raises(InputError, match="a replay database"):
        start(context, "paper", {})
    context.store.journal.update(account_id="another")
    with pytest.raises(InputError, match="belongs to account another"):
        start(context, "replay", {})


def test_an_outage_is_retried_and_alerts_once_it_lasts(monkeypatch):
    context = run_to(scripted_context([3, 3]), 0)
    history, over = context.market.history, moment(trading_day(context, 1), time(9, 50))

    def flaky(*arguments):
        if context.clock.now() < over:
            raise Unavailable("no data")
        return history(*arguments)

    monkeypatch.setattr(context.market, "history", flaky)
    run_to(context, 1)
    (alert,) = events(context, "history")
    assert alert.at == moment(trading_day(context, 1), time(8, 45))
    assert over <= context.store.orders.between()[0].created <= over + timedelta(minutes=15)


def test_a_failing_prepare_does_not_hold_up_a_flatten(monkeypatch):
    context = run_to(scripted_context([3, 3, 3]), 1)

    def down(*_):
        raise Unavailable("no data")

    monkeypatch.setattr(context.market, "history", down)
    ask(context, "flatten")
    run_to(context, 2, time(9, 40))
    assert context.store.journal.runs(trading_day(context, 2))[Job.PREPARE].outcome == "partial"
    assert only_trade(context).stage is Stage.CLOSED


def test_a_bug_in_a_job_is_recorded_and_raised(monkeypatch):
    context = scripted_context([0])
    monkeypatch.setattr(context.strategy, "signals", None)
    with pytest.raises(TypeError):
        run_to(context, 0)
    assert len(events(context, "job_failed")) == 1
    assert context.store.plans.last_reset() is None


def test_the_preview_foretells_the_orders_and_changes_nothing():
    context = run_to(scripted_context([3, 3]), 0)
    session = context.broker.next_session(trading_day(context, 0))
    found = preview(context, session)
    assert found.conditions.now == session.open + timedelta(minutes=5)
    assert not context.store.book.trades()
    assert not context.broker.records.reports
    targets = choose_targets(
        found.signals, context.store.holdings(), found.conditions, context.settings
    )
    orders = net_orders(targets.trades.values(), found.conditions.prices)
    run_to(context, 1)
    assert {order.symbol: order.shares for order in orders} == context.broker.positions()
    assert preview(context, session) is None


def test_borrow_follows_a_crash_that_goes_on():
    falling = stretched([3, 3, 3, 3])
    falling[-2:] *= 0.4, 0.2
    context = pairs_context(prices_of({"AAA": falling, "BBB": flat(4)}), ["AAA/BBB"])
    (trade,) = run_to(context, 3).store.book.trades()
    assert trade.is_held and trade.borrow == context.broker.records.balances.borrow_paid > 0
