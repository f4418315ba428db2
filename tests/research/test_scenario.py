"""Which dates are sessions, and what results are set against."""

import numpy as np
import pandas as pd
import pytest

import bot
from bot.market.synthetic import synthetic_market
from bot.research.scenario import Scenario

WEEKDAYS = synthetic_market(stocks=8, days=220, pairs=4, breaking=0).prices.close
STOCKS = WEEKDAYS.drop(WEEKDAYS.index[::20])  # holidays, the first date among them
SETTINGS = {"selection.formation_days": 100, "signal.entry": 1}


def days(prices, **options):
    return Scenario.load(prices, **options).prices.days


@pytest.mark.parametrize("frequency", ["B", "D"])
@pytest.mark.parametrize("symbols", [[], list(STOCKS.columns)])
def test_series_that_trade_on_holidays_or_weekends_change_no_trade(frequency, symbols):
    dates = pd.date_range(WEEKDAYS.index[0], WEEKDAYS.index[-1], freq=frequency)
    walks = np.exp(np.random.default_rng(0).normal(0, 0.005, (len(dates), 2)).cumsum(axis=0))
    mixed = STOCKS.reindex(dates).assign(EURUSD=walks[:, 0], BTC=walks[:, 1])
    assert days(mixed) == list(STOCKS.index.date)
    settings = SETTINGS | {"universe.symbols": symbols}
    without = STOCKS if symbols else mixed.loc[STOCKS.index]  # unless left out, they may pair
    plain, found = (bot.replay(prices, settings).summary for prices in (without, mixed))
    assert plain["trades"] > 0 and found["orders_hash"] == plain["orders_hash"]


def test_later_prices_change_no_session_and_ended_series_stop_counting():
    prices = WEEKDAYS.copy()
    prices.iloc[100:, 2:] = np.nan
    prices.iloc[50, :4] = np.nan  # half is enough
    whole = days(prices)
    assert whole == list(prices.index.delete(range(100, 105)).date)
    for end in range(98, 108):
        assert days(prices[:end]) == [day for day in whole if day < prices.index[end].date()]


@pytest.mark.parametrize("name", ["sp500_wiki_2000_2016", "sp500_yahoo_2000_2017"])
def test_real_calendars_are_kept_whole(shared, name):
    prices = bot.load_prices(shared / f"data/{name}.parquet")
    assert days(prices) == list(prices.close.index.date)


def test_the_default_benchmark_holds_each_days_members():
    dates = pd.bdate_range("2024-01-08", periods=5)
    prices = pd.DataFrame({"AA": 1.01 ** np.arange(5), "BB": 1.03 ** np.arange(5)}, dates)
    spells = [("AA", "", "2024-01-11"), ("BB", "2024-01-10", ""), ("GONE", "2020-01-01", "")]
    members = pd.DataFrame(spells, columns=["symbol", "start_date", "end_date"])
    scenario = Scenario.load(prices, membership=members)
    assert scenario.prices.benchmark_returns[1:] == pytest.approx([0.01, 0.02, 0.03, 0.03])
    assert scenario.source["benchmark"] == "the members, equally weighted"


def test_a_benchmark_from_python_is_labelled_as_such():
    index = STOCKS.iloc[:, :1].set_axis(["SPY"], axis="columns")
    assert Scenario.load(STOCKS, benchmark=index).source["benchmark"] == "SPY, given in Python"
