"""The first start at any hour, and a year with as many assets as Alpaca lists."""

import json
import math
import os
import subprocess
import sys
from datetime import date, time
from statistics import median

import pytest
import structlog

from bot.brokers.alpaca.context import source
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.session import moment
from bot.engine.engine import Engine
from bot.engine.execute import preview
from bot.engine.startup import start
from bot.service.daemon import PAIRS_INTRODUCED, Daemon
from bot.store.store import memory_store, own
from tests.support.fake_alpaca.process import CHECKOUT, fake_process
from tests.support.fake_alpaca.server import fake_alpaca

FRIDAY, SATURDAY, MONDAY = date(2022, 2, 25), date(2022, 2, 26), date(2022, 2, 28)


@pytest.mark.parametrize(
    ("now", "first_day"),
    [
        (moment(SATURDAY, time(11)), MONDAY),
        (moment(FRIDAY, time(14)), FRIDAY),
        (moment(FRIDAY, time(16, 5)), MONDAY),
    ],
)
def test_a_first_start_shows_the_pairs_at_once(prices, tmp_path, now, first_day):
    settings = as_settings({})
    with fake_alpaca(SimulatedPrices(prices), now) as fake:
        context = fake.context(settings, memory_store(), tmp_path)
        start(context, "paper", source(settings))
        found = preview(context, Engine(context).next().session)
    assert found.signals.day == first_day and fake.clock.now() == now
    decisions = found.signals.watched.rows()
    assert len(decisions) >= 3 and all(math.isfinite(d.z) for d in decisions)
    assert not fake.requests("POST .*")


def test_the_daemon_logs_the_pairs_when_first_started_late_in_a_session(prices, tmp_path):
    settings, captured = as_settings({}), structlog.testing.LogCapture()
    log = structlog.wrap_logger(None, processors=[captured])
    with (
        fake_alpaca(SimulatedPrices(prices), moment(FRIDAY, time(14))) as fake,
        own(tmp_path) as store,
    ):
        Daemon(
            fake.context(settings, store, tmp_path, log), tmp_path, "paper", source(settings)
        ).tick()
        decided = {d.pair: round(d.z, 2) for d in store.plans.decisions(FRIDAY)}
    logged = {entry["pair"]: entry["z"] for entry in captured.entries if "z" in entry}
    assert logged == dict(list(decided.items())[:PAIRS_INTRODUCED]) != {}


def run_daemon(folder, stocks, assets, start, sessions):
    options = ("--stocks", stocks, "--assets", assets, "--days", 530, "--at", start, "--speed", 0)
    with fake_process(*options) as environment:
        command = [sys.executable, "-m", "tests.brokers.alpaca.year", folder, start, str(sessions)]
        done = subprocess.run(
            command, env=os.environ | environment, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True
        )
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "sessions"), [("2022-01-08T16:00:00Z", 252), ("2022-01-07T19:00:00Z", 2)]
)
def test_thirty_thousand_assets(tmp_path, start, sessions):
    """A Saturday, and 14:00. The server is another process, so the memory is the bot's alone."""
    report = run_daemon(tmp_path, 5000, 30_000, start, sessions)
    jobs, memory = report.pop("jobs"), report.pop("megabytes")
    z_scores = report.pop("z_scores")
    print(report, "megabytes after each 21 closes:", [round(size) for size in memory[::21]])
    for name in dict.fromkeys(job[0] for job in jobs):
        figures = list(zip(*(job[1:] for job in jobs if job[0] == name), strict=True))
        print(name, "requests, seconds, CPU:", [(median(f), max(f)) for f in figures])

    assert (report["universe"]["eligible"], report["universe"]["universe"]) == (5000, 500)
    assert len(z_scores) >= 10 and all(map(math.isfinite, z_scores))
    assert report["busiest_minute"] < 200
    assert max(job[2] for job in jobs if job[0] in ("first_start", "prepare")) < 10 * 60
    assert report["first_morning"][1] < 15 * 60
    assert report["peak_megabytes"] < 600
    # The first half holds several resets, after which the allocator has what it needs.
    half = len(memory) // 2
    assert max(memory[half:]) < max(memory[:half]) + 20
