"""A run's years, and the worst that happened in it."""

from datetime import date

import numpy as np
import pandas as pd

from bot.analytics.results import Results
from bot.analytics.returns import compounded
from bot.core.record import Record
from bot.stats import performance


class Year(Record, frozen=True):
    year: int
    days: int
    net_return: float
    benchmark_return: float | None
    sharpe: float
    max_drawdown: float
    trades: int  # entered in it


class Drawdown(Record, frozen=True):
    peak: date | None  # None: the start
    trough: date
    recovered: date | None


class WorstDay(Record, frozen=True):
    date: date
    net_return: float
    pnl: float


class WorstTrade(Record, frozen=True):
    id: int
    pair: str
    entry_date: date
    pnl: float


class Extremes(Record, frozen=True):
    years: list[Year]
    year: Year | None
    day: WorstDay | None
    trade: WorstTrade | None
    drawdown: Drawdown | None


def extremes(results: Results) -> Extremes:
    years = _years(results)
    year = min(years, key=lambda one: one.net_return, default=None)
    return Extremes(years, year, _day(results.equity), _trade(results.trades), _drawdown(results))


def _years(results: Results) -> list[Year]:
    equity, years = results.equity, []
    entered, of_day = (
        days.dt.year.to_numpy() for days in (results.trades["entry_date"], equity["date"])
    )
    returns = equity[["return", "benchmark_return"]].to_numpy(float)
    for year in np.unique(of_day).tolist():
        own, market = returns[of_day == year].T
        market = market[~np.isnan(market)]
        growth = compounded(own)
        years.append(
            Year(
                year=year,
                days=len(own),
                net_return=float(growth[-1] - 1),
                benchmark_return=float(compounded(market)[-1] - 1) if len(market) else None,
                sharpe=performance.sharpe(own),
                max_drawdown=performance.max_drawdown(growth),
                trades=int((entered == year).sum()),
            )
        )
    return years


def _day(equity: pd.DataFrame) -> WorstDay | None:
    if equity.empty:
        return None
    returns, gains = equity["return"].to_numpy(), np.diff(equity["pnl"], prepend=0)
    row = int(returns.argmin())
    return WorstDay(equity["date"].iloc[row].date(), returns.item(row), gains.item(row))


def _trade(trades: pd.DataFrame) -> WorstTrade | None:
    if trades.empty:
        return None
    worst = trades.iloc[int(trades["pnl"].argmin())]
    return WorstTrade(int(worst["id"]), worst["pair"], worst["entry_date"].date(), worst["pnl"])


def _drawdown(results: Results) -> Drawdown | None:
    growth, days = results.growth, [None, *results.equity["date"].dt.date]
    trough = int(performance.drawdowns(growth).argmin())
    if (day := days[trough]) is None:
        return None
    peak = trough - int(growth[trough::-1].argmax())  # the last day at that height
    back = np.flatnonzero(growth[trough:] >= growth[peak])
    return Drawdown(days[peak], day, days[trough + back[0]] if len(back) else None)
