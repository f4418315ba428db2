"""Disasters from start to end: the real commands, the real client and the fake server."""

import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import time, timedelta
from functools import partial

import numpy as np
import pytest

from bot.core.broker import CorporateAction
from bot.core.config import as_settings
from bot.core.money import dollars
from bot.core.session import moment
from bot.core.trade import Stage
from bot.service.daemon import Daemon
from bot.store.backups import backups
from bot.store.store import DATABASE, own, visit
from tests.service.test_alerts import deliver, inboxes, jobs_for  # noqa: F401
from tests.support.command import pairsbot
from tests.support.contexts import (
    SCRIPTED,
    WARM_UP,
    flat,
    prices_of,
    run_to,
    scripted_context,
    stretched,
)
from tests.support.fake_alpaca.server import KEYS
from tests.support.fake_alpaca.stories import day_of
from tests.support.invariants import check_all
from tests.support.raw_market import raw_alpaca

SETTINGS = SCRIPTED | {"selection.pairs": "AAA/BBB,CCC/DDD", "dashboard.enabled": "false"}
NOON = time(12)


def two_trades():
    """AAA/BBB is held from day 1 to day 3, and CCC/DDD from day 3 on."""
    closes = {"AAA": stretched([3, 3, -0.1] + [0] * 5), "CCC": stretched([0, 0] + [3] * 6)}
    return prices_of(closes | {"BBB": flat(8), "DDD": flat(8)})


class Operator:
    """Types commands, which run on the fake server's fast clock."""

    def __init__(self, fake, state, monkeypatch):
        self.fake, self.state, self._monkeypatch = fake, state, monkeypatch
        self.days = fake.broker.market.prices.days[WARM_UP:]
        monkeypatch.setattr("bot.brokers.alpaca.context.AlpacaClock", lambda *_: fake.clock)

    def types(self, *arguments, state=None):
        settings = SETTINGS | {"alpaca.url": self.fake.url}
        options = [f"--set={name}={value}" for name, value in settings.items()]
        return pairsbot(*arguments, "--state", state or self.state, *options, **KEYS)

    def runs_to(self, number, hour=time(23), state=None, meanwhile=lambda: None):
        """`pairsbot run`, stopped at that New York time on a trading day."""
        clock, stopping = self.fake.clock, threading.Event()
        end, skip_to = moment(self.days[number], hour), clock.skip_to

        def skip_or_stop(at):
            skip_to(min(at, end))
            meanwhile()
            if at >= end:
                stopping.set()

        with self._monkeypatch.context() as patch:
            patch.setattr(clock, "skip_to", skip_or_stop)
            daemon = partial(Daemon, tick_seconds=0.001, stopping=stopping)
            patch.setattr("bot.service.paper.Daemon", daemon)
            return self.types("run", state=state)

    def sent(self):
        return [request.body["symbol"] for request in self.fake.requests("POST /v2/orders")]

    def reads(self, question, state=None):
        with visit(state or self.state) as store:
            return question(store)

    def alerts(self, kind, state=None):
        return [e.message for e in self.reads(lambda s: s.journal.events_of(kind), state)]

    def trades(self):
        return self.reads(lambda store: store.book.trades())

    def finds_nothing_lost(self):
        self.reads(lambda store: check_all(store, self.fake.broker))


@pytest.fixture
def operator_on(tmp_path, monkeypatch):
    @contextmanager
    def set_up(prices, actions=(), **options):
        now = moment(day_of(prices, 0))
        with raw_alpaca(prices, actions, now, as_settings(SETTINGS), **options) as fake:
            yield Operator(fake, tmp_path / "state", monkeypatch)

    return set_up


@pytest.fixture
def operator(operator_on):
    """The first trade is open, its day is closed and backed up, and the daemon has stopped."""
    with operator_on(two_trades()) as found:
        outcome = found.runs_to(1)
        assert (outcome.status, found.sent()) == (0, ["AAA", "BBB"]), outcome.err
        yield found


@pytest.fixture
def disk():
    """Call it with False, and this process cannot write a byte to any file."""
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def set_room(has_room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft if has_room else 0, hard))

    yield set_room
    set_room(True)


def damage(path, table="decisions"):
    """Spoil a table's first page."""
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]
        ).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def assert_one_line(outcome, words):
    assert (outcome.status, outcome.err.count("\n")) == (2, 1) and words in outcome.err, outcome


def test_a_disk_that_fills_up_between_two_legs(operator, disk):
    fake, sent_while_full = operator.fake, []
    freed = moment(operator.days[3], time(9, 50))

    def fill_up(request, _):
        if request.method == "POST" and request.at < freed:
            sent_while_full.append(request.body["symbol"])
            disk(False)

    fake.observers.append(fill_up)
    outcome = operator.runs_to(3, meanwhile=lambda: fake.clock.now() >= freed and disk(True))
    disk(True)
    assert outcome.status == 0 and "disk" in outcome.err
    assert len(sent_while_full) == 1
    assert [trade.stage for trade in operator.trades()] == [Stage.CLOSED, Stage.OPEN]
    assert len(operator.sent()) == 6
    operator.finds_nothing_lost()


def test_a_full_disk_does_not_repeat_an_alert(tmp_path, inboxes, disk):  # noqa: F811
    with own(tmp_path) as store:
        jobs = jobs_for(tmp_path, inboxes[:1])
        run_to(scripted_context([3, 3], store=store, mode="paper"), 1)
        disk(False)
        try:
            for _ in range(3):
                deliver(jobs)
        finally:
            disk(True)
        deliver(jobs)
        assert len(inboxes[0].messages) == 1 and not store.journal.unsent()


