"""Where the money came from, and how the joint portfolio's forecasts turned out."""

import math

import numpy as np
import pandas as pd

from bot.analytics.results import Results
from bot.core.money import dollars
from bot.core.record import Record
from bot.core.session import SESSIONS_A_YEAR
from bot.stats import performance
from bot.store import queries
from bot.store.store import Store

_FORECASTS = ["forecast_gain", "gain", "forecast_risk", "risk"]


class Attribution(Record, frozen=True, gc=True):
    """In dollars. Each of the two splits adds up to `gross`."""

    net: float
    costs: float
    borrow: float
    gross: float
    long: float  # the sides' price moves
    short: float
    other: float  # dividends, and splits that the broker did not apply
    factors: float
    own: float
    unsplit: float  # of the sessions that no morning of the joint portfolio has looked back on
    # A row for each `year`, as yearly shares of equity, before costs: `forecast_gain` and `gain`,
    # `forecast_risk` and `risk`. The last row, "all", is every year.
    forecasts: pd.DataFrame


def attribution(results: Results) -> Attribution:
    """From the close before the first session to that of the last. There must be one."""
    days, last = _days(results), results.equity.iloc[-1]
    gross = float(last["pnl"] + last["cost"] + last["borrow"])
    span = (days.index[0].date(), days.index[-1].date())
    long_cash, short_cash = map(dollars, queries.cash_by_side(results.store, *span))
    long = long_cash + float(days["long_change"].sum())
    short = short_cash - float(days["short_change"].sum())
    is_split, factors = days["factor_pnl"].notna(), float(days["factor_pnl"].sum())
    foreseen = days.dropna(subset="gain")
    years = foreseen.groupby(pd.DatetimeIndex(foreseen.index).year)
    periods = [*years, ("all", foreseen)] if len(foreseen) else []
    return Attribution(
        net=float(last["pnl"]),
        costs=float(last["cost"]),
        borrow=float(last["borrow"]),
        gross=gross,
        long=long,
        short=short,
        other=gross - long - short,
        factors=factors,
        own=float(days["gross"][is_split].sum()) - factors,
        unsplit=float(days["gross"][~is_split].sum()),
        forecasts=pd.DataFrame(
            [(str(year), *_against_forecast(part)) for year, part in periods],
            columns=["year", *_FORECASTS],
        ),
    )


def _days(results: Results) -> pd.DataFrame:
    """Each session's changes in dollars, beside its morning's forecast if it had one."""
    closes = (results.whole or results).equity.set_index("date")
    rows = queries.forecasts(results.store)
    book = pd.DataFrame(rows, columns=["day", "equity", "gain", "risk", "factor_pnl"])
    book = book.set_index(pd.DatetimeIndex(book.pop("day")).as_unit("s")).astype(float)
    # A morning tells what the factors did in the session before it.
    told = pd.concat([book["factor_pnl"], _coming_factor_pnl(results.store)])
    before = closes.index.searchsorted(told.index) - 1
    days = book.reindex(closes.index).assign(
        factor_pnl=told[before >= 0].groupby(closes.index[before[before >= 0]]).first(),
        gross=np.diff(closes["pnl"] + closes["cost"] + closes["borrow"], prepend=0),
        gross_return=closes["gross_return"],
        long_change=np.diff(closes["long_value"], prepend=0),
        short_change=np.diff(closes["short_value"], prepend=0),
    )
    return days.loc[results.equity["date"]]


def _coming_factor_pnl(store: Store) -> "pd.Series[float] | None":
    """What the next morning will record, from its signals."""
    if (outlook := store.plans.outlook()) is None or outlook.is_executed:
        return None
    reset, forecast = outlook.signals.reset, outlook.signals.forecast
    if reset is None or reset.model is None or forecast is None:
        return None
    moves = dict(zip(reset.model.symbols, forecast.factor_return.tolist(), strict=True))
    lots = [lot for trade in store.book.active().values() if trade.is_held for lot in trade.lots]
    pnl = sum(dollars(lot.value) * moves.get(lot.symbol, 0) for lot in lots)
    return pd.Series([pnl], pd.DatetimeIndex([outlook.signals.day]).as_unit("s"), float)


def _against_forecast(days: pd.DataFrame) -> tuple[float, float, float, float]:
    returns = days["gross_return"].to_numpy()
    return (
        float(np.mean(days["gain"] / days["equity"])) * SESSIONS_A_YEAR,
        float(returns.mean()) * SESSIONS_A_YEAR,
        math.sqrt(np.mean((days["risk"] / days["equity"]) ** 2) * SESSIONS_A_YEAR),
        performance.volatility(returns),
    )
