import numpy as np
import pytest

import bot
from bot.market.history import History
from bot.research.scan import scan
from bot.research.scenario import Scenario
from bot.strategy.universe import choose_universe, eligible
from tests.strategy.plain import plain
from tests.support.contexts import prices_of

DAYS = 100


def universe_of(prices, candidates=None, **settings):
    chosen = plain({f"universe.{name}": value for name, value in settings.items()}).universe
    return choose_universe(History.of(prices), candidates or list(prices.close), DAYS, chosen)


def rising(*symbols, days=DAYS):
    return prices_of({symbol: np.arange(days) + 10.0 for symbol in symbols})


@pytest.mark.parametrize("seed", range(3))
def test_the_most_traded_are_those_with_the_highest_median_dollar_volume(seed):
    rng = np.random.default_rng(seed)
    prices = prices_of({f"S{n:02}": rng.uniform(45, 55, DAYS + 50) for n in range(30)})
    prices.volume[:] = rng.lognormal(10, 2, prices.volume.shape)
    expected = (prices.close * prices.volume).tail(DAYS).median().nlargest(7).index
    universe = universe_of(prices, size=7)
    assert universe.symbols == sorted(expected)
    assert set(universe.excluded.values()) == {"thinly_traded"}
    assert universe.funnel == {"eligible": 30, "with_history": 30, "universe": 7}


def test_a_stock_needs_real_bars_and_a_day_without_volume_is_not_one():
    prices = rising("FULL", "GAPS", "IDLE", "LAST", "SOME")
    prices.close.iloc[[5, 6, 7], 1] = np.nan
    prices.volume.iloc[[5, 6, 7], 2] = 0
    prices.close.iloc[-1, 3] = np.nan
    prices.close.iloc[[0, 50], 4] = np.nan
    universe = universe_of(prices, [*prices.close, "NONE"])
    assert universe.symbols == ["FULL", "SOME"]
    assert universe.excluded == {
        **dict.fromkeys(["GAPS", "IDLE", "NONE"], "few_bars"),
        "LAST": "no_last_bar",
    }
    assert universe.closes[[0, 1, 49, 50], 1].tolist() == [11, 11, 59, 59]


def test_without_volumes_no_stock_is_cut():
    prices = rising("A", "B", "C")
    prices.volume[:] = np.nan
    assert universe_of(prices, size=2).symbols == ["A", "B", "C"]


def test_the_users_symbols_or_pairs_narrow_the_markets_candidates():
    market = {"A", "B", "C"}
    assert eligible(market, plain()) == market
    assert eligible(market, plain({"universe.symbols": "a,b,z"})) == {"A", "B"}
    assert eligible(market, plain({"selection.pairs": ["c/a"]})) == {"A", "C"}


@pytest.mark.parametrize("named", [{"universe.symbols": "A,B,TYPO"}, {"selection.pairs": "A/TYPO"}])
def test_a_named_symbol_that_the_prices_lack_is_refused(named):
    prices, words = rising("A", "B"), f"the prices lack TYPO, named in {next(iter(named))}"
    with pytest.raises(bot.InputError, match=words):
        bot.replay(prices, plain(named))
    with pytest.raises(bot.InputError, match=words):
        scan(Scenario.load(prices), plain(named))
