"""Corporate actions on open trades, through the real client and a market of raw prices."""

import random
from datetime import date, time, timedelta

import numpy as np
import pytest

from bot.core.broker import Asset, CorporateAction
from bot.core.decision import Choice
from bot.core.money import DOLLAR, dollars, money
from bot.core.order import ORDER_TAG
from bot.core.reasons import STOPS
from bot.core.session import exchange_date, moment
from bot.core.trade import Stage
from bot.market.prices import Prices
from tests.execution.test_execution import sharing_context
from tests.execution.test_reconcile import exit_in_flight
from tests.faults.books import first_quick
from tests.support.contexts import (
    WARM_UP,
    ask,
    flat,
    prices_of,
    run_to,
    scripted_context,
    stretched,
    trading_day,
)
from tests.support.fake_alpaca.stories import day_of, pair_prices, story
from tests.support.fake_alpaca.wire import Reply, error
from tests.support.false_records import plant_false_records
from tests.support.invariants import check_lots
from tests.support.raw_market import ANNOUNCED, LATE, read_raw

BOTH_BROKERS = pytest.mark.parametrize("applies", [True, False], ids=["applied", "ignored"])
BOTH_SIDES = pytest.mark.parametrize("z", [3, -3], ids=["short", "long"])
EX = 4  # the trading day of most actions here; the trade opens on day 1
# Prices stand still in these stories, so a trade loses its costs: 4 fills of 2,500 USD at 5 bp.
COSTS = pytest.approx(-5, abs=1.5)


def held_through(z, kind, factor=1.0, number=EX, days=14, **terms):
    """A spread that stays put but for an action on AAA, which multiplies its price by `factor`."""
    prices = pair_prices([z] * days)
    day = day_of(prices, number)
    for frame in (prices.close, prices.open):
        frame.loc[str(day) :, "AAA"] *= factor
    return prices, CorporateAction("AAA", kind, day, **terms)


def level(z):
    return stretched([z])[-1]


def first_trade(told):
    return told.store.book.trades()[0]


def assert_undisturbed(told):
    """No false loss on any day, no false stop, and book and account agree in the end."""
    assert min(dollars(day.pnl) for day in told.store.journal.days()) > -12
    assert not [trade for trade in told.store.book.trades() if trade.exit_reason in STOPS]
    assert not told.events("mismatch")
    assert told.fake.broker.positions() == dict(told.store.book.held())
    last = told.store.journal.last_day()
    assert last.account_equity + last.unbooked == pytest.approx(last.equity, abs=DOLLAR / 100)


@BOTH_BROKERS
@BOTH_SIDES
@pytest.mark.parametrize("ratio", [7, 3 / 2, 1 / 10])
def test_a_split_learned_late_is_booked_and_ends_the_trade(tmp_path, ratio, z, applies):
    prices, split = held_through(z, "split", 1 / ratio, ratio=ratio)
    with story(tmp_path, prices, [split], delay=LATE, applies=applies) as told:
        before = first_trade(told.run_to(EX - 1)).lot("AAA").shares
        told.run_to(11)  # by now the record has come too
        assert_undisturbed(told)
    trade, sent = first_trade(told), [o["qty"] for o in told.sent() if o["symbol"] == "AAA"]
    assert (trade.exit_reason, trade.exited) == ("corporate_action", split.day)
    assert sent[:2] == [abs(before), int(abs(before) * ratio) if applies else abs(before)]
    assert dollars(trade.pnl) == COSTS
    assert len(told.events("corporate_action")) == 1


@pytest.mark.parametrize(
    ("kind", "factor", "terms"),
    [
        ("split", 0.5, {"ratio": 2}),
        ("spin_off", 0.8, {"cash": 0.2 * level(3), "new_symbol": "NEW"}),
        ("merger", np.nan, {"cash": 70.0}),
    ],
)
def test_an_announced_action_is_left_before_and_not_entered_again(tmp_path, kind, factor, terms):
    prices, action = held_through(3, kind, factor, number=12, **terms)
    with story(tmp_path, prices, [action]) as told:
        assert_undisturbed(told.run_to(13))
    assert told.trade.exit_reason == "corporate_action" and told.trade.exited < action.day


