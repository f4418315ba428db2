"""Each morning's forecast for the joint portfolio: from the spreads' fits to stocks' returns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bot.core.decision import Choice, Decisions
from bot.core.forecast import Forecast, StockModel
from bot.core.pair import Pair
from bot.core.reasons import Reason
from bot.core.sections import SpreadSettings, TradeParameters
from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.stats.kernels import kernel
from bot.stats.spread_model import fit_spreads
from bot.strategy.news import QUARTER, news_days
from bot.strategy.reading import Basket, last_closes
from bot.strategy.stock_model import FORECAST_CLIP

WIDTH, MOST_Z = math.sqrt(10), 3.0  # z counts in the moves of ten days
# Each term has about the variance of a daily return. These shares of it are expected to follow.
WEEK_REVERSAL, MONTH_REVERSAL, NEWS_PREMIUM = -0.003, -0.002, 0.004
WEEK = 5


class ForecastReading(NamedTuple):
    forecast: Forecast
    numbers: dict[str, Floats]  # of the model's pairs, by the field of `Decision`
    is_stale: Floats
    has_jumped: Floats


class ForecastReader(NamedTuple):
    model: StockModel
    spread: SpreadSettings
    news_volume: float | None
    volume_days: int

    @classmethod
    def of(cls, model: StockModel, parameters: TradeParameters) -> "ForecastReader":
        days = max(min(QUARTER, parameters.selection.formation_days), parameters.spread.fit_days)
        return cls(model, parameters.spread, parameters.signal.news_volume, days)

    def __call__(self, history: History, basket: Basket, mornings: int) -> list[ForecastReading]:
        """Arrays here are mornings x stocks (or pairs) x days."""
        model, days = self.model, self.spread.fit_days
        columns = np.array([history.columns.get(symbol, -1) for symbol in model.symbols])
        bars = last_closes(history, columns, days + 1, mornings)
        returns = np.log(bars.closes[..., 1:] / bars.closes[..., :-1])
        returns.clip(-FORECAST_CLIP, FORECAST_CLIP, out=returns)
        returns[np.isnan(bars.last)] = 0
        returns[bars.jumped > 0, -1] = 0  # a claim, until the next close bears it out
        is_news = self._news(history, columns, mornings)
        quiet = returns * ~is_news

        pairs = len(model.step)
        spreads, centres = np.empty((mornings, pairs, days)), np.empty((mornings, pairs))
        _spreads(quiet, model.legs, spreads, centres)
        fit = fit_spreads(spreads.reshape(-1, days), self.spread.iterations)
        state, width = fit.state.reshape(mornings, pairs), WIDTH * model.step
        z = np.nan_to_num((state - centres) / width).clip(-MOST_Z, MOST_Z)
        spread, speed = spreads[..., -1].copy(), fit.B.reshape(mornings, pairs)

        reversal = WEEK_REVERSAL * _ramp(quiet[..., -WEEK:]) + MONTH_REVERSAL * _ramp(returns)
        busy = is_news.sum(axis=2) / math.sqrt(days)
        readings, sign, (y, x) = [], model.orientation, model.legs_by_name
        age = history.days_since(model.day) - mornings + 1
        # Morning by morning, so that no sum is rounded differently in a batch.
        for n in range(mornings):
            alone = reversal[n] + model.drift[min(age + n, len(model.drift) - 1)]
            alone += NEWS_PREMIUM * model.volatility * (busy[n] - busy[n].mean())
            stale, jumped = bars.stale_days[n], bars.jumped[n]
            is_stale = stale[y] + stale[x]
            gain = _from_pairs(model, z[n] * (is_stale == 0)) + alone - _common_part(model, alone)
            numbers = {
                "close_y": bars.last[n, y],
                "close_x": bars.last[n, x],
                "spread": sign * spread[n],
                "state": sign * state[n],
                "centre": sign * centres[n],
                "z": sign * z[n],
                "width": width,
                "B": speed[n],
            }
            forecast = Forecast(gain, _common_part(model, returns[n, :, -1]))
            readings.append(ForecastReading(forecast, numbers, is_stale, jumped[y] + jumped[x]))
        return readings

    def _news(self, history: History, columns: Integers, mornings: int) -> np.ndarray:
        days, rows = self.spread.fit_days, self.volume_days + mornings - 1
        if self.news_volume is None or len(history.days) < rows or not history.columns:
            return np.zeros((mornings, len(columns), days), bool)
        volumes = np.where(columns >= 0, history.volume[-rows:, columns], np.nan).T.copy()
        windows = sliding_window_view(volumes, self.volume_days, axis=1).swapaxes(0, 1)
        return news_days(windows, days, self.news_volume)


def watch(pairs: Sequence[Pair], reading: ForecastReading) -> Decisions:
    """No pair has a signal of its own: the portfolio weighs each one whose prices are sound."""
    signals = Decisions.blank(pairs, Choice.WAIT, Reason.NOT_WORTH)
    signals.numbers.update(reading.numbers)
    signals.decide(reading.has_jumped > 0, Choice.WAIT, Reason.SUSPECT_PRICE)
    signals.decide(reading.is_stale > 0, Choice.WAIT, Reason.STALE_PRICE)
    return signals


def _from_pairs(model: StockModel, z: Floats) -> Floats:
    """A stock is pulled by the mean of its pairs, shrunk as if it had one more that is at rest."""
    count, (first, second), pull = len(model.symbols), model.legs, model.pull * model.step * z
    total = np.bincount(second, pull, count) - np.bincount(first, pull, count)
    return total / (np.bincount(model.legs.ravel(), minlength=count) + 1)


def _common_part(model: StockModel, returns: Floats) -> Floats:
    return model.volatility * (model.basis @ (returns / model.volatility @ model.basis))


def _ramp(returns: Floats) -> Floats:
    """A sum with a day's variance, whose weights rise in a line to the latest day."""
    weights = np.arange(1.0, returns.shape[-1] + 1)
    return np.asarray(np.vecdot(returns, weights / np.linalg.norm(weights)))


@kernel
def _spreads(returns: Floats, legs: Integers, spreads: Floats, centres: Floats) -> None:
    """The running sum of the gap between each pair's returns, and its mean."""
    mornings, pairs, days = spreads.shape
    for morning in range(mornings):
        for pair in range(pairs):
            first, second = returns[morning, legs[0, pair]], returns[morning, legs[1, pair]]
            level = total = 0.0
            for day in range(days):
                level += first[day] - second[day]
                spreads[morning, pair, day] = level
                total += level
            centres[morning, pair] = total / days
