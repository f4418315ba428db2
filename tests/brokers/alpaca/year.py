"""Run the daemon against the fake that the environment names, and print what it took, as JSON.

python -m tests.brokers.alpaca.year STATE_FOLDER START SESSIONS
"""

import json
import sys
import time
from bisect import bisect_left
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import psutil
import requests

from bot.brokers.alpaca.context import alpaca_context, source
from bot.core.config import load_settings
from bot.core.records import Job
from bot.research.replay import SILENT
from bot.service.daemon import Daemon
from bot.store.store import own
from tests.support.fake_alpaca.process import LeadingClock

LATENCY_SECONDS = 0.25  # of each request, on the simulated clock


def peak_megabytes():
    """Linux's own figure. `getrusage` would count the memory of the process that started this."""
    status = Path("/proc/self/status")
    if not status.exists():
        return psutil.Process().memory_info().rss / 1e6
    return int(status.read_text(encoding="utf-8").partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main(folder, start, sessions):
    settings = load_settings()
    clock, sent, jobs, memory = LeadingClock(start, settings.alpaca.url), [], [], []
    send = requests.Session.send

    def counted(session, request, **options):
        if "/fake/" not in request.url:
            sent.append(clock.now())
            clock.sleep(LATENCY_SECONDS)
        return send(session, request, **options)

    def measure(name, work):
        count, began, cpu = len(sent), clock.now(), time.process_time()
        work()
        seconds = (clock.now() - began).total_seconds()
        jobs.append((name, len(sent) - count, seconds, time.process_time() - cpu))

    with own(folder) as store, patch.object(requests.Session, "send", counted):
        context = alpaca_context(settings, store, folder, SILENT, _NoSkipping(clock))
        daemon = Daemon(context, folder, "paper", source(settings))
        measure("first_start", daemon.tick)
        watched = store.plans.outlook().signals.watched.rows()
        while len(memory) < sessions:
            due = daemon.upcoming
            clock.skip_to(due.at)
            measure(due.job, daemon.tick)
            assert daemon.upcoming.at > due.at, daemon.health()
            if due.job is Job.CLOSE:
                memory.append(psutil.Process().memory_info().rss / 1e6)
        minute = timedelta(minutes=1)
        first_day = store.book.trade(1).entered
        first_orders = store.orders.between(first_day, first_day)
        times = [order.created for order in first_orders]
        opening = max(times) - min(times)
        report = {
            "first_morning": [len(first_orders), opening.total_seconds()],
            "jobs": jobs,
            "busiest_minute": max(bisect_left(sent, at + minute) - n for n, at in enumerate(sent)),
            "z_scores": [decision.z for decision in watched],
            "universe": store.plans.last_reset().funnel,
            "trades": len(store.book.trades()),
            "megabytes": memory,
            "peak_megabytes": peak_megabytes(),
            "cache_megabytes": sum(f.stat().st_size for f in (folder / "prices").iterdir()) / 1e6,
        }
    print(json.dumps(report))


class _NoSkipping:
    """As the real clock, it leaves waiting to the caller, so that a tick is only work."""

    def __init__(self, clock):
        self.now, self.sleep = clock.now, clock.sleep

    def skip_to(self, moment):
        pass


if __name__ == "__main__":
    main(Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2]), int(sys.argv[3]))