@BOTH_BROKERS
def test_a_split_that_only_a_late_record_shows_is_put_right(tmp_path, applies):
    prices, split = held_through(-3, "split", 1 / 2, ratio=2)
    with story(tmp_path, prices, [split], delay=LATE, applies=applies) as told:
        told.fake.data.never_adjusted.add("AAA")
        told.run_to(12)
    assert told.trade.stage is Stage.CLOSED and dollars(told.trade.pnl) == COSTS
    assert told.fake.broker.positions() == {} == told.store.book.blocks()


@BOTH_BROKERS
def test_a_split_across_a_halt_is_booked_once(tmp_path, applies):
    prices, split = held_through(-3, "split", 1 / 2, ratio=2)
    for frame in (prices.close, prices.open):
        frame.iloc[WARM_UP + EX - 2 : WARM_UP + EX + 1, 0] = np.nan
    with story(tmp_path, prices, [split], delay=LATE, applies=applies) as told:
        told.run_to(12)
    assert dollars(first_trade(told).pnl) == COSTS
    assert len(told.events("corporate_action")) == 1
    assert not told.events("mismatch")


@BOTH_BROKERS
def test_a_split_and_a_dividend_while_the_bot_was_down(tmp_path, applies):
    prices, split = held_through(-3, "split", 1 / 4, ratio=4)
    dividend = CorporateAction("AAA", "dividend", day_of(prices, EX + 2), cash=0.25)
    for frame in (prices.close, prices.open):
        frame.loc[str(dividend.day) :, "AAA"] -= dividend.cash
    with story(tmp_path, prices, [split, dividend], applies=applies) as told:
        told.fake.broker.market.delay = timedelta(0)
        shares = first_trade(told.run_to(EX - 1)).lot("AAA").shares
        told.fake.clock.skip_to(moment(told.days[EX + 4]))
        assert_undisturbed(told.run_to(EX + 4))
    assert first_trade(told).dividends == money(4 * shares * 0.25)
    assert dollars(first_trade(told).pnl) == COSTS


@BOTH_SIDES
@pytest.mark.parametrize(("cash", "delay"), [(0.2, ANNOUNCED), (0.1, LATE), (20.0, LATE)])
def test_a_dividend_accrues_once_and_moves_no_signal(tmp_path, z, cash, delay):
    prices, dividend = held_through(z, "dividend", 1 - cash / level(z), cash=cash)
    with story(tmp_path, prices, [dividend], delay=delay) as told:
        assert_undisturbed(told.run_to(12))
    assert told.trade.stage is Stage.OPEN
    assert told.trade.dividends == money(told.trade.lot("AAA").shares * cash)
    spreads = [told.store.plans.decisions(day)[0].spread for day in told.days[1:13]]
    assert spreads == pytest.approx([spreads[0]] * 12, abs=1e-7)


@pytest.mark.parametrize(("number", "is_paid"), [(1, False), (4, True), (5, False)])
def test_a_dividend_goes_to_whoever_held_the_night_before(tmp_path, number, is_paid):
    prices = pair_prices([-3, -3, -3, 0.5] + [0] * 10)  # in on day 1, out on day 4
    dividend = CorporateAction("AAA", "dividend", day_of(prices, number), cash=0.01)
    with story(tmp_path, prices, [dividend], delay=LATE) as told:
        told.run_to(12)
    assert told.trade.dividends == money(0.01 * told.sent()[1]["qty"]) * is_paid


def test_a_dividend_that_the_account_does_book_is_not_counted_twice(tmp_path):
    prices, dividend = held_through(-3, "dividend", 1 - 0.2 / level(-3), cash=0.2)
    with story(tmp_path, prices, [dividend]) as told:
        told.fake.trading.book_dividend("AAA", told.run_to(EX).trade.dividends)
        assert_undisturbed(told.run_to(EX + 1))
    assert told.store.journal.last_day().unbooked == -told.trade.borrow


