"""A reset's choice, against loops over statsmodels and pandas."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import astuple
from scipy.integrate import quad
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import coint

import bot
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.strategy import selection
from bot.strategy.funnel import STEPS, why_empty
from tests.strategy.plain import select, verdicts
from tests.support.contexts import prices_of

DAYS = 150
CLOSE = synthetic_market(3, stocks=12, days=DAYS, pairs=4).prices.close
# One stock mirrors another, and one follows another with noise alone between them.
NOISE = np.exp(np.random.default_rng(0).normal(0, 0.01, (2, DAYS)))
PRICES = prices_of(CLOSE.assign(ZZAK=2500 / CLOSE.ZZAA * NOISE[0], ZZAL=CLOSE.ZZAE * NOISE[1]))
CLOSE = PRICES.close
PAIRS = list(combinations(CLOSE, 2))
LOOSE = {"selection.formation_days": DAYS, "selection.max_pvalue": 0.5, "selection.max_pairs": 99}


def chosen(overrides=None, prices=PRICES):
    return [pair.key for pair in select(prices, LOOSE | (overrides or {}))[0].pairs]


def table_of(close):
    returns = CLOSE.pct_change()
    rows = [
        (
            coint(close[y], close[x])[1],
            np.polyfit(close[x], close[y], 1)[0],
            returns[y].corr(returns[x]),
        )
        for y, x in PAIRS
    ]
    return pd.DataFrame(rows, PAIRS, ["pvalue", "slope", "correlation"])


@pytest.fixture(scope="module")
def table():
    return table_of(np.log(CLOSE))


def test_the_most_correlated_of_the_cointegrated_pairs_are_chosen(table):
    passing = table.query("pvalue < 0.5 and slope > 0").sort_values("correlation", ascending=False)
    reset, screening = select(PRICES, LOOSE | {"selection.max_pairs": 5})
    assert [pair.key for pair in reset.pairs] == list(passing.index[:5])
    expected = pd.Series("outranked", PAIRS).mask(table.index.isin(passing.index[:5]), "chosen")
    expected = expected.mask(table.slope <= 0, "negative_hedge")
    expected = expected.mask(table.pvalue >= 0.5, "not_cointegrated")
    assert expected.nunique() == 4
    assert verdicts(screening) == expected.to_dict()
    assert reset.funnel["cointegrated"] == (table.pvalue < 0.5).sum()
    assert len(screening.candidates) == len(PAIRS)
    for y, x, *numbers in map(astuple, screening.candidates):
        assert numbers == pytest.approx(table.loc[[(y, x)]].iloc[0].tolist(), abs=1e-6)


def test_galita_and_zhangs_choice_takes_the_lowest_p_on_prices_and_each_stock_once():
    expected, used = [], set()
    for pair in table_of(CLOSE).query("pvalue < 0.5 and slope > 0").sort_values("pvalue").index:
        if used.isdisjoint(pair):
            expected.append(pair)
            used.update(pair)
    theirs = {"selection": {"log_prices": False, "rank": "pvalue", "max_per_symbol": 1}}
    assert chosen(theirs) == expected


def test_no_symbol_is_in_more_pairs_than_allowed():
    reset, screening = select(PRICES, LOOSE | {"selection.max_per_symbol": 2})
    assert max(Counter(symbol for pair in reset.pairs for symbol in pair.key).values()) == 2
    assert "symbol_full" in verdicts(screening).values()


def test_random_ranks_follow_the_seed_and_are_drawn_afresh_for_each_reset():
    by_lot = {"selection.rank": "random"}
    frames = PRICES.close, PRICES.open, PRICES.volume
    a_week_later = Prices(*(frame.shift(7, freq="D") for frame in frames))
    first, reseeded = chosen(by_lot), chosen(by_lot | {"selection.seed": 1})
    assert first == chosen(by_lot)
    assert reseeded != first != chosen(by_lot, a_week_later)
    assert sorted(first) == sorted(reseeded) == sorted(chosen())


def test_false_discovery_control_is_benjamini_and_hochbergs(table):
    survives = multipletests(table.pvalue, 0.2, "fdr_bh")[0]
    expected = set(table[survives].query("slope > 0").index)
    assert set(chosen({"selection.false_discovery": 0.2})) == expected
    assert 0 < len(expected) < len(chosen())


def hurst(spread):
    lags = np.arange(2, 21)
    return np.polyfit(np.log(lags), [np.log(spread.diff(n).var(ddof=0)) for n in lags], 1)[0] / 2


def half_life(spread):
    slope = np.polyfit(spread[:-1], spread[1:], 1)[0]
    return 0 if slope <= 0 else np.log(0.5) / np.log(slope) if slope < 1 else np.inf


def crossings(spread):
    return np.count_nonzero(np.diff(spread > spread.mean()))


def passage_days(spread):
    return quad(lambda u: norm.sf(u) / norm.pdf(u), 0, 2)[0] * half_life(spread) / np.log(2)


@pytest.mark.parametrize(
    ("setting", "limit", "passes", "verdict"),
    [
        ("max_hurst", 0.35, lambda s: hurst(s) < 0.35, "hurst"),
        ("min_half_life", 8, lambda s: half_life(s) >= 8, "half_life"),
        ("max_half_life", 8, lambda s: half_life(s) <= 8, "half_life"),
        ("min_crossings", 15, lambda s: crossings(s) >= 15, "crossings"),
        ("max_passage_days", 20, lambda s: passage_days(s) <= 20, "passage_time"),
    ],
)
def test_each_filter_keeps_the_spreads_that_pass_it(setting, limit, passes, verdict):
    unfiltered = chosen()
    expected = [(y, x) for y, x in unfiltered if passes(np.log(CLOSE[y] / CLOSE[x]))]
    reset, screening = select(PRICES, LOOSE | {f"selection.{setting}": limit})
    assert [pair.key for pair in reset.pairs] == expected
    assert 0 < reset.funnel[verdict] == len(expected) < len(unfiltered)
    assert {verdicts(screening)[pair] for pair in set(unfiltered) - set(expected)} == {verdict}
    assert set(reset.funnel) <= set(STEPS)


@pytest.mark.parametrize("quiet", [False, True])
def test_the_elliott_conditions_hold_for_the_last_closes_of_every_pair(quiet, monkeypatch):
    monkeypatch.setattr(selection, "PAIRS_AT_ONCE", 7)
    close = CLOSE.assign(ZZAL=CLOSE.ZZAL * 1.02 ** (1.05 ** np.arange(-DAYS + 70, 70)))  # runs away
    growth = close.tail(30) / close.iloc[-30]
    fit = bot.fit_spreads([growth[y] - growth[x] for y, x in PAIRS])
    passes = (fit.B > 0) & (fit.B < 1) & ((fit.C < fit.D) | (not quiet))
    elliott = {"selection.test": "elliott", "selection.quiet_state": quiet}
    found = chosen(elliott | {"spread.kind": "cumulative_return"}, prices_of(close))
    assert set(found) == {pair for pair, passed in zip(PAIRS, passes, strict=True) if passed}
    assert 0 < len(found) < len(PAIRS)


@pytest.mark.parametrize("test", [{}, {"log_prices": False}, {"test": "elliott"}], ids=str)
def test_a_hedged_spread_has_the_slope_of_the_logs_whatever_the_test(test, table):
    reset, _ = select(PRICES, LOOSE | {"spread.kind": "hedged", "selection": test})
    assert reset.pairs
    for pair in reset.pairs:
        assert 0 < pair.hedge_ratio == pytest.approx(table.slope.to_dict()[pair.key])
        spread = np.log(CLOSE[pair.y]) - pair.hedge_ratio * np.log(CLOSE[pair.x])
        assert (pair.mean, pair.deviation) == pytest.approx((spread.mean(), spread.std(ddof=0)))


def test_the_users_own_pairs_are_all_watched_without_a_test():
    own = [pair for pair in PAIRS if pair[0] == "ZZAA"]
    names = [f"{x}/{y}".lower() for y, x in own]
    assert sorted(chosen({"selection.pairs": names, "selection.max_pvalue": 1e-9})) == own


@pytest.mark.parametrize("kind", ["log_ratio", "difference", "cumulative_return", "hedged"])
@pytest.mark.parametrize("how", [{}, {"test": "elliott"}, {"pairs": "A/B,FLAT/IDLE"}], ids=str)
@pytest.mark.filterwarnings("error")
def test_flat_and_identical_prices_are_never_chosen(kind, how):
    walk, still = CLOSE.iloc[:, 0].to_numpy(), np.full(DAYS, 7.0)
    overrides = {"spread.kind": kind, "selection": how}
    for close in ({"A": walk, "B": walk}, {"FLAT": still, "IDLE": still}):
        assert chosen(overrides, prices_of(close)) == []


def test_an_empty_choice_names_the_step_and_the_way_out():
    reset, _ = select(PRICES, LOOSE | {"selection.min_crossings": 1000})
    assert "step crossings" in why_empty(reset.funnel)
    assert "selection.min_crossings" in why_empty(reset.funnel)
    assert why_empty(select(PRICES, LOOSE)[0].funnel) is None


def test_a_daily_reset_keeps_the_numbers_of_the_chosen_pairs_and_few_more():
    reset, screening = select(PRICES, LOOSE | {"selection.reset_days": 1, "selection.max_pairs": 3})
    assert [candidate.key for candidate in screening.candidates[:3]] == [p.key for p in reset.pairs]
    assert len(screening.candidates) == 3 + selection.CANDIDATES_A_SESSION
