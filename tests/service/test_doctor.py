"""`doctor` and `data fetch`, from the command line, against the fake."""

import json
import os
import re
import shutil
import socket
import threading
from datetime import time, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd
import pytest

from bot.brokers.alpaca import client
from bot.brokers.alpaca.keys import KEY_ID, SECRET_KEY
from bot.brokers.simulated.prices import SimulatedPrices
from bot.cli.main import main
from bot.core.broker import Asset, CorporateAction
from bot.core.config import as_settings
from bot.core.session import moment
from bot.engine.startup import start
from bot.market.readers import load_prices
from bot.market.synthetic import synthetic_market
from bot.store.store import own
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
from tests.support.fake_alpaca.stories import pair_prices, story
from tests.support.fake_alpaca.trading import asset_row

PRICES = synthetic_market(stocks=6, days=310, pairs=2).prices
ID, SECRET = KEYS[KEY_ID], KEYS[SECRET_KEY]


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "RETRY_PAUSES", ())
    simulated = SimulatedPrices(PRICES)
    with fake_alpaca(simulated, moment(simulated.days[300], time(14))) as fake:
        ours = {"PAIRSBOT_ALPACA__URL": fake.url, "PAIRSBOT_DASHBOARD__PORT": "0", **KEYS}
        with patch.dict(os.environ, ours):
            yield fake


@pytest.fixture
def run(fake, capsys):
    def run(*arguments):
        with patch("sys.argv", ["pairsbot", *arguments]), pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ID not in out + err and SECRET not in out + err
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def found(run):
    """The messages of one status, by check."""

    def found(*arguments, status="problem"):
        done = run("doctor", "--json", *arguments)
        result = json.loads(done.out)
        is_well = all(check["status"] != "problem" for check in result["checks"])
        assert (done.status, result["ok"]) == (0 if is_well else 2, is_well)
        return {c["check"]: c["message"] for c in result["checks"] if c["status"] == status}

    return found


def assert_only(problems, check, words):
    assert list(problems) == [check] and words in problems[check], problems


def test_a_good_set_up_passes_and_nothing_is_changed(fake, run, found, tmp_path):
    assert found() == {}
    assert set(found(status="note")) == {"connection", "clock", "alerts"}
    assert "6 common stocks" in (text := run("doctor").out) and "Ready" in text
    assert {request.method for request in fake.requests()} == {"GET"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("route", "skip", "check"),
    [
        ("/v2/clock", 0, "connection"),
        ("/v2/calendar", 0, "calendar"),
        ("/v2/account", 0, "connection"),
        ("/v2/assets", 0, "symbols"),
        ("/v2/assets/.+", 0, "assets"),
        ("/v2/positions", 0, "positions"),
        ("/v2/orders", 0, "orders"),
        ("/v2/orders:by_client_order_id", 0, "orders"),
        ("/v2/account/activities", 0, "activities"),
        ("/v2/stocks/bars", 0, "history"),
        ("/v2/stocks/bars", 1, "history"),  # raw ones, after the adjusted
        ("/v2/stocks/snapshots", 0, "quotes"),
        ("/v1/corporate-actions", 0, "actions"),
    ],
)
def test_each_call_that_fails_is_a_problem(fake, found, route, skip, check):
    fake.script(f"GET {route}", "500", times=1000, skip=skip)
    assert "500" in found()[check]


def test_it_makes_every_read_that_trading_makes(fake, found, tmp_path):
    def reads(fake):
        return {
            (re.sub("assets/.+", "assets/*", request.path), request.query.get("adjustment"))
            for request in fake.requests("GET .*")
        }

    prices = pair_prices([3, 3, -0.5, 0])
    split = CorporateAction("BBB", "split", prices.close.index[-1].date(), 2)
    with story(tmp_path / "story", prices, [split], delay=timedelta(0)) as told:
        told.fake.script("POST /v2/orders", "504", after=True)
        told.run_to(3)
    assert found() == {} and len(told.sent()) == 4
    # The story has its own pairs and a simulated clock.
    assert reads(fake) == reads(told.fake) | {("/v2/assets", None), ("/v2/clock", None)}
    assert {request.method for request in fake.requests()} == {"GET"}