@BOTH_SIDES
@pytest.mark.parametrize("is_adjusted", [True, False])
def test_a_spin_off_is_valued_from_the_bars_or_else_the_new_stock(tmp_path, z, is_adjusted):
    value = 0.4 * level(z)
    prices, action = held_through(z, "spin_off", 0.6, cash=value, ratio=0.5, new_symbol="NEW")
    for frame in vars(prices).values():
        frame["NEW"] = np.where(frame.index.date >= action.day, 2 * value, np.nan)
    delay = LATE if is_adjusted else timedelta(0)
    with story(tmp_path, prices, [action], delay=delay) as told:
        told.fake.data.never_adjusted = set() if is_adjusted else {"AAA"}
        assert_undisturbed(told.run_to(11))
    assert first_trade(told).exit_reason == "corporate_action"
    assert dollars(first_trade(told).pnl) == COSTS


def renamed():
    path = stretched([3] * 8 + [-0.5] * 6)
    prices = prices_of({"AAA": path, "BBB": flat(14), "NEW": path})
    day = day_of(prices, EX)
    for frame in (prices.close, prices.open):
        frame.loc[str(day) :, "AAA"] = np.nan
    return prices, [CorporateAction("AAA", "rename", day, new_symbol="NEW")]


def test_a_renamed_stock_is_traded_on_to_its_own_exit(tmp_path):
    with story(tmp_path, *renamed()) as told:
        assert_undisturbed(told.run_to(10))
    assert (told.trade.pair.name, told.trade.exit_reason) == ("NEW/BBB", "converged")
    assert told.trade.pnl > 0
    check_lots(told.store)


def test_a_rename_whose_record_is_late_makes_no_wrong_order(tmp_path):
    with story(tmp_path, *renamed(), delay=timedelta(days=3)) as told:
        told.run_to(10)
    assert (told.trade.pair.name, told.trade.exit_reason) == ("NEW/BBB", "converged")
    assert told.fake.broker.positions() == {} == told.store.book.blocks()
    assert len(told.sent()) == 4


def test_a_rename_that_the_account_ignores_ends_in_a_clear_message(tmp_path):
    with story(tmp_path, *renamed(), applies=False) as told:
        told.run_to(9)
        assert list(told.fake.broker.positions()) == ["AAA"] and told.events("exit_stuck")
        assert ask(told.context, "accept", "AAA").ok
        told.run_to(10)
    assert told.trade.stage is Stage.CLOSED and dollars(told.trade.pnl) == COSTS


@BOTH_BROKERS
@pytest.mark.parametrize("cash", [60.0, 0.0], ids=["merger", "worthless"])
def test_a_stock_that_is_gone_is_booked_at_its_payout(tmp_path, cash, applies):
    prices, merger = held_through(-3, "merger", np.nan, cash=cash)
    with story(tmp_path, prices, [merger], delay=timedelta(days=2), applies=applies) as told:
        shares = told.run_to(EX - 1).trade.lot("AAA").shares
        told.run_to(9)
    assert (told.trade.stage, told.trade.exit_reason) == (Stage.CLOSED, "delisted")
    assert dollars(told.trade.pnl) - shares * (cash - level(-3)) == pytest.approx(-4, abs=1)
    assert told.fake.broker.positions() == ({} if applies else {"AAA": shares})
    assert [order["symbol"] for order in told.sent()].count("AAA") == 1
    (payout,) = [order for order in told.store.orders.between() if order.status == "booked"]
    assert payout.day > merger.day  # a closed day is not written to


@pytest.mark.parametrize(("halted", "reason"), [(3, None), (7, "no_prices")])
def test_a_halt_fires_no_stop_and_a_long_one_frees_the_other_leg(tmp_path, halted, reason):
    prices = pair_prices([3] * 14)
    for frame in (prices.close, prices.open):
        frame.iloc[WARM_UP + EX : WARM_UP + EX + halted, 0] = np.nan
    with story(tmp_path, prices) as told:
        assert ("BBB" in told.run_to(EX + halted - 1).store.book.held()) == (reason is None)
        assert_undisturbed(told.run_to(EX + halted))
    assert told.trade.exit_reason == reason
    assert told.trade.stage is (Stage.CLOSED if reason else Stage.OPEN)


