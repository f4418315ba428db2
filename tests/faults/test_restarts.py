"""Starting while something is wrong: a call that is down, a wrong clock, a broken rule."""

import os
import subprocess
import sys
from datetime import time, timedelta
from unittest.mock import patch

import pytest

from bot.brokers.alpaca import clock as clocks
from bot.brokers.alpaca.keys import read_keys
from bot.core.errors import Unavailable
from bot.service.daemon import Daemon
from bot.store.store import visit
from tests.faults.books import DUE, PRICES, SETTINGS, exits, first_quick, moody_rule
from tests.support.command import pairsbot, spawn, wait_for
from tests.support.fake_alpaca.faults import SPOILT
from tests.support.fake_alpaca.server import KEYS
from tests.support.invariants import check_all
from tests.support.service import service

pytestmark = pytest.mark.usefixtures("rare_retries")


@pytest.mark.parametrize("spoilt", first_quick("error", "refusal", "empty"))
@pytest.mark.parametrize("call", ["account", "calendar", "positions", "orders"])
def test_a_restart_during_an_outage_sends_its_exits(serve, call, spoilt):
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.down(call, spoilt, 3, 5)
    for day in (3, 4, 5):
        bot.run_to(day, time(9)).restart()
    assert exits(bot.run_to(6)) == DUE
    # An empty list can be true: of orders on any day, and of positions between two trades.
    told = {("orders", "empty"): [], ("positions", "empty"): [3, 5]}.get((call, spoilt), [3])
    assert [day for day, _ in bot.warnings()] == told
    check_all(bot.store, bot.broker)


@pytest.fixture
def real_clock(monkeypatch):
    """The daemon's own clock. The machine's is years from the fake's."""
    monkeypatch.setattr(clocks, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(clocks, "STAND_IN_REFRESH_SECONDS", 0)

    def real_clock(bot):
        with patch.dict(os.environ, KEYS):
            return clocks.AlpacaClock(bot.fake.settings().alpaca, read_keys())

    return real_clock


def test_one_failed_clock_call_does_not_put_the_machine_s_clock_in_charge(serve, real_clock):
    bot = serve(PRICES, SETTINGS)
    bot.fake.script("GET /v2/clock", "500")
    assert abs(real_clock(bot).now() - bot.clock.now()) < timedelta(hours=1)


@pytest.mark.parametrize("spoilt", SPOILT)
def test_a_restart_without_the_clock_goes_by_a_reply_s_date(serve, real_clock, monkeypatch, spoilt):
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.down("clock", spoilt, 3, 5)
    bot.clock.skip_to(bot.at(3, time(9)))
    clock = real_clock(bot)
    with pytest.raises(Unavailable):
        clock.now()
    monkeypatch.setattr(clocks, "HEADER_AFTER_SECONDS", 0)
    assert abs(clock.now() - bot.clock.now()) < timedelta(hours=1) and clock.failure


def test_exits_go_on_their_days_while_the_clock_is_down(serve, real_clock, monkeypatch):
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.down("clock", "error", 3, 5)
    monkeypatch.setattr(clocks, "STAND_IN_REFRESH_SECONDS", 3600)
    for day in (3, 4, 5):
        bot.clock.skip_to(bot.at(day, time(9, 40)))
        clock = real_clock(bot)
        with patch.dict(os.environ, KEYS), patch.object(bot.fake, "clock", clock):
            context = bot.fake.context(bot.context.settings, bot.store, bot.folder)
        bot.daemon = Daemon(context, bot.folder, "paper", {})
        with patch.object(clocks, "HEADER_AFTER_SECONDS", 1e9):
            bot.daemon.tick()
        assert "the time is not known" in bot.command("health").out
        with patch.object(clocks, "HEADER_AFTER_SECONDS", 0):
            bot.daemon.tick()
        assert bot.is_healthy and "clock cannot be read" in bot.attention
    assert exits(bot) == DUE and bot.warnings() == [(3, "fallback")]


@pytest.mark.parametrize("text", [None, "def broken(:"], ids=["missing", "broken"])
def test_run_looks_after_open_trades_whose_rule_cannot_be_loaded(tmp_path, text):
    rule, _ = moody_rule(tmp_path)
    with service(tmp_path, PRICES, SETTINGS | {"signal.rule": rule}) as bot:
        bot.run_to(3).clock.skip_to(bot.at(4, time(9, 40)))
        (tmp_path / "moody.py").write_text(text) if text else (tmp_path / "moody.py").unlink()
        bot.release()
        settings = [
            f"--set={name}={','.join(value) if isinstance(value, list) else value}"
            for name, value in bot.settings.items()
        ]
        with spawn("run", "--state", bot.folder, *settings, **bot.environment) as process:
            try:
                wait_for(
                    lambda: process.poll() or "CCC" not in bot.broker.records.balances.positions
                )
                assert process.poll() is None
            finally:
                process.terminate()
        assert set(bot.broker.positions()) == {"EEE", "FFF"}
        with visit(bot.folder) as store:
            assert "cannot be loaded" in store.journal.events_of("rule")[0].message


def test_run_refuses_a_rule_that_cannot_be_loaded_when_nothing_is_open(serve, tmp_path):
    environment = serve(PRICES, SETTINGS).environment
    ended = pairsbot("run", "--set", "signal.rule=gone.py:Gone", **environment)
    assert ended.status == 2 and "gone.py" in ended.err


def test_importing_the_store_leaves_a_notebook_s_sqlite_alone():
    program = """
import sqlite3
before = dict(sqlite3.adapters), dict(sqlite3.converters)
from bot.store.store import memory_store
memory_store()
assert (sqlite3.adapters, sqlite3.converters) == before, sqlite3.adapters
"""
    subprocess.run([sys.executable, "-c", program], check=True)
