from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import coint

import bot
from bot.core.config import preset_names
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from bot.research import study
from tests.support.command import pairsbot

MARKET = synthetic_market(3, stocks=12, days=400, pairs=3, breaking=0)
PRICES, (Y, X) = MARKET.prices, MARKET.planted[0]
PAIR, LOGS = f"{Y}/{X}", np.log(PRICES.close)


@pytest.fixture(autouse=True)
def _files():
    write_prices(PRICES, "prices.parquet")


def plain_half_life(spread):
    return np.log(0.5) / np.log(np.polyfit(spread[:-1], spread[1:], 1)[0])


@pytest.mark.parametrize("pair", [PAIR, "ZZAC/ZZAL"])
def test_the_figures_are_those_of_the_last_formation_window(pair):
    y, x = (LOGS[symbol].tail(252).to_numpy() for symbol in pair.split("/"))
    turned = "/".join(pair.lower().split("/")[::-1])
    found = pairsbot("study", turned, "prices.parquet", "--json").json
    assert found["pair"] == pair
    assert found["pvalue"] == pytest.approx(coint(y, x)[1], abs=1e-9)
    assert found["hedge_ratio"] == pytest.approx(np.polyfit(x, y, 1)[0])
    assert found["half_life"] == pytest.approx(plain_half_life(y - x))
    assert found == bot.study(pair, "prices.parquet").summary


def test_each_rolling_test_ends_on_its_own_day():
    rolling = bot.study(PAIR, PRICES, end="2022-05-31").rolling
    assert (rolling.index[0], rolling.index[-1]) == (LOGS.index[251], pd.Timestamp("2022-05-31"))
    for day in rolling.index[::40]:
        window = LOGS.loc[:day].tail(252)
        assert rolling.pvalue[day] == pytest.approx(coint(window[Y], window[X])[1], abs=1e-9)


@pytest.mark.parametrize("preset", [None, *preset_names()])
def test_the_trades_are_those_of_a_replay_of_that_pair(preset):
    shorter = {"selection.formation_days": 200}
    found = bot.study(PAIR, PRICES, bot.load_settings(preset=preset, overrides=shorter))
    alone = bot.load_settings(preset=preset, overrides=shorter | {"selection.pairs": [PAIR]})
    pd.testing.assert_frame_equal(found.trades, bot.replay(PRICES, alone).trades)
    assert len(found.summary["trades"]) == len(found.trades) > 0
    z = found.readings.z[found.trades.entry_date]
    assert list(z) == pytest.approx(list(found.trades.entry_z), rel=1e-5)


def test_the_pair_is_replayed_once_and_only_for_its_trades(monkeypatch):
    runs, simulate = [], study.simulate
    monkeypatch.setattr(study, "simulate", lambda *given: runs.append(1) or simulate(*given))
    found = bot.study(PAIR, PRICES)
    assert found.statistics.pvalue < 0.05 and found.plot().data and not runs
    assert len(found.trades) == len(found.summary["trades"]) and found.plot("profit").data
    assert len(runs) == 1
    with pytest.raises(bot.InputError, match="too little history before"):
        bot.study(PAIR, PRICES, start=PRICES.close.index[9])


def test_a_long_history_is_traded_for_two_years_unless_a_start_is_given():
    prices = synthetic_market(stocks=2, days=800, pairs=1, breaking=0).prices
    usual, whole = (bot.study(PAIR, prices, start=day) for day in (None, prices.close.index[252]))
    assert (len(usual.results.equity), len(whole.results.equity)) == (504, 548)
    pd.testing.assert_frame_equal(usual.rolling, whole.rolling)


def test_it_ends_where_a_stock_does_and_ignores_your_lists_of_symbols():
    close = PRICES.close.copy()
    close.loc[close.index[350:], X] = close.loc[close.index[200], Y] = np.nan
    found = bot.study(PAIR, close, {"universe.symbols": ["ZZAC", "ZZAD"], "universe.exclude": [Y]})
    assert found.figures.last_date == close.index[349].date() and found.figures.pvalue < 0.05
    assert len(found.trades)


def test_a_flat_stock_has_a_study_too():
    PRICES.close.assign(FLAT=10.0, STILL=5.0).to_csv("flat.csv")
    found = pairsbot("study", "FLAT/STILL", "flat.csv", "--out", "flat.html", "--json").json
    assert (found["pvalue"], found["half_life"], found["trades"]) == (1, None, [])
    assert "never" in pairsbot("study", "FLAT/STILL", "flat.csv").out


def test_scan_shows_the_same_half_lives():
    scanned = bot.scan(PRICES).pairs
    assert scanned.half_life[PAIR] == pytest.approx(bot.study(PAIR, PRICES).figures.half_life)
    assert f"{scanned.half_life[PAIR]:.1f}" in pairsbot("scan", "prices.parquet").out


@pytest.mark.parametrize("preset", [None, "classic"])
def test_scan_enters_what_a_replay_s_first_morning_does(preset):
    settings, day = bot.load_settings(None, preset, {"signal.entry": 0.7}), "2022-03-01"
    entered = bot.replay(PRICES, settings, start=day, end=day).trades.pair
    decisions = bot.scan(PRICES, settings, date=day).pairs.decision
    assert set(decisions.index[decisions.str.startswith("enter")]) == set(entered) != set()


@pytest.mark.parametrize("form", ["long", "wide", "folder", "frame"])
def test_only_the_two_stocks_need_be_read(form):
    source = {"long": "prices.parquet", "wide": "wide.csv", "folder": "each"}.get(
        form, PRICES.close
    )
    PRICES.close.rename(columns=str.lower).assign(ZZAL=["n/a", "words"] * 199 + [1, 2]).to_csv(
        "wide.csv"
    )
    Path("each").mkdir()
    for symbol in (Y, X):
        PRICES.close[symbol].rename("Close").to_csv(f"each/{symbol}.csv")
    Path("each/BAD.csv").write_text("Date,Close\n2021-01-04,words\n2021-01-05,1")
    close = bot.load_prices(source, symbols=[X.lower(), Y]).close
    assert list(close) == [Y, X] and np.allclose(close, PRICES.close[[Y, X]])
    for symbols in (["NOPE", Y], ["NOPE"]):
        with pytest.raises(bot.InputError, match=r"the prices lack NOPE$"):
            bot.load_prices(source, symbols=symbols)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ZZAA"], "not a pair"),
        (["ZZAA/NOPE"], "the prices lack NOPE"),
        ([PAIR, "--end", "2021-06-01"], "both have a close on 107 days"),
        ([PAIR, "--out", "prices.parquet"], "not an .html file"),
    ],
)
def test_bad_input_is_one_line(arguments, words):
    status, _, err = pairsbot("study", *arguments, "prices.parquet")
    assert status == 2 and words in err and err.count("\n") == 1
