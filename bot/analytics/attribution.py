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
    factors: float | None  # None without the joint portfolio
    own: float | None
    # A row for each `year`, as yearly shares of equity, before costs: `forecast_gain` and `gain`,
    # `forecast_risk` and `risk`. The last row, "all", is the whole run.
    forecasts: pd.DataFrame


def attribution(results: Results) -> Attribution:
    totals, equity = results.store.book.totals(), results.equity
    gross = totals.pnl + totals.cost + totals.borrow
    long, short = queries.gains_by_side(results.store)
    book = pd.DataFrame(
        [forecast.as_dict() for forecast in results.store.plans.forecasts()],
        columns=["day", "equity", "gain", "risk", "factor_pnl"],
    )
    book.index = pd.DatetimeIndex(book["day"]).as_unit("s")
    days = book.join(equity.set_index("date")["gross_return"], how="inner")
    periods = [(str(year), part) for year, part in days.groupby(pd.DatetimeIndex(days.index).year)]
    periods += [("all", days)] if periods else []
    factors = round(float(book["factor_pnl"].sum()), 2) if len(book) else None
    return Attribution(
        net=dollars(totals.pnl),
        costs=dollars(totals.cost),
        borrow=dollars(totals.borrow),
        gross=dollars(gross),
        long=dollars(long),
        short=dollars(short),
        other=dollars(gross - long - short),
        factors=factors,
        own=None if factors is None else dollars(gross) - factors,
        forecasts=pd.DataFrame(
            [(year, *_against_forecast(part)) for year, part in periods],
            columns=["year", *_FORECASTS],
        ),
    )


def _against_forecast(days: pd.DataFrame) -> tuple[float, float, float, float]:
    returns = days["gross_return"].to_numpy()
    return (
        float(np.mean(days["gain"] / days["equity"])) * SESSIONS_A_YEAR,
        float(returns.mean()) * SESSIONS_A_YEAR,
        math.sqrt(np.mean((days["risk"] / days["equity"]) ** 2) * SESSIONS_A_YEAR),
        performance.volatility(returns),
    )
