"""An exit depends only on the book, that trade's own prices, and sending orders."""

import math
from datetime import time

import pytest

from bot.engine import engine
from bot.engine.engine import SLOWEST_RETRY
from tests.faults.books import DUE, DUE_BLIND, PRICES, SETTINGS, exits, first_quick, moody_rule
from tests.support.contexts import flat, prices_of, stretched
from tests.support.fake_alpaca.fates import Fate, Fates, first
from tests.support.fake_alpaca.faults import SPOILT
from tests.support.fake_alpaca.stories import pair_prices
from tests.support.invariants import check_all, check_days

pytestmark = pytest.mark.usefixtures("rare_retries")


@pytest.mark.parametrize("spoilt", first_quick(*SPOILT))
def test_a_reset_without_the_asset_list_keeps_its_pairs_and_their_stops(serve, spoilt):
    prices = prices_of({"AAA": stretched([3, 3, 3, 8, 12, 16, 20, 20]), "BBB": flat(8)})
    prices.close["BBB"] *= 1 + 0.001 * (prices.close.index.day % 3)
    selection = {"selection.pairs": [], "selection.max_pvalue": 1, "selection.test": "elliott"}
    bot = serve(prices, SETTINGS | selection | {"selection.reset_days": 3}).run_to(2)
    bot.down("assets", spoilt, 3, 5)
    bot.run_to(5)
    assert list(bot.exits().values()) == [(4, "loss_stop")]
    assert bot.store.plans.last_reset().day == bot.days[0]
    assert bot.warnings() == [(3, "reset_failed")] and "old pairs stay" in bot.attention
    assert bot.run_to(6).store.plans.last_reset().day == bot.days[6]
    assert "old pairs stay" not in bot.attention


def test_all_bookkeeping_is_down_at_once_and_is_caught_up(serve):
    bot = serve(PRICES, SETTINGS).run_to(2)
    for call in ("actions", "activities", "benchmark", "account", "positions", "orders", "asset"):
        bot.down(call, "refusal", 3, 5)
    assert exits(bot.run_to(5)) == DUE and len(bot.store.journal.days()) == 6
    check_all(bot.run_to(6).store, bot.broker)
    check_days(bot.store, bot.broker)


def test_without_any_bars_a_loss_stop_goes_by_the_quotes(serve):
    bot = serve(PRICES, SETTINGS).run_to(2)
    for call in ("raw_bars", "adjusted_bars", "benchmark"):
        bot.down(call, "error", 3, 5)
    assert exits(bot.run_to(6)) == DUE_BLIND
    check_days(bot.store, bot.broker)


def test_a_fill_price_of_zero_holds_up_no_other_trade_and_no_command(serve):
    bot = serve(PRICES, SETTINGS)
    Fates(bot.fake, first("FFF", Fate(unpriced_for=math.inf)))
    assert bot.run_to(3, time(12)).exits()["AAA/BBB"] == DUE["AAA/BBB"]
    assert bot.warnings() == [(1, "unpriced")]
    assert "matches the broker" in bot.ask("accept", "FFF").answer
    assert bot.ask("flatten").ok and bot.run_to(3, time(12, 5)).broker.positions() == {}


def test_a_fill_price_of_zero_is_put_right_when_the_broker_gives_the_true_one(serve):
    bot = serve(pair_prices([3, 3, -0.5, 0, 0, 0, 0]))
    Fates(bot.fake, first("BBB", Fate(unpriced_for=4 * 86_400)))
    check_all(bot.run_to(6).store, bot.broker)


def test_an_order_that_never_ends_holds_up_only_its_own_symbol(serve):
    bot = serve(PRICES, SETTINGS).run_to(2)
    Fates(bot.fake, first("AAA", Fate(fills_after=math.inf, cancel_takes=math.inf)))
    assert exits(bot.run_to(5)) == DUE | {"AAA/BBB": (None, "converged")}
    assert not bot.is_healthy and "AAA" in bot.attention


@pytest.mark.parametrize(
    ("method", "failure"),
    [
        ("band", "raise KeyError('oops')"),
        ("band", "return None"),
        ("exit", "raise SystemExit(3)"),
        ("exit", "return 'soon'"),
        ("days", "return 1 / 0"),
        ("__init__", "raise OSError('gone')"),
    ],
)
def test_time_limits_and_loss_stops_need_no_rule(serve, tmp_path, method, failure):
    rule, fails = moody_rule(tmp_path, method, failure)
    bot = serve(PRICES, SETTINGS | {"signal.rule": rule}).run_to(2)
    fails.touch()
    assert exits(bot.run_to(5)) == DUE_BLIND
    assert bot.warnings() == [(3, "rule")] and f"{method}()" in bot.attention
    fails.unlink()
    assert bot.run_to(6).book.trades()[3].entered == bot.days[6] and not bot.attention


def test_a_rule_that_fails_on_one_pair_still_decides_the_others(serve, tmp_path):
    rule, fails = moody_rule(tmp_path, condition="arguments[0].pair.y == 'EEE'")
    bot = serve(PRICES, SETTINGS | {"signal.rule": rule}).run_to(2)
    fails.touch()
    assert exits(bot.run_to(5)) == DUE and bot.book.trades()[3].entered == bot.days[4]


@pytest.mark.parametrize("method", ["entry", "level"])
def test_a_rule_that_fails_only_on_entering_still_has_its_stops(serve, tmp_path, method):
    rule, fails = moody_rule(tmp_path, method)
    bot = serve(PRICES, SETTINGS | {"signal.rule": rule}).run_to(2)
    fails.touch()
    assert exits(bot.run_to(5)) in (DUE, DUE_BLIND)


def test_an_exit_goes_as_soon_as_late_bars_come(serve, monkeypatch):
    monkeypatch.setattr(engine, "SLOWEST_RETRY", SLOWEST_RETRY)
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.fake.down("adjusted_bars", "error", bot.at(3), bot.at(3, time(14)))
    assert exits(bot.run_to(5)) == DUE


def test_a_pause_and_a_blocked_account_stop_no_exit(serve):
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.ask("pause")
    bot.fake.trading.account_fields["trading_blocked"] = True
    assert exits(bot.run_to(5)) == DUE and len(bot.book.trades()) == 3
