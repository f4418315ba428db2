"""Whole shares, against a search of every count."""

import math
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.pair import Pair
from bot.core.sections import SizingSettings, TradeParameters
from bot.core.trade import Lot, Stage, Trade
from bot.portfolio.sizing import match_shares, shrunk_targets

prices = st.floats(math.log(5), math.log(3000)).map(math.exp)


def every_match(value, price_y, price_x, ratio, margin):
    """Counts within 25% of the wanted ones whose legs match within 2%, give or take `margin`."""
    wanted = np.array([1 / price_y, ratio / price_x]) * 2 * value / (1 + ratio)
    y, x = (np.arange(1, 2 * count + 2) for count in wanted)
    y = y[abs(y / wanted[0] - 1) <= 0.25 + margin]
    x = x[abs(x / wanted[1] - 1) <= 0.25 + margin]
    gap = abs(np.log(y[:, None] * price_y * ratio / (x * price_x)))
    rows, columns = np.nonzero(gap <= math.log(1.02) + margin)
    return np.column_stack([y[rows], x[columns]]), wanted


@settings(max_examples=400)
@given(st.floats(100, 4000), prices, prices, st.one_of(st.just(1.0), st.floats(0.2, 5)))
def test_a_match_is_found_if_there_is_one_and_it_is_the_nearest_in_size(value, y, x, ratio):
    counts = match_shares(value, y, x, ratio)
    clear, wanted = every_match(value, y, x, ratio, -1e-9)
    if counts is None:
        assert not len(clear)
        return
    assert list(counts) in every_match(value, y, x, ratio, 1e-9)[0].tolist()
    fewer = wanted.argmin()
    nearest = abs(clear[:, fewer] - wanted[fewer]).min(initial=np.inf)
    assert abs(counts[fewer] - wanted[fewer]) <= nearest + 1e-9


@settings(max_examples=200)
@given(st.integers(1, 10**6), st.integers(1, 10**6), prices, prices)
def test_shrinking_keeps_within_the_shares_that_have_filled(have_y, have_x, y, x):
    value = min(have_y * y, have_x * x)
    counts = match_shares(value, y, x, 1.0, (have_y, have_x))
    if counts is None:
        assert value < 100 * max(y, x)
    else:
        assert counts[0] <= have_y and counts[1] <= have_x
        assert counts[0] * y == pytest.approx(counts[1] * x, rel=0.0201)


def part_filled(y, x, hedge_ratio=1.0, by_hedge_ratio=False):
    """A trade that wants 1,000 shares of each leg, at 10 USD."""
    pair = Pair("AAA", "BBB", date.min).replace(hedge_ratio=hedge_ratio)
    lots = (Lot("AAA", 1000, 10, 10, shares=y), Lot("BBB", -1000, 10, 10, shares=-x))
    parameters = TradeParameters(sizing=SizingSettings(by_hedge_ratio=by_hedge_ratio))
    return Trade(1, pair, parameters, 1, date.min, None, None, lots)


def test_a_part_filled_trade_shrinks_to_its_hedge_ratio():
    assert shrunk_targets(part_filled(1000, 300, hedge_ratio=0.5, by_hedge_ratio=True)) == (
        600,
        -300,
    )


def test_only_a_new_trade_is_too_small_to_keep():
    small = part_filled(100, 200)
    assert shrunk_targets(small) is None
    assert shrunk_targets(small.replace(stage=Stage.RESIZING)) == (100, -100)


def test_high_priced_pairs_trade_at_a_size_near_the_wanted_one():
    assert match_shares(2500, 1000, 750) == (3, 4)
    assert match_shares(2500, 4000, 20) is None


@pytest.mark.parametrize("value", [0, -5000])
def test_an_account_with_nothing_left_buys_nothing(value):
    assert match_shares(value, 50, 20) is None
