"""One print, or one bar that is not there, is a claim and not a fact."""

import math
from datetime import time

import pytest

import bot as pairsbot
from bot.market.synthetic import synthetic_market
from tests.faults.books import first_quick
from tests.support.contexts import SCRIPTED, WARM_UP
from tests.support.fake_alpaca.stories import pair_prices
from tests.support.invariants import check_all, check_days

Z = [3, 3, 3, 3, 3, 3, -0.5, 0, 0]
ON_TIME = {"AAA/BBB": (7, "converged")}


@pytest.mark.parametrize("factor", [100, 0.01, 2])
@pytest.mark.parametrize("symbol", first_quick("AAA", "BBB"))
def test_one_false_close_changes_no_exit_and_no_day_s_record(serve, symbol, factor):
    bot = serve(pair_prices(Z))
    bot.fake.data.misprints[symbol][bot.days[2]] = factor
    assert bot.run_to(8).exits() == ON_TIME and bot.warnings() == []
    check_days(bot.store, bot.broker)
    assert max(day.drawdown for day in bot.store.journal.days()) < 0.001


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("number", [1, 2, 4])
def test_one_false_close_changes_no_replay(number, factor):
    settings, prices = SCRIPTED | {"selection.pairs": ["AAA/BBB"]}, pair_prices(Z)
    true = pairsbot.replay(prices, settings).summary
    prices.close.iloc[WARM_UP + number, 0] *= factor
    found = pairsbot.replay(prices, settings).summary
    assert found["orders_hash"] == true["orders_hash"] and found["trades"] == 1
    assert found["max_drawdown"] == pytest.approx(true["max_drawdown"], abs=1e-6)


@pytest.mark.parametrize("factor", [math.nan, 100])
@pytest.mark.parametrize("before", [1, 2, 10])
def test_an_old_bar_that_goes_missing_or_wrong_closes_nothing(serve, before, factor):
    bot = serve(pair_prices(Z)).run_to(2)
    days = bot.fake.data.prices.days
    assert days[WARM_UP - 1] == bot.trade.pair.anchor
    bot.fake.data.misprints["BBB"][days[WARM_UP - before]] = factor
    assert bot.run_to(8).exits() == ON_TIME


@pytest.mark.parametrize("number", first_quick(*range(6)))
def test_a_symbol_that_is_left_out_of_one_reply_closes_nothing(serve, number):
    def without_one(reply):
        reply["bars"].pop("BBB", None)
        return reply

    bot = serve(pair_prices(Z)).run_to(2)
    bot.fake.script("GET /v2/stocks/bars", without_one, skip=number)
    assert bot.run_to(8).exits() == ON_TIME and bot.warnings() == []
    check_all(bot.store, bot.broker)
    check_days(bot.store, bot.broker)


def test_a_position_that_is_left_out_of_one_reply_is_no_mismatch(serve):
    bot = serve(pair_prices(Z)).run_to(6)
    bot.fake.script("GET /v2/positions", lambda rows: rows[1:])
    assert bot.run_to(8).exits() == ON_TIME and bot.warnings() == []


def test_an_empty_list_of_positions_holds_up_no_exit_when_the_legs_cancel_out(serve):
    bot = serve(pair_prices(Z)).run_to(6)
    bot.fake.trading.account_fields = {"equity": "100000", "cash": "100000"}
    bot.fake.down("positions", "empty", bot.at(7), bot.at(7, time(10)))
    assert bot.run_to(8).exits() == ON_TIME


@pytest.mark.parametrize("bought", [0, 3])
def test_an_empty_list_of_positions_opens_nothing_on_top_of_the_owner_s_shares(serve, bought):
    bot = serve(pair_prices([0, 0, 0, 3, 3, 3])).run_to(bought, time(15))
    bot.fake.user_order("BBB", 10)
    bot.fake.down("positions", "empty", bot.at(3, time(15)), bot.at(5))
    assert not bot.run_to(5).store.book.trades()


def test_closes_that_are_missing_for_good_are_no_outage(serve):
    bot = serve(pair_prices(Z))
    for symbol in ("AAA", "BBB"):
        bot.fake.data.misprints[symbol][bot.days[2]] = math.nan
    assert bot.run_to(8).exits() == ON_TIME
    assert not bot.store.journal.events_of("closes") and not bot.store.journal.troubles()


@pytest.mark.parametrize("factor", [100, 0.01])
def test_one_false_equity_changes_no_result_and_no_size(serve, factor):
    def misstate(account):
        return account | {"equity": str(float(account["equity"]) * factor)}

    bot = serve(pair_prices(Z)).run_to(1, time(9, 34))
    bot.fake.script("GET /v2/account", misstate)
    assert bot.run_to(1).broker.positions() == {"AAA": -47, "BBB": 125}
    bot.run_to(2, time(15)).fake.script("GET /v2/account", misstate)
    equities = [day.equity / 1e6 for day in bot.run_to(4).store.journal.days()]
    assert equities == pytest.approx([100_000] * 5, abs=10)


@pytest.mark.parametrize("comes", [True, False])
def test_a_reset_waits_for_yesterday_s_bars(serve, comes):
    prices = synthetic_market(stocks=18, days=70, pairs=6).prices
    bot = serve(prices, {"selection.pairs": [], "selection.reset_days": 3}).run_to(2, time(15))
    for symbol in prices.close.columns[5:]:
        bot.fake.data.misprints[symbol][bot.days[2]] = math.nan
    bot.run_to(3, time(10))
    assert bot.store.plans.last_reset().day == bot.days[0]
    assert (3, "reset_failed") in bot.warnings() and "13 of 18 stocks" in bot.attention
    if comes:
        bot.fake.data.misprints.clear()
    reset = bot.run_to(4).store.plans.last_reset()
    assert (reset.day, reset.funnel["universe"]) == (bot.days[3 if comes else 4], 18)
