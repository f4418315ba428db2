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
        """Arrays here are mornings x stocks (or pairs) x days.

        No sum may be rounded differently in a batch of mornings, as a matrix product would.
        """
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
        (y, x), sign = model.legs_by_name, model.orientation
        is_stale = bars.stale_days[:, y] + bars.stale_days[:, x]
        has_jumped = bars.jumped[:, y] + bars.jumped[:, x]

        ages = history.days_since(model.day) + np.arange(1 - mornings, 1)
        busy = is_news.sum(axis=2) / math.sqrt(days)
        alone = WEEK_REVERSAL * _ramp(quiet[..., -WEEK:]) + MONTH_REVERSAL * _ramp(returns)
        alone += model.drift[np.minimum(ages, len(model.drift) - 1)]
        alone += NEWS_PREMIUM * model.volatility * (busy - busy.mean(axis=1, keepdims=True))
        gain = _from_pairs(model, z * (is_stale == 0)) + alone - _common_part(model, alone)
        factor_return = _common_part(model, returns[..., -1].copy())
        numbers = {
            "close_y": bars.last[:, y],
            "close_x": bars.last[:, x],
            "spread": sign * spreads[..., -1],
            "state": sign * state,
            "centre": sign * centres,
            "z": sign * z,
            "width": np.broadcast_to(width, z.shape),
            "B": fit.B.reshape(mornings, pairs),
        }
        return [
            ForecastReading(
                Forecast(gain[n], factor_return[n]),
                {name: values[n] for name, values in numbers.items()},
                is_stale[n],
                has_jumped[n],
            )
            for n in range(mornings)
        ]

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
    count, pull = len(model.symbols), model.pull * model.step * z
    first, second = model.legs[:, None] + count * np.arange(len(z))[:, None]  # a bin a morning
    total = np.bincount(second.ravel(), pull.ravel(), count * len(z))
    total = total - np.bincount(first.ravel(), pull.ravel(), count * len(z))
    return total.reshape(-1, count) / (np.bincount(model.legs.ravel(), minlength=count) + 1)


def _common_part(model: StockModel, returns: Floats) -> Floats:
    common = np.zeros(returns.shape)
    _project(returns / model.volatility, model.basis, common)
    return model.volatility * common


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


@kernel
def _project(rows: Floats, basis: Floats, projected: Floats) -> None:
    """Add rows @ basis @ basis.T to `projected`."""
    stocks, factors = basis.shape
    for row in range(len(rows)):
        scores = np.zeros(factors)
        for stock in range(stocks):
            for factor in range(factors):
                scores[factor] += rows[row, stock] * basis[stock, factor]
        for stock in range(stocks):
            for factor in range(factors):
                projected[row, stock] += scores[factor] * basis[stock, factor]
