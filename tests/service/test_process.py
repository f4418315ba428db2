"""The daemon as a real process: killed, stopped and started again."""

import json
import random
import signal
import subprocess
import threading
import time
from datetime import datetime, timedelta

import pytest

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.session import moment
from bot.market.synthetic import synthetic_market
from bot.service.demo import BROKER_JOURNAL
from bot.service.health import clear_heartbeat, read_health
from bot.store.store import DATABASE, visit
from tests.engine.test_faults import JOINT
from tests.support.command import pairsbot, spawn, wait_for
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
from tests.support.invariants import check_all, check_orders

WARM_UP = JOINT["selection.formation_days"]
OPTIONS = [f"--set={name}={value}" for name, value in JOINT.items()]


def look(folder, question):
    if not read_health(folder).running:
        return None
    with visit(folder) as store:
        return None if store.journal.is_new() else question(store)


@pytest.fixture
def fake():
    simulated = SimulatedPrices(synthetic_market(0, 8, WARM_UP + 40, pairs=0, breaking=0).prices)
    with fake_alpaca(simulated, moment(simulated.days[WARM_UP]), as_settings(JOINT)) as server:
        yield server


@pytest.fixture
def run(fake, tmp_path):
    processes = []

    def start(**environment):
        settings = {"PAIRSBOT_ALPACA__URL": fake.url, "PAIRSBOT_DASHBOARD__PORT": "0"}
        with (tmp_path / "log").open("ab") as log:
            options = KEYS | settings | environment
            processes.append(spawn("run", "--state", tmp_path, *OPTIONS, stderr=log, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_run_trades_in_any_time_zone_obeys_the_operator_and_stops_on_sigterm(fake, run, tmp_path):
    fake.clock.skip_to(fake.broker.market.prices.sessions[WARM_UP].open + timedelta(minutes=10))
    process = run(TZ="Pacific/Kiritimati")
    wait_for(lambda: look(tmp_path, lambda s: any(t.opened for t in s.book.trades())))
    assert pairsbot("health", "--state", tmp_path).status == 0
    assert run().wait(60) == 2  # a second daemon
    assert pairsbot("pause", "--state", tmp_path).status == 0
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert pairsbot("health", "--state", tmp_path).status == 1

    assert fake.broker.positions()
    outcome = pairsbot("flatten", "--state", tmp_path, f"--set=alpaca.url={fake.url}", **KEYS)
    assert outcome.out.endswith("done\n")
    assert fake.broker.positions() == {}
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(key.encode() in written for key in KEYS.values())


@pytest.mark.parametrize("kills", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_run_survives_kill_9(fake, run, tmp_path, kills):
    dice, sessions = random.Random(kills), iter(fake.broker.market.prices.sessions[WARM_UP:])
    countdown, has_come = [0], threading.Event()

    def count(request, reply):
        countdown[0] -= 1
        if countdown[0] == 0:
            has_come.set()

    def is_waiting_for(job):
        health = read_health(tmp_path)
        return health.next_job == job and datetime.fromisoformat(health.next_at) > fake.clock.now()

    fake.observers.append(count)
    for kill in range(kills):
        if kill % 2 == 0:  # a new day, which also leaves the last one to be closed
            session = next(sessions)
            fake.clock.skip_to(session.open + timedelta(minutes=6))
        has_come.clear()
        clear_heartbeat(tmp_path)
        countdown[0] = dice.randint(1, 45)
        process = run()
        # It may have less to do than that, and then it is killed while it waits.
        wait_for(lambda: has_come.wait(0.1) or is_waiting_for("close"))
        time.sleep(dice.random() / 100)
        process.kill()
        process.wait()
        if (tmp_path / DATABASE).exists():
            with visit(tmp_path) as store:
                check_orders(store, fake.broker)

    for at, then in ((fake.clock.now(), "close"), (session.close, "prepare")):
        fake.clock.skip_to(at + timedelta(minutes=30))
        clear_heartbeat(tmp_path)
        process = run()
        wait_for(lambda then=then: is_waiting_for(then))
        process.terminate()
        assert process.wait(60) == 0
    with visit(tmp_path) as store:
        check_all(store, fake.broker)
        assert len(store.book.trades()) > kills / 2
        assert not store.book.blocks() and not store.journal.state().intruder


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_a_killed_and_resumed_demo_ends_as_an_undisturbed_one(tmp_path, kills):
    dice, options = random.Random(kills), ["--end", "2022-03-01"] if kills < 10 else []

    def broker_records():
        journal = tmp_path / BROKER_JOURNAL
        return journal.read_bytes().count(b"\n") if journal.exists() else 0

    for _ in range(kills):
        enough = broker_records() + dice.randint(1, 20)
        process = spawn("demo", "--state", tmp_path, *options)
        wait_for(lambda enough=enough: broker_records() >= enough)
        time.sleep(dice.random() / 50)
        process.kill()
        assert process.wait() != 0, "it ended before the kill"
    process = spawn("demo", "--state", tmp_path, "--json", stdout=subprocess.PIPE)
    assert json.loads(process.communicate()[0]) == pairsbot("demo", *options, "--json").json
