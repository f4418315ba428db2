"""What a reset learns for the joint portfolio: risk, each pair's pull, and each stock's drift.

docs/methods.md has the formulas.
"""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np

from bot.core.forecast import StockModel
from bot.core.pair import Pair
from bot.core.reasons import Reason
from bot.core.settings import Settings
from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.stats.clustering import one_thread
from bot.strategy.news import QUARTER, news_days
from bot.strategy.universe import Universe, daily_returns

YEAR = 4 * QUARTER
FORECAST_CLIP = 0.2  # of daily log returns
STOCKS_A_FACTOR = 5
# Factors fitted on a window explain more of it than they will of the days after.
OWN_MARKUP, LEAST_OWN_SHARE = 1.25, 0.08
# Most pairs pass the test by chance. Speed tells the real ones, so the pull grows as its cube.
GOOD_SPEED, TOP_SPEED, GOOD_PULL = 0.10, 0.15, 0.016
# Each term has about the variance of a daily return. These shares of it are expected to follow.
MOMENTUM, SEASON, NEWS_DUE = 0.002, 0.002, 0.004
LAST_MONTH, FORTNIGHT = 20, 10


def by_volatility(universe: Universe) -> Universe:
    """The most volatile first, in place of the alphabet. A stock that never moved is left out."""
    volatility = universe.returns.std(axis=0)
    order = np.lexsort((universe.closes[-1:].sum(axis=0), -volatility))
    order, flat = np.split(order, [np.count_nonzero(volatility > 0)])
    return Universe(
        [universe.symbols[n] for n in order.tolist()],
        universe.closes[:, order],
        universe.excluded | {universe.symbols[n]: Reason.NEVER_MOVED for n in flat.tolist()},
        universe.funnel | {"universe": len(order)},
    )


def fit_model(
    day: date, history: History, universe: Universe, pairs: Sequence[Pair], settings: Settings
) -> StockModel:
    symbols, returns = universe.symbols, universe.returns
    volatility = returns.std(axis=0)
    factors = min(settings.portfolio.factors, max(1, len(symbols) // STOCKS_A_FACTOR))
    places = universe.places(factors) / math.sqrt(len(returns))
    basis = places / np.linalg.norm(places, axis=0).clip(1e-12)
    scaled = returns / volatility
    with one_thread():
        squares = (scaled - scaled @ basis @ basis.T) ** 2
    own_share = (squares.mean(axis=0) + squares[-QUARTER:].mean(axis=0)) / 2

    place = {symbol: n for n, symbol in enumerate(symbols)}
    legs = np.array([[place[p.y] for p in pairs], [place[p.x] for p in pairs]], np.int64)
    legs.sort(axis=0)
    step = _gap_deviation(returns, legs)
    speed = (step / _gap_deviation(np.log(universe.closes), legs)) ** 2 / 2
    # The user vouches for pairs of their own.
    speed = speed.clip(GOOD_SPEED if settings.selection.is_listed else 0, TOP_SPEED)

    columns = [history.columns[symbol] for symbol in symbols]
    volumes = history.volume[-min(len(universe.closes), YEAR) :, columns]
    return StockModel(
        day=day,
        fingerprint=settings.fingerprint,
        symbols=symbols,
        volatility=volatility,
        basis=basis,
        loadings=places * volatility[:, None],
        own_variance=OWN_MARKUP * own_share.clip(LEAST_OWN_SHARE) * volatility**2,
        drift=_drift(universe.closes[-YEAR:], volumes, volatility, settings),
        legs=legs,
        step=step,
        pull=GOOD_PULL * (speed / GOOD_SPEED) ** 3,
    )


def _gap_deviation(series: Floats, legs: Integers) -> Floats:
    rows = np.ascontiguousarray((series - series.mean(axis=0)).T)
    gaps = rows[legs[0]] - rows[legs[1]]
    return np.asarray(np.sqrt(np.vecdot(gaps, gaps) / len(series)))


def _drift(closes: Floats, volumes: Floats, volatility: Floats, settings: Settings) -> Floats:
    """A row for each morning until the next reset. A term that lacks its history is left out."""
    returns = daily_returns(closes, FORECAST_CLIP)[2 - YEAR :]
    mornings = min(settings.selection.reset_days, len(returns) - FORTNIGHT)
    ahead = np.arange(mornings)[:, None] + np.arange(FORTNIGHT)
    drift = np.zeros((mornings, len(volatility)))
    if len(older := returns[:-LAST_MONTH]):
        drift += MOMENTUM * older.sum(axis=0) / math.sqrt(len(older))
    if len(closes) == YEAR:  # the coming fortnight, a year ago
        drift += SEASON * returns[ahead].sum(axis=1) / math.sqrt(FORTNIGHT)
    if (quarters := len(volumes) // QUARTER) and (multiple := settings.signal.news_volume):
        # Earnings come at the same point of each quarter.
        blocks = volumes[-quarters * QUARTER :].reshape(quarters, QUARTER, -1).swapaxes(1, 2)
        calendar = news_days(blocks, QUARTER, multiple).sum(axis=0).T
        due = calendar[ahead % QUARTER].sum(axis=1) / math.sqrt(quarters * FORTNIGHT)
        drift += NEWS_DUE * volatility * (due - due.mean(axis=1, keepdims=True))
    return drift
