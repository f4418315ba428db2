"""The daemon in this process: the real scheduler, on a fast clock."""

import sqlite3
import threading
from datetime import time

import pytest

import bot
from bot.analytics.results import Results
from bot.core.config import as_settings
from bot.core.errors import Unavailable
from bot.core.records import Job
from bot.core.session import moment
from bot.core.trade import Stage
from bot.research.scenario import Scenario
from bot.service import daemon as daemon_module
from bot.service.daemon import Daemon
from bot.service.demo import demo_context
from bot.service.health import read_health
from bot.service.operator import ask
from bot.store.backups import backups
from bot.store.store import own
from tests.support.contexts import events, run_to, scripted_context, trading_day
from tests.support.invariants import check_all


@pytest.fixture
def store(tmp_path):
    with own(tmp_path) as opened:
        yield opened


def daemon_for(context, folder):
    return Daemon(context, folder, "paper", {}, tick_seconds=0.001)


@pytest.mark.parametrize("end", ["2008-02-08", pytest.param("2008-12-31", marks=pytest.mark.slow)])
def test_the_daemon_and_a_replay_give_the_same_orders_on_real_prices(shared, tmp_path, store, end):
    data = shared / "data"
    prices = bot.load_prices(data / "sp500_wiki_2000_2016.parquet")
    period = {
        "start": "2008-01-01",
        "end": end,
        "membership": data / "sp500_membership.csv",
    }
    scenario = Scenario.load(prices, **period)
    context = demo_context(scenario, as_settings(None), store, tmp_path)
    Daemon(context, tmp_path, "demo", scenario.source, 0.001).run()
    summary = Results(store).summary
    assert summary == bot.replay(prices, **period).summary
    assert summary["trades"] > 30


def test_each_close_is_backed_up_and_old_backups_go(tmp_path, store):
    context = scripted_context([3] * 6, {"backups.keep": 3}, store=store, mode="paper")
    daemon_for(context, tmp_path).run()
    kept = [path.name[-13:-3] for path in backups(tmp_path)]
    assert kept == [str(trading_day(context, number)) for number in (2, 3, 4)]
    assert not read_health(tmp_path).running


def test_a_suspended_laptop_wakes_up_to_what_is_due(tmp_path, store):
    context = scripted_context([3, -0.1, -0.1, -0.1, 0], store=store, mode="paper")
    daemon = daemon_for(context, tmp_path)
    wakes = moment(trading_day(context, 4), time(13))
    daemon.after_each = lambda due: due.job is Job.TEND and context.clock.skip_to(wakes)
    daemon.run()
    assert len(events(context, "missed")) == 2
    assert [order.created for order in store.orders.between()][-1] == wakes
    check_all(store, context.broker)


def test_a_full_disk_sends_nothing_and_trading_goes_on_once_there_is_room(tmp_path, store):
    context = run_to(scripted_context([3, 3, 3], store=store, mode="paper"), 1, time(9, 34))
    daemon, commit = daemon_for(context, tmp_path), store.db.commit

    def no_room():
        if store.orders.live():
            raise sqlite3.OperationalError("database or disk is full")
        commit()

    store.db.commit = no_room
    while context.clock.now() < moment(trading_day(context, 1), time(9, 55)):
        daemon.tick()
    assert not context.broker.records.reports
    assert "disk is full" in events(context, "job_failed")[0].message
    assert "tend is overdue" in daemon.health().problem

    store.db.commit = commit
    daemon.run()
    assert [trade.stage for trade in store.book.trades()] == [Stage.OPEN]
    assert daemon.health().problem is None
    check_all(store, context.broker)


def test_a_broker_that_is_down_at_the_start_is_waited_for(tmp_path, store, monkeypatch):
    context = scripted_context([3, 3], store=store, mode="paper")
    account, back = context.broker.account, moment(trading_day(context, 0), time(0, 20))

    def flaky():
        if context.clock.now() < back:
            raise Unavailable("no route")
        return account()

    monkeypatch.setattr(context.broker, "account", flaky)
    daemon_for(context, tmp_path).run()
    assert len(events(context, "job_failed")) == 1
    assert len(store.book.trades()) == 1


def test_a_hung_job_fails_the_health_check_and_then_ends_the_process(tmp_path, store, monkeypatch):
    context = scripted_context([3, 3], store=store, mode="paper")
    daemon, released, seen = daemon_for(context, tmp_path), threading.Event(), []

    def hang(*_):
        monkeypatch.setattr(daemon_module, "STUCK_BEATS", 2)
        monkeypatch.setattr(daemon_module, "HUNG_BEATS", 4)
        released.wait(30)
        return {}

    def exit_(status):
        seen.append((status, read_health(tmp_path).problem))
        daemon.stopping.set()
        released.set()

    monkeypatch.setattr(context.market, "closes", hang)
    monkeypatch.setattr(daemon_module, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(daemon_module.os, "_exit", exit_)
    daemon.run()
    assert seen == [(1, "close is stuck")]
    assert len(events(context, "hung")) == 1


def test_a_request_reaches_a_running_daemon(tmp_path, store, monkeypatch):
    context = run_to(scripted_context([3, 3, 3], store=store, mode="paper"), 1, time(12))
    monkeypatch.setattr(context.clock, "skip_to", lambda _: None)  # as a real clock does
    daemon = daemon_for(context, tmp_path)
    thread = threading.Thread(target=daemon.run)
    thread.start()
    try:
        assert "closing 1 trade" in ask(tmp_path, context.settings, "flatten")
        assert ask(tmp_path, context.settings, "reconcile") == "the book matches the broker"
        assert read_health(tmp_path).running
    finally:
        daemon.stopping.set()
        thread.join()
    assert context.broker.positions() == {}