@pytest.mark.parametrize(
    ("key_id", "secret", "check", "words"),
    [
        ("", SECRET, "keys", f"{KEY_ID} is not set"),
        (ID, "", "keys", f"{SECRET_KEY} is not set"),
        (f'"{ID}"', SECRET, "keys", "quotation marks"),
        (ID, f"{SECRET} # mine", "keys", "a space"),
        (SECRET, ID, "connection", "swapped"),
        (ID, ID, "connection", "are the same"),
        ("AK" + ID[2:], SECRET, "connection", "live account"),
        ("your-key-id", "your-secret", "connection", "placeholder"),
        (ID, SECRET[:-1], "connection", "may have been replaced"),
    ],
)
def test_key_mistakes(found, key_id, secret, check, words):
    os.environ.update({KEY_ID: key_id, SECRET_KEY: secret})
    assert_only(found(), check, words)


def test_keys_in_the_wrong_place(found):
    Path(".env").write_text(f"{KEY_ID}=PKNEWERKEY\n", encoding="utf-8")
    assert "hides the one in .env" in found(status="note")["keys"]
    Path(".env").rename(".env.txt")
    os.environ["ALPACA_API_KEY"] = os.environ.pop(KEY_ID)
    assert "rename .env.txt" in (message := found()["keys"]) and "are not read" in message


@pytest.mark.parametrize(
    ("fields", "check", "words"),
    [
        ({"status": "ACCOUNT_CLOSED"}, "account", "not active"),
        ({"trading_blocked": True}, "account", "blocked"),
        ({"shorting_enabled": False}, "account", "turn shorting on"),
        ({"equity": "5000"}, "size", "a leg would be 125 USD"),
    ],
)
def test_account_mistakes(fake, found, fields, check, words):
    fake.trading.account_fields = fields
    assert_only(found("--set", "sizing.leg=0.025"), check, words)


def test_too_little_equity_to_short(fake, found):
    fake.trading.account_fields = {"equity": "1500"}
    assert "shorting needs 2,000" in found()["account"]


@pytest.mark.parametrize(
    ("assignment", "check", "words"),
    [
        ("signal.entyr=2", "config", "signal.entry"),
        ("signal.rule=missing.py:Rule", "config", "cannot be loaded"),
        ("alpaca.quote_feed=sip", "quotes", 'alpaca.quote_feed = "iex"'),
        ("alpaca.benchmark=NOPE", "history", "alpaca.benchmark"),
        ("universe.symbols=ZZAA,NOPE", "symbols", "does not trade NOPE"),
        ("selection.pairs=ZZAA/BRKB", "symbols", "does not trade BRKB"),
        ("account.capital=3000", "size", "raise account.capital"),
        ("dashboard.names=bot.example", "dashboard", "needs a token"),
        ("alerts.urls=nonsense://hunter2", "alerts", "address 1"),
        ("alerts.heartbeat_url=hunter2", "config", "must start with"),
    ],
)
def test_setting_mistakes(found, assignment, check, words):
    problems = found("--set", assignment)
    assert_only(problems, check, words)
    assert "hunter2" not in problems[check]


def test_a_plan_without_sip_history(fake, found):
    fake.data.plan = "iex_only"
    assert_only(found(), "history", 'alpaca.history_feed = "iex"')
    assert found("--set", "alpaca.history_feed=iex") == {}


def test_symbols_that_can_be_traded_only_in_part(fake, found):
    fake.broker.assets["ZZAB"] = Asset(shortable=False)
    fake.trading.other_assets.append(asset_row("IPO"))
    note = found("--symbols", "ZZAA,ZZAB,IPO", status="note")["symbols"]
    assert "ZZAB cannot be shorted" in note and "IPO: too few bars" in note
    assert_only(found("--symbols", "ZZAA,IPO"), "symbols", "too few bars")


