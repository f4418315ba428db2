"""One pair in depth: how its prices relate, now and over time, and how it traded."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from bot.analytics.results import Results, Summary
from bot.core.record import Record
from bot.core.settings import Settings
from bot.stats.arrays import Floats
from bot.stats.cointegration import Cointegration, cointegration_tests
from bot.stats.reversion import half_life, hurst, mean_crossings
from bot.stats.spread_model import SpreadFit, fit_spreads
from bot.store.pair_history import NUMBERS, pair_histories
from bot.store.store import Store
from bot.strategy.spreads import day_prices, spreads

MOST_WINDOWS = 1000  # about what a chart can show


class StudiedTrade(Record, frozen=True):
    entry_date: date
    exit_date: date | None
    long: str
    entry_z: float | None
    pnl: float
    exit_reason: str | None


class PairStatistics(Record, frozen=True):
    """Up to `z`, of the last formation window. A figure that is undefined is NaN."""

    pair: str
    first_date: date
    last_date: date
    pvalue: float  # Engle-Granger's
    hedge_ratio: float
    correlation: float  # of daily returns
    half_life: float  # in sessions; infinite if the spread does not revert
    hurst: float
    crossings: int
    model: dict[str, float]  # A, B, C and D
    z: float  # the last filtered state, in the spread's deviations from its mean
    max_pvalue: float
    cointegrated_share: float  # of all windows


class StudySummary(PairStatistics, frozen=True):
    replay: Summary
    trades: list[StudiedTrade]


@dataclass(repr=False)
class Study:
    prices: pd.DataFrame  # both legs' closes while both were listed, without gaps
    settings: Settings
    replay: Callable[[], Store]  # watching only this pair; it takes far longer than all the rest

    @cached_property
    def results(self) -> Results:
        return Results(self.replay())

    @property
    def pair(self) -> str:
        return "/".join(self.prices.columns)

    @property
    def trades(self) -> pd.DataFrame:
        return self.results.trades

    @cached_property
    def window(self) -> pd.DataFrame:
        """The last formation window: `spread`, its filtered `state`, and that state's `z`."""
        spread, state = self._spread[0], self._fit.state[0]
        z = (state - spread.mean()) / (spread.std() or np.nan)
        days = self.prices.index[-len(spread) :]
        return pd.DataFrame({"spread": spread, "state": state, "z": z}, days)

    @cached_property
    def rolling(self) -> pd.DataFrame:
        """`pvalue` and `hedge_ratio` of formation windows, by their last day."""
        days, closes = self.settings.selection.formation_days, self.prices.to_numpy().T
        series = np.log(closes) if self.settings.selection.log_prices else closes
        count = len(self.prices) - days + 1
        starts = np.arange(count - 1, -1, -math.ceil(count / MOST_WINDOWS))[::-1]
        tests = _tests(*sliding_window_view(series, days, axis=1)[:, starts])
        columns = {"pvalue": tests.pvalue, "hedge_ratio": tests.hedge_ratio}
        return pd.DataFrame(columns, self.prices.index[starts + days - 1])

    @cached_property
    def readings(self) -> pd.DataFrame:
        """What the replay saw each morning on which it watched or held the pair."""
        y, x = self.prices.columns
        if (found := pair_histories(self.results.store.db, [(y, x)]).get((y, x))) is None:
            return pd.DataFrame([], pd.DatetimeIndex([], name="date"), list(NUMBERS), float)
        table = pd.DataFrame(found.numbers, pd.DatetimeIndex(found.days, name="date"), [*NUMBERS])
        return table[~table.index.duplicated()]

    @cached_property
    def statistics(self) -> PairStatistics:
        """The `figures` that need no replay."""
        window, rolling, limit = self.window, self.rolling, self.settings.selection.max_pvalue
        returns = self.prices.tail(len(window)).pct_change()
        return PairStatistics(
            pair=self.pair,
            first_date=window.index[0].date(),
            last_date=window.index[-1].date(),
            pvalue=float(rolling["pvalue"].iloc[-1]),
            hedge_ratio=float(rolling["hedge_ratio"].iloc[-1]),
            correlation=returns.corr().to_numpy().item(0, 1),
            half_life=half_life(self._spread).item(),
            hurst=hurst(self._spread).item(),
            crossings=mean_crossings(self._spread).item(),
            model={name: getattr(self._fit, name).item() for name in "ABCD"},
            z=float(window["z"].iloc[-1]),
            max_pvalue=limit,
            cointegrated_share=float((rolling["pvalue"] < limit).mean()),
        )

    @cached_property
    def figures(self) -> StudySummary:
        return StudySummary(
            **self.statistics.as_dict(),
            replay=self.results.figures,
            trades=[
                StudiedTrade(
                    entry_date=trade["entry_date"].date(),
                    exit_date=None if pd.isna(trade["exit_date"]) else trade["exit_date"].date(),
                    long=trade["long"],
                    entry_z=trade["entry_z"],
                    pnl=round(trade["pnl"], 2),
                    exit_reason=None if pd.isna(trade["exit_reason"]) else trade["exit_reason"],
                )
                for trade in self.trades.to_dict("records")
            ],
        )

    @cached_property
    def _spread(self) -> Floats:
        y, x = self.prices.to_numpy().T[:, None, -self.settings.selection.formation_days :]
        slope = np.nan_to_num(_tests(np.log(y), np.log(x)).hedge_ratio)
        return spreads(self.settings.spread.kind, y, x, slope, day_prices(y, x, -1)).values

    @cached_property
    def _fit(self) -> SpreadFit:
        return fit_spreads(self._spread, self.settings.spread.iterations, path=True)


def _tests(y: Floats, x: Floats) -> Cointegration:
    """Each row of `y` on that of `x`."""
    rows = np.arange(len(y))
    return cointegration_tests(np.vstack([y, x]), rows, rows + len(y))
