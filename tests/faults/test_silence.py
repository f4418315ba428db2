"""Silence means that all is well. Trouble is told on its day, once, and shown while it lasts."""

import math
from dataclasses import replace
from datetime import time
from unittest.mock import Mock

import pytest

from bot.core.config import as_settings
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.store.backups import back_up
from bot.store.store import DATABASE, memory_store, own
from tests.faults.books import DUE, PRICES, SETTINGS, exits
from tests.support.command import pairsbot
from tests.support.fake_alpaca.stories import pair_prices
from tests.support.service import Service

pytestmark = pytest.mark.usefixtures("rare_retries")


def stop_bars(bot, symbols, first):
    for symbol in symbols:
        bot.fake.data.misprints[symbol] = dict.fromkeys(bot.days[first:], math.nan)


@pytest.mark.parametrize("symbols", [("AAA", "BBB", "SPY"), ("BBB",)])
def test_bars_that_stop_arriving_are_told_that_day(serve, symbols):
    bot = serve(pair_prices([3] * 8)).run_to(2)
    stop_bars(bot, symbols, 3)
    assert "BBB" in bot.run_to(3).store.journal.events_of("summary")[-1].message
    assert "old" in bot.attention
    assert "BBB" in bot.run_to(5).attention and bot.is_healthy == (len(symbols) == 1)
    kinds = [kind for _, kind in bot.warnings()]
    assert len(kinds) == len(set(kinds)) <= 2
    bot.fake.data.misprints.clear()
    assert not bot.run_to(6).attention and bot.is_healthy and bot.trade.stage == "open"


def test_old_prices_are_told_with_an_empty_book_too(serve):
    bot = serve(pair_prices([0] * 8)).run_to(2)
    stop_bars(bot, ["AAA", "BBB"], 3)
    assert bot.run_to(6).warnings() == [(4, "old_prices")] and bot.is_healthy


@pytest.mark.parametrize(
    "fields",
    [
        {"trading_blocked": True},
        {"account_blocked": True},
        {"trade_suspended_by_user": True},
        {"status": "INACTIVE"},
        {"shorting_enabled": False},
        {"regt_buying_power": "0.01"},
    ],
    ids=str,
)
def test_an_account_that_cannot_open_is_told_once(serve, fields):
    bot = serve(pair_prices([0, 3, 3, 3, 3, 3, 3])).run_to(1)
    bot.fake.trading.account_fields = fields
    kind = "no_entries" if "regt_buying_power" in fields else "account_blocked"
    assert bot.run_to(4).warnings() == [(2, kind)] and bot.attention and not bot.book.trades()
    bot.fake.trading.account_fields = {}
    assert bot.run_to(5).trade.stage == "open" and not bot.attention


def test_a_blocked_account_with_open_trades_is_not_healthy(serve):
    bot = serve(pair_prices([3] * 5)).run_to(1)
    bot.fake.trading.account_fields = {"trading_blocked": True}
    assert not bot.run_to(2, time(9)).is_healthy


@pytest.mark.parametrize("lacking", [("AAA", "BBB"), ("AAA",)])
def test_days_without_quotes_are_told_once(serve, lacking):
    bot = serve(pair_prices([0, 3, 3, 3, 3, 3, 3])).run_to(1)
    bot.fake.script(
        "GET /v2/stocks/snapshots",
        lambda reply: {symbol: row for symbol, row in reply.items() if symbol not in lacking},
        times=10_000,
    )
    assert [day for day, _ in bot.run_to(4).warnings()] == [2] and bot.attention


def test_every_warning_is_logged_and_each_cause_is_an_alert_without_a_flood(serve):
    bot, log = serve(PRICES, SETTINGS).run_to(0, time(12)), Mock()
    notifier = replace(bot.context.notifier, log=log)
    causes = ["no disk", "no disk", "no network", *(f"cause {letter}" for letter in "abcdefgh")]
    for cause in causes:
        notifier.tell("warning", "job_failed", "close", cause)
    assert [call.args[0] for call in log.warning.call_args_list] == causes
    told = [event.message for event in bot.store.journal.events_of("job_failed")]
    assert told == ["no disk", "no network", "cause a"]


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_a_second_bot_is_refused_and_the_first_goes_on(serve, tmp_path, command):
    bot = serve(PRICES, SETTINGS).run_to(2, time(10))
    sent = len(bot.fake.requests("POST /v2/orders"))
    second = pairsbot(command, "--state", tmp_path / "second", **bot.environment)
    assert second.status == 2
    assert "another pairsbot trades this account" in " ".join((second.out + second.err).split())
    assert len(bot.fake.requests("POST /v2/orders")) == sent
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == []


def test_a_second_bot_that_began_on_an_empty_account_stops_entries_and_no_exit(serve, tmp_path):
    bot = serve(PRICES, SETTINGS).run_to(0)
    theirs = as_settings(bot.settings | {"selection.pairs": ["GGG/HHH"], "signal.entry": 2.5})
    other = bot.fake.context(theirs, memory_store(), tmp_path)
    start(other, "paper", {})
    bot.run_to(4, time(9))
    # It would hold back too, on seeing the first one's orders. An older release would not.
    other.store.journal.update(rivals_since=bot.clock.now())
    Engine(other).run_until(bot.at(4, time(9, 40)))
    assert other.store.book.held()
    assert exits(bot.run_to(5)) == DUE and len(bot.book.trades()) == 3
    assert bot.warnings() == [(4, "rival")] and "another pairsbot" in bot.attention


def test_a_second_daemon_on_a_copy_of_the_book_stops_sending_and_fails_health(serve, tmp_path):
    bot = serve(PRICES, SETTINGS).run_to(2)
    (folder := tmp_path / "copy").mkdir()
    back_up(bot.store.db, bot.folder, "manual").rename(folder / DATABASE)
    sent = len(bot.run_to(3, time(10)).fake.requests("POST /v2/orders"))
    with own(folder) as store:
        copy = Service(bot.fake, store, folder, bot.settings).run_to(3, time(11))
        assert not copy.is_healthy and copy.warnings()[0] == (3, "intruder")
    assert len(bot.fake.requests("POST /v2/orders")) == sent
    assert exits(bot.run_to(5)) == DUE


@pytest.mark.parametrize("cause", ["sold by hand", "resting order"])
def test_an_exit_that_the_owner_has_blocked_is_not_healthy(serve, cause):
    bot = serve(PRICES, SETTINGS).run_to(3, time(9, 31))
    bot.fake.user_order("BBB", *((-10,) if cause == "sold by hand" else (10, 1.0)))
    assert not bot.run_to(3, time(10, 30)).is_healthy and "BBB" in bot.attention
    assert (3, "exit_stuck") in bot.warnings()
