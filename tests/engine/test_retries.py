"""The default method when a morning's `execute` runs twice, and when a price is in doubt."""

from datetime import time

import numpy as np
import pytest

from bot.core.config import as_settings
from bot.core.reasons import Reason
from bot.engine.execute import execute
from bot.engine.prepare import decide
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.strategy.strategy import Strategy
from tests.support.contexts import run_to, started_context, trading_day

WARM_UP, DAY = 100, 4
SETTINGS = {"selection.formation_days": WARM_UP, "selection.max_pvalue": 0.3}
PRICES = synthetic_market(0, stocks=20, days=WARM_UP + 8, pairs=6, breaking=0).prices


def with_close(symbol, factor):
    close = PRICES.close.copy()
    close.loc[close.index[WARM_UP + DAY - 1], symbol] *= factor
    return Prices(close, PRICES.open, PRICES.volume)


def retry(context):
    """As if an entry had been waiting for a quote, which has now come."""
    plans = context.store.plans
    plans.set_outlook(plans.outlook().replace(waiting=frozenset({"ZZAA/ZZAB"})))
    execute(context, context.market.prices.sessions[WARM_UP + DAY])


@pytest.fixture(scope="module")
def held():
    context = run_to(started_context(PRICES, SETTINGS), DAY)
    return next(
        t for t in context.store.book.active().values() if t.entered < trading_day(context, DAY - 1)
    )


def test_a_retry_does_not_end_the_wait_on_a_false_close(held):
    long, _ = held.long_and_short
    context = run_to(started_context(with_close(long.symbol, 0.5), SETTINGS), DAY, time(9, 40))
    assert context.store.book.trade(held.id).deferred
    retry(context)
    assert context.store.book.trade(held.id).is_held


def test_a_retry_weighs_no_exit_again_and_keeps_the_factors_part():
    context = run_to(started_context(PRICES, SETTINGS), DAY, time(9, 40))
    before, factor_pnl = (
        set(context.store.book.active()),
        context.store.plans.forecasts()[-1].factor_pnl,
    )
    retry(context)
    assert all(context.store.book.trade(key).is_held for key in before)
    assert context.store.plans.forecasts()[-1].factor_pnl == factor_pnl != 0


def test_how_far_a_false_close_is_off_changes_no_forecast(held):
    gains = []
    for factor in (0.5, 1.5, 100):
        context = started_context(with_close(held.pair.y, factor), SETTINGS)
        gains.append(run_to(context, DAY, time(9)).store.plans.outlook().signals.forecast.gain)
    assert np.array_equal(gains[0], gains[1]) and np.array_equal(gains[0], gains[2])


def test_a_change_of_method_on_a_reset_s_day_makes_a_reset_of_its_own():
    context = run_to(
        started_context(PRICES, SETTINGS | {"selection.reset_days": DAY}), DAY, time(9)
    )
    classic = Strategy(as_settings(SETTINGS | {"portfolio.method": "independent"}))
    other = started_context(PRICES, classic.settings, store=context.store)
    other.clock.skip_to(context.clock.now())
    signals = decide(other, trading_day(other, DAY)).signals
    assert signals.forecast and not signals.reset.is_joint
    assert Reason.NOT_WORTH not in {decision.reason for decision in signals.watched.rows()}
