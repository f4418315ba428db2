"""The command line, as a user meets it."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bot.core.config import load_settings
from bot.core.settings import Settings
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from bot.store.store import own
from tests.support.command import pairsbot, spawn

SUMMARY = "days trades start_equity end_equity total_return sharpe sharpe_gross max_drawdown"


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "prices.csv"
    write_prices(synthetic_market(0, stocks=110, days=300).prices, path)
    return path


def files(folder="."):
    found = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in found if path.suffix != ".lock"}


def test_replay_writes_its_outputs_and_one_json_value(prices):
    summary = pairsbot("replay", prices, "--out", "out", "--json").json
    assert summary.keys() >= {*SUMMARY.split(), "orders_hash"}
    assert {path.name for path in Path("out").iterdir()} == {
        *("state.db", "report.html", "equity.csv", "orders.csv", "trades.csv")
    }
    headers = {
        "equity": "date,equity,",
        "orders": "date,symbol,side,qty,price,",
        "trades": "entry_date,exit_date,long,short,long_value,short_value,pnl,exit_reason,",
    }
    for name, header in headers.items():
        assert Path(f"out/{name}.csv").read_text().startswith(header)
    trades = pd.read_csv("out/trades.csv")
    assert len(trades) == summary["trades"]
    assert 0 < trades["exit_date"].isna().sum() < len(trades)


def test_the_orders_are_the_same_on_one_thread_or_two_and_in_the_demo(prices):
    hashes = {pairsbot("demo", "--prices", prices, "--json").json["orders_hash"]}
    for threads in ("1", "2"):
        counts = dict.fromkeys(["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        process = spawn("replay", prices, "--json", stdout=subprocess.PIPE, **counts)
        hashes.add(json.loads(process.communicate()[0])["orders_hash"])
    assert len(hashes) == 1


def test_scan_shows_the_reset_that_a_replay_makes(prices):
    first_day = pairsbot("replay", prices, "--out", "out", "--json").json["first_date"]
    scan = pairsbot("scan", prices, "--date", first_day, "--json").json
    with own(Path("out")) as store:
        reset = store.plans.resets()[0]
    assert scan["funnel"] == reset.funnel
    assert [pair["pair"] for pair in scan["pairs"]] == [pair.name for pair in reset.pairs]
    assert reset.pairs[0].name in pairsbot("scan", prices, "--date", first_day).out


def test_the_demo_says_that_it_is_synthetic_logs_json_and_leaves_nothing_behind():
    outcome = pairsbot("demo", "--end", "2022-01-31")
    assert "SYNTHETIC" in outcome.out
    lines = [json.loads(line) for line in outcome.err.splitlines()]
    assert any({"pair", "trade", "order"} <= line.keys() for line in lines)
    assert not files()


def test_the_operator_s_commands_on_a_stopped_demo():
    def demo(end):
        return pairsbot("demo", "--state", "s", "--end", end, "--json").json

    def do(*arguments):
        return pairsbot(*arguments, "--state", "s", "--json").json

    demo("2022-01-10")
    do("backup")
    before = demo("2022-02-10")
    assert not do("drift")["drifted"]
    assert do("reconcile")["message"] == "the book matches the broker"
    assert "the book matches the broker; paused" in do("restore")["message"]
    do("resume")
    assert "closing" in do("flatten")["message"]
    after = demo("2022-02-15")
    assert after["days"] == before["days"] + 3
    with own(Path("s")) as store:
        assert not store.book.active()
        today = store.journal.last_day()
        assert today.equity == pytest.approx(today.account_equity + today.unbooked, abs=5000)
        logged = [event.subject for event in store.journal.events_of("operator")]
        assert logged == ["restore", "adopt", "resume", "flatten"]


def test_init_writes_the_defaults_and_overwrites_nothing():
    assert pairsbot("init").status == 0
    assert load_settings("pairsbot.toml").model_dump() == Settings().model_dump()
    Path(".env").write_text("APCA_API_KEY_ID=mine\n")
    before = files()
    assert pairsbot("init").status == 2
    assert pairsbot("init", "--config", "other.toml", "--preset", "galita-zhang").status == 0
    assert files().items() >= before.items()


def paper_state(folder):
    pairsbot("demo", "--state", folder, "--end", "2021-12-23")
    (folder / "demo.json").unlink()
    with own(folder) as store:
        store.journal.update(mode="paper")


def foreign_state(folder):
    folder.mkdir()
    connection = sqlite3.connect(folder / "state.db")
    connection.execute("CREATE TABLE recipes (name)")
    connection.close()


@pytest.mark.parametrize(
    ("arguments", "set_up", "words"),
    [
        ("replay nowhere.csv --out out", None, "nowhere.csv"),
        ("replay PRICES --membership nowhere.csv --out out", None, "nowhere.csv"),
        ("replay PRICES --config nowhere.toml", None, "nowhere.toml"),
        ("replay PRICES --preset nothing", None, "galita-zhang"),
        ("replay PRICES --set signal.enrty=2 --out out", None, "signal.entry"),
        ("replay PRICES --set sizing.leg=-1 --out out", None, "sizing.leg"),
        ("replay PRICES --set selection.formation_days=400 --out out", None, "too little history"),
        ("scan PRICES --date 2021-03-01", None, "too little history"),
        ("replay PRICES --out s", paper_state, "not from a replay"),
        ("replay PRICES --out s", foreign_state, "another program"),
        ("demo --state s", paper_state, "a paper database"),
        ("demo --state s", foreign_state, "another program"),
        ("demo --state s --prices nowhere.csv", None, "nowhere.csv"),
        ("run", None, "APCA_API_KEY_ID"),
        ("pause", None, "no pairsbot database"),
        ("restore", None, "no backup"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_changes_nothing(prices, arguments, set_up, words):
    if set_up:
        set_up(Path("s"))
    before = files()
    outcome = pairsbot(*[prices if word == "PRICES" else word for word in arguments.split()])
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1), outcome.err
    assert words in outcome.err
    assert files() == before


@pytest.mark.parametrize("arguments", ["demo --state s", "replay PRICES --out s"])
def test_a_locked_folder_is_refused(prices, arguments):
    with own(Path("s")):
        outcome = pairsbot(*[prices if word == "PRICES" else word for word in arguments.split()])
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "locked" in outcome.err


@pytest.mark.parametrize("start", ["import bot", "import bot.cli.main"])
def test_starting_up_imports_nothing_heavy(start):
    script = f"{start}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "sklearn", "statsmodels", "alpaca", "pandas"}.intersection(loaded)


def test_a_folder_in_place_of_the_config_is_not_taken_for_the_defaults():
    Path("pairsbot.toml").mkdir()
    outcome = pairsbot("run")
    assert outcome.status == 2 and "pairsbot.toml is a folder" in outcome.err
