"""The stock model and the forecast, against the manual's formulas written out in pandas."""

import numpy as np
import pandas as pd
import pytest

import bot
from bot.market.history import History
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.strategy.forecast import ForecastReader
from bot.strategy.strategy import Strategy

RESET, AGE = 260, 7


@pytest.fixture(scope="module")
def market():
    prices = synthetic_market(3, stocks=40, days=300, pairs=5).prices
    rng = np.random.default_rng(0)
    volume = prices.volume * rng.lognormal(0, 0.5, prices.volume.shape)
    prices = Prices(prices.close, prices.open, volume.mask(rng.random(volume.shape) < 0.02))
    history, strategy = History.of(prices), Strategy(bot.Settings())
    known = history.before(history.days[RESET], 252)
    reset, _ = strategy.select(known, strategy.universe(known, prices.close), history.days[RESET])
    return prices, history, strategy, reset


def is_news(volumes):
    ratios = volumes / volumes.median()
    return ratios.gt(2 * ratios.median(axis=1), axis=0)


def ramp(returns):
    weights = np.arange(1, len(returns) + 1)
    return weights @ returns / np.sqrt((weights**2).sum())


def test_the_model_and_the_forecast_follow_their_formulas(market):
    prices, history, strategy, reset = market
    symbols = reset.model.symbols
    logs, volumes = np.log(prices.close[symbols]), prices.volume[symbols]
    year = logs.iloc[RESET - 252 : RESET].diff().iloc[1:]
    sigma = year.clip(-0.15, 0.15).std(ddof=0)
    scaled = year.clip(-0.15, 0.15) / sigma
    values, vectors = np.linalg.eigh(scaled.corr())
    values, basis = values[-8:], vectors[:, -8:]
    squares = (scaled - scaled.to_numpy() @ basis @ basis.T) ** 2
    own = 1.25 * ((squares.mean() + squares.tail(63).mean()) / 2).clip(lower=0.08)
    covariance = (basis * values @ basis.T + np.diag(own)) * np.outer(sigma, sigma)
    model = reset.model
    assert sigma.is_monotonic_decreasing
    assert model.loadings @ model.loadings.T + np.diag(model.own_variance) == pytest.approx(
        covariance
    )

    end = RESET + AGE
    returns = logs.iloc[end - 31 : end].diff().iloc[1:].clip(-0.2, 0.2)
    loud = is_news(volumes.iloc[end - 63 : end]).tail(30)
    quiet, pulls = returns.mask(loud, 0), {symbol: [0.0] for symbol in symbols}
    for y, x in reset.ranks:
        step = (scaled[y] * sigma[y] - scaled[x] * sigma[x]).std(ddof=0)
        speed = step**2 / 2 / (logs[y] - logs[x]).iloc[RESET - 252 : RESET].var(ddof=0)
        spread = (quiet[y] - quiet[x]).cumsum().to_numpy()
        z = (bot.fit_spreads([spread]).state[0] - spread.mean()) / step / np.sqrt(10)
        pull = 0.016 * (min(speed, 0.15) / 0.1) ** 3 * step * np.clip(z, -3, 3)
        pulls[y].append(-pull)
        pulls[x].append(pull)
    blocks = [is_news(volumes.iloc[n : n + 63]).to_numpy() for n in range(RESET - 252, RESET, 63)]
    due = np.sum(blocks, axis=0)[AGE : AGE + 10].sum(axis=0) / np.sqrt(40)
    busy = loud.sum() / np.sqrt(30)
    alone = (
        0.002 * year.iloc[-250:-20].sum() / np.sqrt(230)
        + 0.002 * year.iloc[-250 + AGE : -240 + AGE].sum() / np.sqrt(10)
        + 0.004 * sigma * (due - due.mean() + busy - busy.mean())
        - 0.003 * ramp(quiet.tail(5))
        - 0.002 * ramp(returns)
    )
    expected = pd.Series(pulls).map(np.mean) + alone - sigma * (basis @ basis.T @ (alone / sigma))

    forecast = strategy.signals(history.before(history.days[end], 252), reset, []).forecast
    assert loud.any(axis=None) and len(reset.pairs) > 20
    assert forecast.gain == pytest.approx(expected.to_numpy(), abs=1e-10)


def test_mornings_read_together_equal_those_read_alone(market):
    _, history, strategy, reset = market
    reader, days = ForecastReader.of(reset.model, strategy.parameters), history.days[RESET:][:9]
    together = reader(history.before(days[-1], 260), None, len(days))
    for day, reading in zip(days, together, strict=True):
        (alone,) = reader(history.before(day, 252), None, 1)
        assert np.array_equal(alone.forecast.gain, reading.forecast.gain)
