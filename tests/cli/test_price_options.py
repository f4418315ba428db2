"""`--columns` and `--benchmark`, in each command that reads prices."""

import json

import pandas as pd
import pytest

import bot
from bot.market.synthetic import synthetic_market
from tests.support.command import pairsbot

CLOSE = synthetic_market(3, stocks=8, days=200, pairs=3, breaking=0).prices.close
SHORT = {"selection.formation_days": 100, "selection.max_pvalue": 0.5}
SET = ("--set", "selection.formation_days=100")
COLUMNS = "date=when,symbol=id,close=px"


@pytest.mark.parametrize(
    "command",
    [
        ["data", "check"],
        ["replay", *SET],
        ["scan", *SET],
        ["study", "ZZAA/ZZAB", *SET],
        ["compare", "--with", "default", *SET],
        ["compare", "--state", "state", "--with", "default", *SET],
        ["sweep", "--grid", "costs.fill_bps=1,2", "--jobs", 1, *SET],
        ["demo", *SET, "--prices"],
        ["drift", "--state", "state"],
    ],
    ids=lambda command: command[0],
)
def test_columns_settle_an_unknown_header(command):
    long = CLOSE.stack().reset_index()
    long.set_axis(["date", "symbol", "close"], axis=1).to_csv("prices.csv", index=False)
    bot.replay("prices.csv", SHORT, out="state")
    expected = pairsbot(*command, "prices.csv", "--json").json
    long.set_axis(["when", "id", "px"], axis=1).to_csv("prices.csv", index=False)
    assert pairsbot(*command, "prices.csv", "--json").out != json.dumps(expected) + "\n"
    found = pairsbot(*command, "prices.csv", "--columns", COLUMNS, "--json").json
    assert found | {"read": None} == expected | {"read": None}


def test_python_takes_columns_too():
    long = CLOSE.stack().reset_index().set_axis(["when", "id", "px"], axis=1)
    assert bot.replay(long, SHORT, columns=COLUMNS).summary == bot.replay(CLOSE, SHORT).summary


@pytest.mark.parametrize(("symbol", "named"), [("SPY", None), ("QQQ", "qqq")])
def test_a_benchmark_among_the_prices_is_traded_only_if_it_is_listed(symbol, named):
    both = CLOSE.rename(columns={"ZZAB": symbol})
    found = bot.replay(both, SHORT, benchmark=named)
    apart = bot.replay(both.drop(columns=symbol), SHORT, benchmark=both[[symbol]])
    pd.testing.assert_frame_equal(found.equity, apart.equity)
    assert found.summary["source"]["benchmark"] == symbol and len(found.trades)

    listed = bot.replay(both, SHORT | {"selection.pairs": [f"ZZAA/{symbol}"]}, benchmark=named)
    alone = bot.replay(both[["ZZAA", symbol]], SHORT, benchmark=named)
    assert symbol in set(listed.orders.symbol) & set(alone.orders.symbol)


def test_a_benchmark_that_is_nowhere_is_refused():
    CLOSE.to_csv("prices.csv")
    status, _, err = pairsbot("replay", "prices.csv", *SET, "--benchmark", "NOPE")
    assert status == 2 and "no symbol in the prices and no file" in err