def test_an_outage(fake, found):
    fake.script(".*", "drop", times=99)
    assert_only(found(), "connection", "check the network")


def test_state_mistakes(fake, found, tmp_path):
    for mode in ("paper", "demo"):
        with own(tmp_path / mode) as store:
            start(fake.context(as_settings({}), store, tmp_path / mode), mode, {})
    assert found("--state", "paper") == {}
    assert_only(found("--state", "demo"), "state", "demo database")
    fake.trading.account_fields["id"] = "another"
    assert_only(found("--state", "paper"), "database", "the keys are for another")
    (tmp_path / "paper" / "state.db").write_bytes(b"damaged" * 1000)
    assert_only(found("--state", "paper"), "state", "pairsbot restore")
    assert_only(found("--state", "paper/state.db/inside"), "state", "cannot write")


def test_a_config_that_is_a_folder_a_full_disk_and_a_port_in_use(found, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_only(found("--set", f"dashboard.port={port}"), "dashboard", "change dashboard.port")
    Path("pairsbot.toml").mkdir()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=20_000_000))
    problems = found()
    assert "is a folder" in problems["config"] and "only 20 MB" in problems["disk"]


def test_an_alert_is_sent_only_on_request(found):
    received, status = [], 200

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = ("--set", f"alerts.urls=json://127.0.0.1:{server.server_port}/")
        assert found(*address) == {} and not received
        assert found(*address, "--test-alerts") == {} and len(received) == 1
        status = 500
        assert_only(found(*address, "--test-alerts"), "alerts", "did not take")
        server.shutdown()


@pytest.mark.parametrize("name", ["prices.parquet", "folder/prices.csv"])
def test_fetch_writes_what_replay_reads(run, name):
    result = json.loads(run("data", "fetch", "--out", name, "--json").out)
    assert (len(result["symbols"]), result["rows"]) == (7, 7 * 300)  # with SPY
    read = load_prices(name, symbols=PRICES.close.columns)
    for field, frame in vars(PRICES).items():
        expected = frame.iloc[:300]  # without today's unfinished bar
        pd.testing.assert_frame_equal(
            getattr(read, field), expected, check_index_type=False, check_freq=False
        )
    assert json.loads(run("replay", name, "--json").out)["days"] > 40


def test_fetch_brings_the_benchmark_and_a_replay_does_not_trade_it(run):
    index = ("--set", "alpaca.benchmark=ZZAB")
    fetched = json.loads(run("data", "fetch", "--symbols", "ZZAA,ZZAC", *index, "--json").out)
    assert (fetched["symbols"], fetched["benchmark"]) == (["ZZAA", "ZZAB", "ZZAC"], "ZZAB")
    assert (
        json.loads(run("scan", "prices.parquet", *index, "--json").out)["funnel"]["eligible"] == 2
    )
    assert (
        json.loads(run("replay", "prices.parquet", *index, "--json").out)["source"]["benchmark"]
        == "ZZAB"
    )


def test_fetch_names_missing_symbols_and_keeps_to_the_dates(run):
    dates = ("--start", "2021-03-01", "--end", "2021-03-07")
    text = run("data", "fetch", "--symbols", "zzaa,NOPE", *dates).out
    assert "10 bars, 2021-03-01 to 2021-03-05" in text and "such as NOPE" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--force"),
        (["--out", "prices.txt"], ".parquet or .csv"),
        (["--force", "--start", "soon"], "not a date"),
        (["--force", "--start", "2022-01-02", "--end", "2021-01-02"], "after the end"),
        (["--force", "--symbols", "NOPE,NIL"], "no bars"),
    ],
)
def test_fetch_loses_nothing_on_bad_input(run, arguments, words):
    Path("prices.parquet").write_bytes(b"mine")
    done = run("data", "fetch", *arguments)
    assert done.status == 2 and words in done.err and done.err.count("\n") == 1
    assert Path("prices.parquet").read_bytes() == b"mine"
    assert run("data", "fetch", "--force").status == 0
