"""Keys, the paper-only guard, pacing, retries and the clock."""

import json
import time
import traceback
from datetime import timedelta
from types import SimpleNamespace

import pytest

from bot.brokers.alpaca import clock as clock_module
from bot.brokers.alpaca.client import DATA_HOST, PAPER_HOST, addresses
from bot.brokers.alpaca.context import connect, source
from bot.brokers.alpaca.keys import KEY_ID, SECRET_KEY, read_keys
from bot.core.config import as_settings
from bot.core.errors import InputError, PairsbotError, Unavailable
from bot.core.sections import AlpacaSettings
from bot.engine.startup import start
from bot.store.store import memory_store
from tests.support.fake_alpaca.faults import FAILURES
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
from tests.support.fake_alpaca.stories import ticket
from tests.support.fake_alpaca.wire import Reply


@pytest.fixture
def keys(monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)


def test_the_default_hosts_are_paper_and_data():
    assert addresses(AlpacaSettings()) == (PAPER_HOST, DATA_HOST)
    assert PAPER_HOST == "https://paper-api.alpaca.markets"


@pytest.mark.parametrize(
    "url",
    [
        "https://api.alpaca.markets",
        "https://paper-api.alpaca.markets",
        "http://127.0.0.1.example.com",
        "http://127.0.0.1@example.com",
        "http://example.com\\@127.0.0.1",
        "http://example.com/#http://127.0.0.1",
        "http://127.0.0.256",
        "http://localhost.example.com",
        "http://192.168.1.2:8000",
        "127.0.0.1:8000",
    ],
)
def test_any_address_but_loopback_is_refused(url):
    with pytest.raises(InputError, match="only on paper"):
        addresses(AlpacaSettings(url=url))


@pytest.mark.parametrize("host", ["127.0.0.1:81", "localhost:81", "[::1]:81"])
@pytest.mark.parametrize("ending", ["", "/", "/v2"])
def test_a_loopback_address_serves_both_hosts(host, ending):
    assert addresses(AlpacaSettings(url=f"http://{host}{ending}")) == (f"http://{host}",) * 2


def test_no_redirect_or_proxy_carries_the_keys_elsewhere(fake, tmp_path, monkeypatch):
    with fake_alpaca(fake.broker.market.prices, fake.clock.now()) as elsewhere:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        broker = fake.connect(tmp_path).broker
        assert broker.positions() == {}
        moved = Reply(307, "[]", (("Location", f"{elsewhere.url}/v2/positions"),))
        fake.script("GET /v2/positions", moved, times=3)
        with pytest.raises(Unavailable, match="redirect"):
            broker.positions()
        assert not elsewhere.log


@pytest.mark.parametrize("spoil", ['"{}"', "{}\nmore", "a {}", "{}\u200b", "\u201c{}\u201d"])
def test_a_malformed_key_is_refused_without_being_shown(keys, monkeypatch, spoil):
    monkeypatch.setenv(SECRET_KEY, spoil.format(KEYS[SECRET_KEY]))
    with pytest.raises(InputError, match=SECRET_KEY) as caught:
        read_keys()
    assert KEYS[SECRET_KEY] not in "".join(traceback.format_exception(caught.value))


def test_space_around_a_key_is_harmless_and_a_repr_shows_none(keys, monkeypatch):
    monkeypatch.setenv(KEY_ID, f" {KEYS[KEY_ID]}\r\n")
    assert read_keys().id == KEYS[KEY_ID]
    assert repr(read_keys()) == "Keys()"


@pytest.mark.parametrize("status", [200, 401, 403, 422, 500])
def test_keys_echoed_in_a_reply_go_no_further(fake, alpaca, status):
    echo = " ".join(KEYS.values())
    body = json.dumps({"message": echo, "status": "new", "side": echo})
    fake.script("POST /v2/orders", Reply(status, body))
    with pytest.raises(PairsbotError) as caught:
        alpaca.broker.submit(ticket(fake))
    told = "".join(traceback.format_exception(caught.value))
    fake.trading.account_fields["id"] = echo
    told += repr(alpaca.broker.account())
    assert not any(key in told for key in KEYS.values())


def test_wrong_keys_are_the_users_to_fix_on_both_hosts(fake, alpaca):
    fake.keys[SECRET_KEY] = "another"
    order = ticket(fake)
    calls = (lambda: alpaca.market.quotes(["ZZAA"]), lambda: alpaca.broker.submit(order))
    for call in (alpaca.broker.account, lambda: alpaca.broker.look_up("x"), *calls):
        with pytest.raises(InputError, match="does not accept the keys"):
            call()
    assert len(fake.log) == 4


def test_another_accounts_keys_stop_the_start(fake, tmp_path):
    settings, store = as_settings({}), memory_store()
    start(fake.context(settings, store, tmp_path), "paper", source(settings))
    fake.trading.account_fields["id"] = "a-new-paper-account"
    with pytest.raises(InputError, match="keys are for a-new-paper-account"):
        start(fake.context(settings, store, tmp_path), "paper", source(settings))
    assert not fake.requests("POST .*")


@pytest.mark.parametrize("failure", FAILURES)
def test_a_read_is_tried_three_times(fake, alpaca, failure):
    fake.script("GET /v2/account", failure, times=2)
    assert alpaca.broker.account().can_trade
    fake.script("GET /v2/account", failure, times=3)
    with pytest.raises(Unavailable):
        alpaca.broker.account()
    assert len(fake.log) == 6


def test_requests_are_paced_under_the_limit(fake, alpaca):
    began = fake.clock.now()
    for _ in range(210):
        alpaca.broker.account()
    assert {status for _, status in fake.log} == {200}
    assert fake.clock.now() - began == timedelta(seconds=75)


def test_a_limit_used_up_by_others_is_waited_out(fake, tmp_path):
    for broker in [fake.connect(tmp_path).broker for _ in range(6)]:
        for _ in range(34):
            assert broker.account().can_trade
    assert [status for _, status in fake.log].count(429) == 1


@pytest.fixture
def machine(monkeypatch):
    """The machine's two clocks, in the test's hands."""
    times = SimpleNamespace(wall=time.time(), steady=1000.0)
    fake_time = SimpleNamespace(
        time=lambda: times.wall, monotonic=lambda: times.steady, sleep=lambda seconds: None
    )
    monkeypatch.setattr(clock_module, "time", fake_time)
    monkeypatch.setattr(clock_module, "STAND_IN_REFRESH_SECONDS", clock_module.REFRESH_SECONDS)
    return times


def test_the_clock_follows_alpacas_whatever_the_machines_does(fake, keys, machine, tmp_path):
    def elapse(seconds):
        fake.clock.sleep(seconds)
        machine.wall += seconds
        machine.steady += seconds

    def check(requests):
        assert abs(clock.now() - fake.clock.now()) < timedelta(milliseconds=1)
        assert len(fake.log) == requests

    clock = connect(fake.settings(), tmp_path).clock
    assert not fake.log
    check(requests=1)
    elapse(3000)
    check(requests=1)
    machine.wall -= 86_400
    check(requests=2)
    fake.script("GET /v2/clock", "502")
    elapse(3601)
    check(requests=3)
    check(requests=3)
    elapse(61)
    check(requests=4)


def test_a_clock_that_cannot_ask_does_not_guess(fake, keys, machine, tmp_path):
    fake.script("GET /v2/clock", "503", times=3)
    clock = connect(fake.settings(), tmp_path).clock
    with pytest.raises(Unavailable):
        clock.now()
    machine.steady += 1
    assert clock.now().date() == fake.clock.now().date()
