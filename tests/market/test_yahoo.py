"""`data fetch --source yahoo` through the real yfinance, whose requests are answered here."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bot
from bot.cli import alpaca
from bot.market import yahoo
from tests.support.command import pairsbot

DAYS = pd.bdate_range("2024-03-04", periods=10)
LEVELS = {"KO": 60, "BRK-B": 400, "SPY": 500}
FETCH = ("data", "fetch", "--source", "yahoo", "--start", "2024-03-05")


def chart(ticker):
    """Every day, whatever was asked. A dividend has taken 1% off the adjusted closes."""
    if ticker not in LEVELS:
        error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
        return {"chart": {"result": None, "error": error}}
    opens = (DAYS + pd.Timedelta(hours=9.5)).tz_localize("America/New_York")
    close = (LEVELS[ticker] + np.arange(10.0)).tolist()
    quote = {"open": [c - 0.5 for c in close], "high": close, "low": close, "close": close}
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": "America/New_York",
        "validRanges": ["1d", "max"],
    }
    indicators = {
        "quote": [quote | {"volume": [1000] * 10}],
        "adjclose": [{"adjclose": [c * 0.99 for c in close]}],
    }
    stamps = [int(at.timestamp()) for at in opens]
    result = {"meta": meta, "timestamp": stamps, "indicators": indicators}
    return {"chart": {"result": [result], "error": None}}


@pytest.fixture
def asked(monkeypatch, tmp_path):
    yfinance, asked = pytest.importorskip("yfinance"), []

    def answer(self, url, params=None, **_):
        asked.append(dict(params or {}))
        reply = chart(url.rpartition("/")[2])
        return SimpleNamespace(url=url, status_code=200, text=json.dumps(reply), json=lambda: reply)

    monkeypatch.setattr(yfinance.data.YfData, "_make_request", answer)
    monkeypatch.setattr("curl_cffi.requests.Session.request", None)  # nothing can leave
    monkeypatch.setattr(yahoo, "SYMBOLS_AT_ONCE", 2)
    yfinance.set_tz_cache_location(str(tmp_path))
    return asked


def test_it_writes_adjusted_bars_and_the_benchmark_in_our_spelling(asked):
    done = pairsbot(*FETCH, "--end", "2024-03-12", "--symbols", "ko,brk.b,NOPE", "--json")
    assert (done.json["missing"], done.json["benchmark"], done.err) == (["NOPE"], "SPY", "")
    prices = bot.load_prices("prices.parquet")
    assert list(prices.close) == ["BRK.B", "KO", "SPY"] and prices.close.index[-1] == DAYS[6]
    assert prices.close.loc["2024-03-05", "BRK.B"] == pytest.approx(401 * 0.99)
    assert prices.open.loc["2024-03-05", "KO"] == pytest.approx(60.5 * 0.99)
    (period,) = {(one["period1"], one["period2"]) for one in asked if "period1" in one}
    midnights = (pd.Timestamp(day, tz="America/New_York") for day in ("2024-03-05", "2024-03-13"))
    assert period == tuple(at.timestamp() for at in midnights)


@pytest.mark.parametrize(("hour", "last"), [(19, "2024-03-14"), (22, "2024-03-15")])
def test_a_session_in_progress_is_left_out(asked, monkeypatch, hour, last):
    now = SimpleNamespace(now=lambda zone: datetime(2024, 3, 15, hour, tzinfo=UTC))
    monkeypatch.setattr(alpaca, "datetime", now)
    Path("members.csv").write_text("symbol,start_date,end_date\nKO,2000-01-01,\n")
    assert pairsbot(*FETCH, "--membership", "members.csv", "--json").json["last_date"] == last


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --symbols"),
        (["--symbols", "NOPE,NIL"], "Yahoo has no bars"),
        (["--symbols", "NOPE,NIL", "--set", "alpaca.benchmark=NONE"], "cannot be reached"),
    ],
)
def test_nothing_is_written_without_bars(asked, arguments, words):
    status, _, err = pairsbot(*FETCH, *arguments)
    assert status == 2 and words in err and err.count("\n") == 1
    assert not Path("prices.parquet").exists()


def test_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    assert ".[yahoo]" in pairsbot(*FETCH, "--symbols", "KO,PEP").err