def test_a_stock_that_stops_being_shortable_is_covered_and_not_shorted_again(tmp_path):
    with story(tmp_path, pair_prices([3, 3, -0.5, 3, 3, 3, 3])) as told:
        told.run_to(1)
        told.fake.broker.assets["AAA"] = Asset(shortable=False)
        assert_undisturbed(told.run_to(6))
    assert told.trade.exit_reason == "converged" and len(told.sent()) == 4
    assert told.store.plans.decisions(told.days[6])[0].reason == "not_shortable"


def announce(context, number, kind, symbol="AAA", **terms):
    """A record in the simulator's feed, which its broker ignores. A split changes its prices."""
    action = CorporateAction(symbol, kind, trading_day(context, number), **terms)
    context.market.prices.actions.setdefault(symbol, []).append(action)
    simulated = context.market.prices
    later = (slice(simulated.row(action.day), None), simulated.columns[symbol])
    simulated.close, simulated.traded = simulated.close.copy(), simulated.traded.copy()
    for prices in (simulated.close, simulated.traded):
        prices[later] /= action.ratio
    context.clock.skip_to(moment(action.day, time(9, 31)))
    context.broker.apply = lambda _: None
    return action.day


def test_shares_bought_on_the_ex_date_are_not_split_again():
    context = run_to(scripted_context([3, 3]), 1, time(12))
    announce(context, 1, "split", ratio=2)
    (trade,) = run_to(context, 1).store.book.trades()
    assert (trade.stage, trade.lot("AAA").scale) == (Stage.OPEN, 1)


def test_two_splits_that_the_broker_ignores_multiply():
    context = run_to(scripted_context([3] * 30), 1)
    for number, ratio in [(2, 2), (29, 3)]:
        context.actions.follow(announce(context, number, "split", ratio=ratio))
    assert context.store.book.trade(1).lot("AAA").scale == 6


def test_shares_that_a_split_left_out_count_as_unbooked():
    context = run_to(scripted_context([3, 3, 3]), 1)
    context.actions.follow(announce(context, 2, "split", "BBB", ratio=2))
    assert context.store.book.totals().unbooked(context.broker.carry(date.min)) == money(125 * 10)


def test_a_split_that_the_broker_applies_leaves_the_lots_equal_to_its_position():
    context = run_to(sharing_context([3] * 3, [3] * 3), 1)
    context.actions.follow(announce(context, 2, "split", "MMM", ratio=1.5))
    assert not context.actions.follow_broker_split("MMM", 300)
    assert context.actions.follow_broker_split("MMM", 375)  # each lot is owed 187.5
    assert context.store.book.held()["MMM"] == 375


def test_an_action_waits_for_an_order_in_flight():
    context = exit_in_flight()
    context.actions.follow(announce(context, 2, "merger", cash=60.0))
    assert context.store.book.held()["AAA"] == -47


# Records that are false, repeated or missing.


@BOTH_SIDES
@pytest.mark.parametrize("rewrites_bars", [False, True], ids=["record", "bars-too"])
@pytest.mark.parametrize("ratio", [2, 1.05, 1 / 10])
def test_a_false_split_closes_the_trade_and_books_nothing(tmp_path, ratio, rewrites_bars, z):
    prices, split = held_through(z, "split", ratio=ratio)
    with story(tmp_path, prices) as told:
        lot = told.run_to(EX - 1).trade.lot("AAA")
        told.fake.data.claim(split, rewrites_bars)
        assert told.run_to(EX, time(9, 29)).trade.lot("AAA") == lot.replace(target=0)
        assert_undisturbed(told.run_to(EX + 2))
    trade = first_trade(told)
    assert (trade.exit_reason, trade.exited) == ("corporate_action", split.day)
    assert dollars(trade.pnl) == COSTS
    assert len(told.events("corporate_action")) == 1


