import json
import threading
from datetime import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import structlog

from bot.analytics.status import status
from bot.core.config import as_settings
from bot.core.errors import InputError
from bot.core.health import Health
from bot.service.alerts import alert_jobs
from bot.service.daemon import Daemon
from bot.service.health import write_heartbeat
from bot.store.store import own
from tests.support.contexts import (
    flat,
    pairs_context,
    prices_of,
    run_to,
    run_to_targets,
    scripted_context,
    stretched,
)

SECRET = "s3cr3t-token"


class Inbox(ThreadingHTTPServer):
    """A receiver on loopback, which can be down or hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Slot)
        self.messages, self.status = [], 200
        self.called, self.released = threading.Event(), threading.Event()
        self.released.set()
        self.address = f"127.0.0.1:{self.server_port}/{SECRET}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Slot(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.called.set()
        self.server.released.wait()
        if self.server.status == 200:
            self.server.messages.append(json.loads(body or "{}"))
        self.send_response(self.server.status)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def inboxes():
    both = [Inbox(), Inbox()]
    yield both
    for inbox in both:
        inbox.released.set()
        inbox.shutdown()
        inbox.server_close()


@pytest.fixture
def context(tmp_path):
    with own(tmp_path) as store:
        yield scripted_context([3, 3, 5, 5], store=store, mode="paper")


def jobs_for(folder, inboxes, log=None, query=""):
    urls = [f"json://{inbox.address}{query}" for inbox in inboxes]
    return alert_jobs(
        folder,
        as_settings({"alerts.urls": urls, "account.name": "Wide"}),
        log or structlog.get_logger(),
    )


def deliver(jobs):
    for job, _ in jobs:
        job()


def test_alerts_outlast_a_dead_receiver_and_a_restart_and_arrive_once(tmp_path, context, inboxes):
    dead, live = inboxes
    dead.status = 503
    with structlog.testing.capture_logs() as lines:
        jobs = jobs_for(tmp_path, inboxes)
        run_to(context, 3)
        deliver(jobs)
    assert (len(dead.messages), len(live.messages)) == (0, 1)
    assert "did not reach address 1" in lines[0]["event"]

    dead.status = 200
    for _ in range(2):
        deliver(jobs_for(tmp_path, inboxes))
    assert dead.messages == live.messages
    for words in ("opened AAA/BBB", "failed its retest", "closed AAA/BBB", "equity 9"):
        assert words in dead.messages[0]["message"]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert SECRET.encode() not in stored + repr(lines).encode()


def test_a_new_receiver_is_not_sent_the_past(tmp_path, context, inboxes):
    run_to(context, 3)
    deliver(jobs_for(tmp_path, inboxes))
    assert not inboxes[0].messages


def test_a_flood_is_one_short_message_that_leads_with_the_warning(tmp_path, context, inboxes):
    jobs = jobs_for(tmp_path, inboxes[:1])
    for number in range(500):
        context.notifier.tell("warning", "mismatch", "AAA", "it differs")
        context.notifier.tell("notice", "summary", f"day {number}", f"day {number}")
    deliver(jobs)
    (message,) = inboxes[0].messages
    lines = message["message"].splitlines()
    assert (message["title"], len(lines)) == ("Wide needs attention: mismatch", 21)
    assert lines[0].endswith("it differs") and lines[-2].endswith("day 499")


def test_markup_in_a_broker_s_message_stays_text(tmp_path, context, inboxes):
    jobs = jobs_for(tmp_path, inboxes[:1], query="?format=html")
    context.notifier.tell("warning", "refused", "AAA", "<script>alert(1)</script>")
    deliver(jobs)
    assert "&lt;script&gt;" in inboxes[0].messages[0]["message"]


def test_a_receiver_that_hangs_delays_no_order(tmp_path, context, inboxes):
    inbox = inboxes[0]
    inbox.released.clear()
    jobs = jobs_for(tmp_path, [inbox], query="?rto=60")
    context.notifier.tell("notice", "test", "test", "first")
    daemon = Daemon(context, tmp_path, "paper", {}, 0.001, jobs, lambda _: inbox.called.wait(30))
    daemon.run()
    assert inbox.called.is_set() and not inbox.messages
    assert len(context.broker.records.reports) == 4


def test_the_monitor_is_called_only_while_the_daemon_is_healthy(tmp_path, context, inboxes):
    settings = as_settings({"alerts.heartbeat_url": f"http://{inboxes[0].address}"})
    jobs = alert_jobs(tmp_path, settings, structlog.get_logger())
    for problem in ("prepare is stuck", None):
        write_heartbeat(tmp_path, Health(True, problem))
        deliver(jobs)
    assert len(inboxes[0].messages) == 1


@pytest.mark.parametrize("name", ["alerts.urls", "alerts.heartbeat_url"])
def test_a_bad_address_is_named_but_not_shown(tmp_path, context, name):
    with pytest.raises(InputError, match=name) as error:
        alert_jobs(tmp_path, as_settings({name: f"nosuch://{SECRET}"}), None)
    assert SECRET not in str(error.value)


def test_a_morning_s_trades_are_one_message_and_waiting_for_it_is_no_trouble(tmp_path, inboxes):
    names = [f"S{number:02}" for number in range(100)]
    closes = {name: flat(2) if n % 2 else stretched([3, 3]) for n, name in enumerate(names)}
    pairs = [f"{y}/{x}" for y, x in zip(names[::2], names[1::2], strict=True)]
    wide = {"selection.max_pairs": 50, "sizing.leg": 0.01}
    with own(tmp_path) as store:
        context = run_to(
            pairs_context(prices_of(closes), pairs, wide, store=store, mode="paper"), 0
        )
        jobs = jobs_for(tmp_path, inboxes[:1])
        rounds = []

        def submit(ticket, submit=context.broker.submit):
            """The courier makes a round at every order."""
            deliver(jobs)
            rounds.append(status(store, Health(True, None)))
            return submit(ticket)

        context.broker.submit = submit
        run_to(context, 1, time(12))
        deliver(jobs)
    (message,) = inboxes[0].messages
    assert message["title"] == "Wide: 50 opened" and "S00/S01" in message["message"]
    assert any(found.unsent_alerts for found in rounds)
    assert not any(found.attention for found in rounds)


def test_a_warning_does_not_wait_for_the_morning_s_trades(tmp_path, context, inboxes):
    jobs = jobs_for(tmp_path, inboxes[:1])
    run_to_targets(context, 1).notifier.tell("warning", "mismatch", "ZZZ", "it differs")
    deliver(jobs)
    assert context.store.book.unsettled() and "it differs" in inboxes[0].messages[0]["message"]


def test_an_alert_that_was_not_taken_needs_attention(tmp_path, context, inboxes):
    inboxes[0].status, jobs = 503, jobs_for(tmp_path, inboxes[:1])
    context.notifier.tell("notice", "test", "test", "first")
    deliver(jobs)
    assert status(context.store, Health(True, None)).attention == ["1 alert not delivered yet"]
