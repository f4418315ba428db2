"""Build the image and run it against the fake server: `make image-check`, as root, with buildah.

BASE_IMAGE names the base. BUILD_OPTIONS are passed on to `buildah bud`.
"""

import json
import os
import shlex
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

import psutil

from bot.brokers.simulated.prices import SimulatedPrices
from bot.market.synthetic import synthetic_market
from bot.service.health import read_health
from bot.store.store import visit
from tests.support.command import wait_for
from tests.support.fake_alpaca.__main__ import RunningClock
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
from tests.support.invariants import check_all

IMAGE, USER = "pairsbot-check", 10001


def buildah(*arguments):
    return subprocess.check_output(["buildah", *arguments], text=True).strip()


def build():
    base = [f"--build-arg=BASE_IMAGE={name}" for name in [os.getenv("BASE_IMAGE")] if name]
    options = shlex.split(os.getenv("BUILD_OPTIONS", ""))
    buildah("bud", "--format=docker", f"--tag={IMAGE}", *base, *options, ".")
    config = json.loads(buildah("inspect", IMAGE))["Docker"]["config"]
    assert config["Healthcheck"]["Test"] == ["CMD", "pairsbot", "health"]
    assert "APCA" not in json.dumps(config)
    return config["Entrypoint"] + config["Cmd"]


def check(container, command, state):
    simulated = SimulatedPrices(synthetic_market().prices)
    session = simulated.sessions[-100]
    now = session.open + timedelta(minutes=6)
    # Its time must pass: the client paces a wide morning's requests by it.
    with fake_alpaca(simulated, now, clock=RunningClock(now, speed=1)) as fake:
        environment = KEYS | {"PAIRSBOT_ALPACA__URL": fake.url, "PAIRSBOT_DASHBOARD__PORT": "0"}
        environment["PAIRSBOT_SIGNAL__ENTRY"] = "0.5"  # so that it trades on its first day
        options = [f"--env={name}={value}" for name, value in environment.items()]
        inside = ["buildah", "run", f"--volume={state}:/app/state", *options, container, "--"]

        def kernels():
            listing = ["find", "/var/cache/pairsbot", "-name", "*.nbc", "-printf", "%p %T@\n"]
            return sorted(subprocess.check_output([*inside, *listing]).splitlines())

        compiled = kernels()
        for next_job in ("close", "prepare"):
            runner = subprocess.Popen([*inside, *command])
            wait_for(lambda job=next_job: read_health(state).next_job == job)
            assert subprocess.call([*inside, "pairsbot", "health"]) == 0
            daemon = psutil.Process(runner.pid).children(recursive=True)[-1]
            assert daemon.uids().effective == USER
            daemon.terminate()
            assert runner.wait(70) == 0
            assert subprocess.call([*inside, "pairsbot", "health"]) == 1
            fake.clock.skip_to(session.close + timedelta(minutes=30))
        again = set(kernels()) - set(compiled)
        assert compiled and not again, f"these kernels were compiled again: {again}"
        with visit(state) as store:
            assert store.book.active()
            check_all(store, fake.broker)


if __name__ == "__main__":
    start_command = build()
    working = buildah("from", "--pull-never", IMAGE)
    try:
        with tempfile.TemporaryDirectory() as volume:
            os.chown(volume, USER, USER)
            check(working, start_command, Path(volume))
    finally:
        buildah("rm", working)
    print("the image builds, trades as a plain user, stops cleanly and resumes from its volume")