@BOTH_BROKERS
@pytest.mark.parametrize(
    ("ratio", "days_off", "true_bars"),
    [(3, 0, True), (1 / 2, 0, True), (2, -2, True), (2, -2, False), (2, 1, True), (2, 1, False)],
)
def test_a_split_with_a_wrong_record_is_booked_as_prices_show_it(
    tmp_path, ratio, days_off, true_bars, applies
):
    prices, split = held_through(-3, "split", 1 / 2, ratio=2)
    with story(tmp_path, prices, [split], delay=timedelta(days=99), applies=applies) as told:
        told.run_to(EX - 1)
        told.fake.data.never_adjusted = set() if true_bars else {"AAA"}
        told.fake.data.claim(split.replace(ratio=ratio, day=day_of(prices, EX + days_off)))
        told.run_to(EX + 2)
    assert told.store.book.booked_actions("AAA") == [split]
    assert first_trade(told).stage is Stage.CLOSED and dollars(first_trade(told).pnl) == COSTS


def test_a_wrong_ratio_gives_way_to_one_that_position_and_prices_agree_on(tmp_path):
    prices, split = held_through(-3, "split", 1 / 2, ratio=2)
    with story(tmp_path, prices, [split], delay=timedelta(days=99)) as told:
        told.run_to(EX - 1).fake.data.never_adjusted.add("AAA")
        told.fake.data.claim(split.replace(ratio=3), rewrites_bars=True)
        told.run_to(EX)
    assert told.trade.exited == split.day and dollars(told.trade.pnl) == COSTS


@BOTH_BROKERS
def test_a_true_split_seen_before_the_open_exits_that_morning(tmp_path, applies):
    prices, split = held_through(3, "split", 1 / 4, ratio=4)
    with story(tmp_path, prices, [split], delay=timedelta(0), applies=applies) as told:
        shares = told.run_to(EX - 1).trade.lot("AAA").shares
        assert told.run_to(EX, time(10)).fake.broker.positions() == {}
        assert_undisturbed(told.run_to(EX))
    assert [o["qty"] for o in told.sent() if o["symbol"] == "AAA"][1] == -shares * 4**applies
    assert dollars(told.trade.pnl) == COSTS and not told.trade.suspect


@BOTH_BROKERS
@pytest.mark.parametrize(("rate", "ratio"), [(1.05, 1.05), (0.05, 1.05), (2, 2), (2, 3), (1, 2)])
def test_a_stock_dividend_in_either_spelling(tmp_path, rate, ratio, applies):
    prices, split = held_through(-3, "split", 1 / ratio, ratio=ratio)
    row = {"symbol": "AAA", "rate": rate, "ex_date": str(split.day), "process_date": str(split.day)}
    with story(tmp_path, prices, [split], delay=timedelta(days=99), applies=applies) as told:
        told.run_to(EX - 1).fake.data.never_adjusted.add("AAA")
        told.fake.data.other_records["stock_dividends"].append(row)
        told.run_to(EX + 1)
    assert told.trade.stage is Stage.CLOSED and dollars(told.trade.pnl) == COSTS


@pytest.mark.parametrize("is_adjusted", [True, False])
@pytest.mark.parametrize("claimed", [20.0, 2000.0])
def test_a_dividend_far_too_large_is_not_paid(tmp_path, claimed, is_adjusted):
    prices, dividend = held_through(-3, "dividend", 1 - 0.2 / level(-3), cash=0.2)
    with story(tmp_path, prices, [dividend], delay=timedelta(days=99)) as told:
        told.fake.data.never_adjusted = set() if is_adjusted else {"AAA"}
        told.fake.data.claim(dividend.replace(cash=claimed))
        told.run_to(EX + 3)
    assert told.trade.dividends == money(0.2 * told.trade.lot("AAA").shares) * is_adjusted
    assert len(told.events("corporate_action")) == (not is_adjusted)