@pytest.mark.parametrize(
    "spoil",
    [damage, lambda path: path.write_bytes(b""), lambda path: path.unlink()],
    ids=["damaged", "emptied", "deleted"],
)
def test_a_lost_database_is_refused_and_a_restore_brings_back_the_open_trade(operator, spoil):
    spoil(operator.state / DATABASE)
    assert_one_line(operator.runs_to(2), "pairsbot restore")
    assert "the book matches the broker" in operator.types("restore").out
    assert operator.types("resume").status == operator.runs_to(3).status == 0
    assert [trade.exit_reason for trade in operator.trades()] == ["converged", None]
    operator.finds_nothing_lost()


def test_damage_that_the_daemon_never_reads_does_not_spread_to_the_backups(operator):
    before = backups(operator.state)
    damage(operator.state / DATABASE, "screenings")
    outcome = pairsbot("backup", "--state", operator.state)
    assert outcome.status == 1 and "pairsbot restore" in outcome.err
    assert backups(operator.state) == before


def test_a_damaged_backup_is_refused_by_name(operator):
    damage(latest := backups(operator.state)[-1])
    assert_one_line(outcome := operator.types("restore"), "an older backup")
    assert latest.name in outcome.err


def test_a_restore_from_an_older_backup(operator):
    older = backups(operator.state)[-1]
    operator.runs_to(4, NOON)
    assert "took in 4 orders; the book matches" in operator.types("restore", older).out
    operator.runs_to(5)
    assert operator.fake.broker.positions() == {} and len(operator.sent()) == 8
    assert not operator.alerts("mismatch")
    operator.finds_nothing_lost()


def test_a_second_daemon_on_a_copy_of_the_state(operator, tmp_path):
    copy = shutil.copytree(operator.state, tmp_path / "copy")
    operator.runs_to(3, time(9, 36))
    operator.runs_to(3, time(10), state=copy)
    assert "reconcile --adopt" in operator.alerts("intruder", copy)[0]
    assert_one_line(operator.types("resume", state=copy), "reconcile --adopt")
    operator.runs_to(3)
    assert len(operator.sent()) == 6 and not operator.alerts("intruder")
    operator.finds_nothing_lost()


def test_a_leg_closed_by_hand(operator):
    fake = operator.fake
    fake.clock.skip_to(moment(operator.days[2], NOON))
    fake.user_order("BBB", -fake.broker.positions()["BBB"])
    operator.runs_to(2)
    assert "the book has 125 shares and the broker 0" in operator.alerts("mismatch")[0]
    assert "--accept BBB" in operator.types("reconcile").out
    assert operator.types("reconcile", "--accept", "BBB").status == 0
    operator.runs_to(3)
    assert operator.trades()[0].stage is Stage.CLOSED
    assert operator.sent().count("BBB") == 1 and set(fake.broker.positions()) == {"CCC", "DDD"}


@pytest.mark.parametrize("applies", [True, False], ids=["paid out", "left frozen"])
def test_a_merged_stock(operator_on, applies):
    prices = two_trades()
    merger = CorporateAction("BBB", "merger", day_of(prices, 2), cash=22.0)
    for frame in (prices.close, prices.open):
        frame.loc[str(merger.day) :, "BBB"] = np.nan
    with operator_on(prices, [merger], delay=timedelta(0), applies=applies) as operator:
        operator.runs_to(2)
        assert operator.types("reconcile").out.count("BBB") == (not applies)
    (trade,) = operator.trades()
    assert (trade.stage, operator.sent()) == (Stage.CLOSED, ["AAA", "BBB", "AAA"])
    assert dollars(trade.pnl) == pytest.approx(125 * 2, abs=5)
    assert "merger of BBB" in operator.alerts("corporate_action")[0]


def test_flatten_without_a_daemon_does_not_wait_for_the_data_host(operator):
    operator.fake.clock.skip_to(moment(operator.days[2], NOON))
    operator.fake.script("GET /v./(stocks|corporate).*", "503", times=1000)
    assert operator.types("flatten").out.endswith("done\n")
    assert operator.fake.broker.positions() == {}


def test_drift_fetches_its_prices_and_finds_only_a_missed_day(operator):
    assert not operator.types("drift", "--json").json["drifted"]
    operator.fake.clock.skip_to(moment(operator.days[4]))
    operator.runs_to(4)
    found = operator.types("drift", "--json").json
    assert {row["date"] for row in found["decisions"]} == {str(day) for day in operator.days[3:5]}
    assert sum(found["gap"].values()) == pytest.approx(found["pnl"] - found["replay_pnl"], abs=0.03)


def test_a_paper_account_is_compared_on_its_own_prices_and_exported(operator):
    paper, same = operator.types("compare", "--with", "classic", "--json").json["strategies"]
    assert paper["name"] == "paper" and paper["trades"]
    assert (paper["orders_hash"], paper["days"]) == (same["orders_hash"], same["days"])
    last_day = ("--start", paper["last_date"], "--out", "day.xlsx", "--json")
    day = pairsbot("export", "--state", operator.state, *last_day).json
    assert day["pnl"] == pytest.approx(day["end_equity"] - day["start_equity"], abs=0.01)
    assert (day["days"], day["notes"]) == (1, []) and day["trades"]


def test_a_tick_that_begins_just_as_the_daemon_stops_does_not_hang_the_exit(tmp_path):
    daemon = Daemon(scripted_context([0]), tmp_path, "replay", {}, tick_seconds=0.001)
    daemon.run()
    (late := threading.Thread(target=daemon.tick, daemon=True)).start()
    late.join(2)
    assert not late.is_alive()
