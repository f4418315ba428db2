"""The dashboard over loopback: who may look, what it reports, and that trading never waits."""

import json
import signal
import socket
import subprocess
import sys
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families
from structlog import wrap_logger
from structlog.testing import CapturingLogger

from bot.core.errors import InputError
from bot.core.health import Health
from bot.core.sections import DashboardSettings
from bot.engine.bookkeeping import fill_arrears
from bot.market.synthetic import synthetic_market
from bot.service import dashboard as module
from bot.service.access import Access
from bot.service.dashboard import serving
from bot.service.health import write_heartbeat
from bot.service.kept_pages import KeptPages
from bot.store.queries import snapshot
from bot.store.store import own
from bot.views.web import live
from tests.support.command import pairsbot, spawn, wait_for
from tests.support.contexts import run_to, scripted_context

PAGES = ("", "results", "selection", "settings", "pair?name=AAA/BBB", "metrics", "static/page.css")


@pytest.fixture
def context(tmp_path):
    with own(tmp_path) as store:
        yield run_to(scripted_context([3] * 8, store=store, mode="paper"), 2)


@pytest.fixture
def logged():
    return CapturingLogger()


@pytest.fixture
def serve(tmp_path, logged):
    log = wrap_logger(logged, processors=[]).bind()
    return lambda port=0, **more: serving(tmp_path, DashboardSettings(port=port, **more), log)


def get(url, method="GET", **options):
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        return session.request(method, url, timeout=30, **options)