@pytest.mark.parametrize("value", [np.nan, 2000.0], ids=["rights", "absurd"])
def test_a_spin_off_without_a_true_value_is_told_once(tmp_path, value):
    prices, action = held_through(3, "spin_off", new_symbol="NEW")
    for frame in vars(prices).values():
        frame["NEW"] = value
    with story(tmp_path, prices) as told:
        told.run_to(EX - 1).fake.data.claim(action)
        assert_undisturbed(told.run_to(12))
    assert first_trade(told).exit_reason == "corporate_action"
    assert dollars(first_trade(told).pnl) == COSTS
    assert len(told.events("corporate_action")) == 1


@pytest.mark.parametrize("factor", [100, 0.01])
def test_an_absurd_merger_payout_gives_way_to_the_last_price(tmp_path, factor):
    prices, merger = held_through(-3, "merger", np.nan, cash=level(-3))
    with story(tmp_path, prices, [merger], delay=timedelta(days=99)) as told:
        told.run_to(EX - 1).fake.data.claim(merger.replace(cash=merger.cash * factor))
        told.run_to(EX + 1)
    assert told.trade.exit_reason == "delisted" and dollars(told.trade.pnl) == COSTS


@pytest.mark.parametrize("cash", [60.0, 0.0])
def test_a_merger_of_a_stock_that_goes_on_trading_is_not_booked(tmp_path, cash):
    prices, merger = held_through(-3, "merger", cash=cash)
    with story(tmp_path, prices) as told:
        told.run_to(EX - 1).fake.data.claim(merger)
        told.run_to(EX + 2).fake.broker.assets["AAA"] = Asset(tradable=False)
        assert_undisturbed(told.run_to(EX + 4))
    assert told.trade.stage is Stage.OPEN and len(told.events("corporate_action")) == 1


@pytest.mark.parametrize("listed_on", [1, EX + 1], ids=["together", "later"])
@pytest.mark.parametrize(
    ("changes", "paid"),
    [
        ({}, 0.1),
        ({"id": "another"}, 0.1),
        ({"id": "another", "special": True}, 0.2),
        ({"id": "another", "special": True, "rate": 0.5}, 0.6),
    ],
)
def test_each_dividend_of_a_day_is_paid_once(tmp_path, changes, paid, listed_on):
    prices, dividend = held_through(-3, "dividend", 1 - paid / level(-3), cash=0.1)
    with story(tmp_path, prices, [dividend]) as told:
        told.run_to(listed_on).fake.data.claim(dividend, **changes)
        told.run_to(EX + 3)
    assert told.trade.dividends == money(told.trade.lot("AAA").shares * paid)


@pytest.mark.parametrize("names", [["AAA"], ["AAA", "NEW"]])
@pytest.mark.parametrize("number", [EX - 1, EX + 2], ids=["before", "after"])
def test_a_dividend_under_the_old_symbol_is_paid_once(tmp_path, number, names):
    prices, actions = renamed()
    with story(tmp_path, prices, actions) as told:
        shares = told.run_to(EX + 1).trade.lot("NEW").shares
        for name in names:
            told.fake.data.claim(CorporateAction(name, "dividend", told.days[number], cash=0.1))
        told.run_to(EX + 3)
    assert told.trade.dividends == money(shares * 0.1)


@BOTH_BROKERS
@pytest.mark.parametrize(
    "fault",
    first_quick("500", error(403, "forbidden."), error(422, "no"), "empty", Reply(200, "[1]")),
    ids=["error", "forbidden", "refusal", "empty", "malformed"],
)
def test_bars_are_booked_while_records_fail(tmp_path, fault, applies):
    prices, split = held_through(-3, "split", 1 / 2, ratio=2)
    dividend = CorporateAction("BBB", "dividend", split.day, cash=0.02)
    with story(tmp_path, prices, [split, dividend], delay=timedelta(0), applies=applies) as told:
        shares = told.run_to(EX - 1).trade.lot("BBB").shares
        told.fake.script("GET /v1/corporate-actions", fault, times=10**6)
        assert_undisturbed(told.run_to(EX + 2))
        assert told.trade.exited == split.day and dollars(told.trade.pnl) == COSTS
        told.fake._scripted.clear()
        assert_undisturbed(told.run_to(EX + 3))
    assert told.store.book.booked_actions("AAA") == [split]
    assert first_trade(told).dividends == money(shares * 0.02)


@pytest.mark.parametrize("seed", [0, 2])  # with these, a false record meets an open trade
def test_planted_records_leave_the_true_pnl(tmp_path, seed):
    prices = pair_prices([3, 3, 3, -0.5] * 8)
    dividends = [
        CorporateAction("BBB", "dividend", day_of(prices, n), cash=0.02) for n in range(30)
    ]
    with story(tmp_path, prices, dividends, {"sizing.leg": 0.1}) as told:
        told.run_to(2)
        planted = plant_false_records(told.fake, random.Random(seed), chance=0.1)
        told.run_to(31)
    assert {action.kind for action in planted} == {"split", "spin_off", "dividend"}
    assert len(told.events("corporate_action")) > 0
    reports = told.fake.broker.records.reports.values()
    expected = true_pnl(reports, dividends, prices.close.iloc[-1].to_dict())
    booked = sum(dollars(trade.pnl + trade.borrow) for trade in told.store.book.trades())
    assert booked == pytest.approx(expected, abs=0.01)


# Real splits and dividends.

ALWAYS_IN = {
    "signal.entry": 0.0,
    "signal.exit": -1000,
    "signal.min_gain": "off",
    "signal.news_volume": "off",
    "stops.retest_z": "off",
    "stops.max_loss": 0.6,
    "risk.max_symbol": "off",
}
SPLITS = [("AAPL", "2014-06-09")]
MORE_SPLITS = [
    ("C", "2011-05-09"),
    *(("AAPL", "2000-06-21"), ("AAPL", "2005-02-28"), ("AIG", "2000-07-31"), ("AIG", "2009-07-01")),
    *(("C", "2000-08-28"), ("EBAY", "2000-05-25"), ("EBAY", "2003-08-29"), ("EBAY", "2005-02-17")),
    *(("KO", "2012-08-13"), ("MA", "2014-01-22"), ("MSFT", "2003-02-18"), ("NFLX", "2004-02-12")),
    *(("NFLX", "2015-07-15"), ("NKE", "2007-04-03"), ("NKE", "2012-12-26"), ("NKE", "2015-12-24")),
    *(("SBUX", "2001-04-30"), ("SBUX", "2005-10-24"), ("SBUX", "2015-04-09"), ("V", "2015-03-19")),
]


@pytest.fixture(scope="module")
def real(shared):
    return read_raw(shared / "data" / "raw_with_actions_2000_2016.parquet")


def part(prices, rows, symbols):
    return Prices(*(frame.iloc[rows][sorted(symbols)] for frame in vars(prices).values()))


def true_pnl(reports, actions, last_closes):
    """What the fills are worth to an investor whose shares do split and do pay dividends."""
    events = [(action.day, 0, action) for action in actions]
    events += [(exchange_date(r.submitted), 1, r) for r in reports if r.id.startswith(ORDER_TAG)]
    cash, true, listed = 0.0, dict.fromkeys(last_closes, 0.0), dict.fromkeys(last_closes, 0)
    for _, is_fill, event in sorted(events, key=lambda event: event[:2]):
        symbol = event.symbol
        if not is_fill:
            cash += true[symbol] * (event.cash or 0)
            true[symbol] *= event.ratio
        elif event.filled:
            # In these stories an order opens a whole position or closes one.
            shares = -true[symbol] if listed[symbol] else event.filled
            listed[symbol] = not listed[symbol]
            true[symbol] += shares
            cash -= shares * event.price
    return cash + sum(true[symbol] * close for symbol, close in last_closes.items())