def gauges(url):
    families = text_string_to_metric_families(get(url + "metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_it_is_read_only_on_loopback_and_answers_only_to_its_own_names(context, serve):
    with serve() as dashboard:
        url = dashboard.url
        assert url.startswith("http://127.0.0.1:")
        for page in PAGES:
            answer = get(url + page, headers={"Host": "LocalHost:1"})
            assert answer.status_code == 200
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
            assert get(url + page, "POST").status_code == 405
        for host in ("example.test", "localhost.example.test", "192.0.2.1", "[", ""):
            assert get(url, headers={"Host": host}).status_code == 400
        assert get(url + "static/state.db").status_code == 404
        answer = get(url + "pair", params={"name": "<b>"})
        assert answer.status_code == 400 and "&lt;b&gt;&#39; is not a pair" in answer.text
    with pytest.raises(requests.ConnectionError):
        get(url)


@pytest.mark.parametrize("settings", [{"host": "0.0.0.0"}, {"host": ""}, {"names": "bot.test"}])
def test_letting_others_in_without_a_token_is_refused(settings, tmp_path):
    with pytest.raises(InputError, match="needs a token"):
        Access.of(DashboardSettings(token="", **settings), tmp_path)


def test_a_token_guards_everything_but_the_bare_health(context, serve, tmp_path):
    write_heartbeat(tmp_path, Health(True, "prepare is stuck"))
    with serve(token="sésame", names="bot.test") as dashboard:
        for url in (dashboard.url + page for page in PAGES):
            assert get(url).status_code == get(url, auth=("me", "sesame")).status_code == 401
            answer = get(url, auth=(b"me", "sésame".encode()), headers={"Host": "bot.test"})
            assert answer.status_code == 200 and "sésame" not in answer.text
        assert get(url, headers={"Host": "other.test"}).status_code == 400
        assert get(dashboard.url + "healthz").json() == {"healthy": False}


def test_a_token_file_is_made_once_kept_private_and_never_logged(context, serve, tmp_path, logged):
    with serve(token_file="dashboard.token") as dashboard:
        token = (tmp_path / "dashboard.token").read_text(encoding="utf-8").strip()
        assert len(token) >= 32 and get(dashboard.url).status_code == 401
    with serve(token_file="dashboard.token") as dashboard:
        assert get(dashboard.url, headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert logged.calls and token not in str(logged.calls)
    assert sys.platform == "win32" or (tmp_path / "dashboard.token").stat().st_mode & 0o077 == 0


def test_health_and_metrics_follow_the_daemon_and_the_book(context, serve, tmp_path):
    with serve() as dashboard:
        for health, code in [(Health(True, "close is overdue"), 503), (Health(True, None), 200)]:
            write_heartbeat(tmp_path, health)
            answer, found = get(dashboard.url + "healthz"), gauges(dashboard.url)
            assert (answer.status_code, answer.json()["problem"]) == (code, health.problem)
            assert found["pairsbot_healthy",] == (code == 200)
    account = context.broker.account().equity / 1e6
    assert found["pairsbot_equity_dollars",] == pytest.approx(account, abs=0.2)
    assert found["pairsbot_open_trades",] == 1
    assert found["pairsbot_trade_z", "AAA/BBB"] == pytest.approx(3, abs=0.3)


def test_the_history_is_read_once_between_closes(context, serve, monkeypatch):
    reads, render = [], live.results_page
    monkeypatch.setattr(live, "results_page", lambda store: reads.append(1) or render(store))
    with serve() as dashboard:
        assert all("3 sessions" in get(dashboard.url + "results").text for _ in range(3))
        run_to(context, 3)
        assert "4 sessions" in get(dashboard.url + "results").text and len(reads) == 2


def test_the_history_is_read_after_a_close_before_anyone_asks(context, serve, monkeypatch):
    pages, render = [], live.results_page
    monkeypatch.setattr(module, "PREPARE_SECONDS", 0.05)
    monkeypatch.setattr(live, "results_page", lambda s: pages.append(render(s)) or pages[-1])
    with serve() as dashboard:
        run_to(context, 3)
        wait_for(lambda: pages and "4 sessions" in pages[-1])
        before = len(pages)
        assert get(dashboard.url + "results").text == pages[-1] and len(pages) == before


def test_a_day_that_is_put_right_later_is_not_served_as_it_was(context, tmp_path, monkeypatch):
    def last_benchmark(store):
        return str(store.journal.last_day().benchmark_return)

    kept, journal = KeptPages(tmp_path), context.store.journal
    journal.update(unbenchmarked=(journal.last_day().day,))
    assert kept.page(last_benchmark) != "0.25"
    monkeypatch.setattr(context.market, "benchmark_return", lambda day: 0.25)
    fill_arrears(context)
    assert kept.page(last_benchmark) == "0.25"


def test_a_slow_reader_sees_one_moment_and_holds_up_no_trading(context, tmp_path):
    with snapshot(tmp_path) as store:
        before = store.journal.days()
        run_to(context, 6)
        assert store.journal.days() == before != context.store.journal.days()


def test_a_failing_page_is_logged_and_the_others_go_on(context, serve, logged, monkeypatch):
    monkeypatch.setattr(live, "now_page", lambda *_: 1 / 0)
    with serve() as dashboard:
        answer = get(dashboard.url)
        assert answer.status_code == 500 and "division" not in answer.text
        assert get(dashboard.url + "results").status_code == 200
    assert isinstance(logged.calls[-1].kwargs["exc_info"], ZeroDivisionError)


def test_a_taken_port_is_a_warning_and_is_taken_up_once_free(context, serve, logged, monkeypatch):
    monkeypatch.setattr(module, "RETRY_SECONDS", 0.01)
    taken = socket.create_server(("127.0.0.1", 0))
    with serve(taken.getsockname()[1]) as dashboard:
        assert dashboard.url is None and logged.calls[0].method_name == "warning"
        taken.close()
        deadline = time.monotonic() + 30
        while dashboard.url is None and time.monotonic() < deadline:
            time.sleep(0.01)
        assert get(dashboard.url).status_code == 200


@pytest.fixture
def short_demo(tmp_path):
    synthetic_market(0, 4, 45, pairs=2).prices.close.to_csv(tmp_path / "prices.csv")
    options = ["--prices", tmp_path / "prices.csv", "--set=selection.formation_days=40"]
    return ["demo", "--serve", "--speed=600", "--json", *options]


def test_the_command_refuses_open_access_in_one_line(short_demo):
    status, out, err = pairsbot(*short_demo, "--set=dashboard.names=bot.test")
    assert (status, out) == (2, "") and "needs a token" in err.splitlines()[-1]


def test_the_demo_trades_to_its_end_on_a_taken_port(short_demo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = pairsbot(*short_demo, f"--set=dashboard.port={taken.getsockname()[1]}")
    assert outcome.json["days"] == 5 and "cannot listen" in outcome.err


@pytest.mark.skipif(sys.platform == "win32", reason="it stops the demo with a signal")
def test_the_demo_serves_on_after_its_last_day_until_it_is_stopped(short_demo, tmp_path):
    demo = spawn(
        *short_demo,
        "--state",
        tmp_path / "state",
        "--set=dashboard.port=0",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        line = next(line for line in demo.stderr if b"the demo is over" in line)
        url = next(word for word in json.loads(line)["event"].split() if word.startswith("http"))
        assert "the demo has stopped" in get(url).text
        assert pairsbot("pause", "--state", tmp_path / "state").out.startswith("paused")
        demo.send_signal(signal.SIGTERM)
        assert json.loads(demo.communicate(timeout=60)[0])["days"] == 5 and demo.returncode == 0
    finally:
        demo.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="it stops the demo with a signal")
def test_a_slow_demo_answers_between_its_jobs(short_demo, tmp_path):
    state = ["--state", tmp_path / "state"]
    options = [*state, "--speed=0.001", "--set=dashboard.port=0"]
    demo = spawn(*short_demo, *options, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        next(line for line in demo.stderr if b"the first order can go" in line)
        assert pairsbot("pause", "ZZAA", *state).out.startswith("ZZAA opens nothing")
        demo.send_signal(signal.SIGTERM)
        assert json.loads(demo.communicate(timeout=60)[0])["days"] == 0
    finally:
        demo.kill()