@BOTH_BROKERS
@pytest.mark.parametrize("delay", [ANNOUNCED, LATE], ids=["announced", "late"])
@pytest.mark.parametrize(
    ("symbol", "day"), SPLITS + [pytest.param(*s, marks=pytest.mark.slow) for s in MORE_SPLITS]
)
def test_real_splits(real, tmp_path, symbol, day, delay, applies):
    raw, _, actions = real
    row, symbols = raw.close.index.get_loc(day), [symbol, "PEP"]
    prices = part(raw, slice(row - 12 - WARM_UP, row + 9), symbols)
    days = [stamp.date() for stamp in prices.close.index]
    actions = [a for a in actions if a.symbol in symbols and days[0] < a.day <= days[-1]]
    settings = ALWAYS_IN | {"selection.pairs": [f"{symbol}/PEP"], "sizing.leg": 0.1}
    with story(tmp_path, prices, actions, settings, delay=delay, applies=applies) as told:
        told.fake.data.decimals = 2
        told.run_to(20)
    trade, trades = first_trade(told), told.store.book.trades()
    assert (trade.stage, trade.exit_reason) == (Stage.CLOSED, "corporate_action")
    assert (str(trade.exited) == day) if delay is LATE else (str(trade.exited) < day)
    assert told.fake.broker.positions() == dict(told.store.book.held())
    assert not told.events("mismatch") and not told.events("stop")

    known = [a for a in actions if a.kind == "split" or a.day + delay <= days[-1]]
    reports = told.fake.broker.records.reports.values()
    expected = true_pnl(reports, known, prices.close.iloc[-1].to_dict())
    # A broker that applies a split pays for the odd fraction at the close before, not the open.
    fraction = abs(prices.open[symbol].iloc[-9] - prices.close[symbol].iloc[-10] / _ratio(actions))
    tolerance = 0.01 + fraction * (applies and delay is LATE)
    assert sum(dollars(t.pnl + t.borrow) for t in trades) == pytest.approx(expected, abs=tolerance)


def _ratio(actions):
    return next(action.ratio for action in actions if action.kind == "split")


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(slice(3560, 3645), id="one-split"),
        pytest.param(slice(2200, None), id="eight-years", marks=pytest.mark.slow),
    ],
)
def test_no_signal_jumps_when_history_is_rewritten(real, tmp_path, rows):
    """Each morning's spread has moved by what the vendor's own adjusted closes did."""
    raw, adjusted, actions = real
    symbols = ["AAPL", "AIG", "C", "KO", "MA", "MSFT", "NFLX", "NKE", "PEP", "SBUX", "V"]
    prices, vendor = part(raw, rows, symbols), np.log(adjusted.close.iloc[rows]).diff()
    days = [stamp.date() for stamp in prices.close.index]
    actions = [a for a in actions if a.symbol in symbols and days[0] < a.day <= days[-1]]
    settings = {
        "selection.pairs": [f"{symbol}/PEP" for symbol in symbols if symbol != "PEP"],
        "signal.entry": 1e6,
        "stops.retest_z": "off",
    }
    with story(tmp_path, prices, actions, settings, delay=LATE) as told:
        told.run_to(len(told.days) - 1, time(10))
    plans, errors = told.store.plans, []
    # A reset measures the spread from a new anchor, so its morning has nothing to compare with.
    mornings = [row for row in range(WARM_UP, len(days)) if (row - WARM_UP) % 63]
    for row in mornings:
        for old, new in zip(
            plans.decisions(days[row - 1]), plans.decisions(days[row]), strict=True
        ):
            assert new.choice is Choice.WAIT and new.reason == "inside_band"
            moved = vendor[new.y].iloc[row - 1] - vendor[new.x].iloc[row - 1]
            # The vendor's own series jumps where it counts AIG's warrants twice.
            is_faulty = (new.y, str(days[row - 1])) == ("AIG", "2011-01-20")
            errors.append(0 if is_faulty else abs(new.spread - old.spread - moved))
    print(f"{len(errors)} readings over {len(actions)} actions; largest error {max(errors):.5f}")
    # The vendor reinvests a dividend at the ex-date's close, and the fake at the one before.
    assert len(errors) == 10 * len(mornings) and max(errors) < 0.005
