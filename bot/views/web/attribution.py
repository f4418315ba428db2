"""Where the money came from, as charts and a table."""

from typing import Any

import pandas as pd

from bot.analytics.attribution import attribution
from bot.analytics.results import Results
from bot.core.words import number, usd
from bot.views.tables import TextTable, right
from bot.views.web.charts import ACCENT, GAIN, LOSS, MUTED, Figure, bars, by_year
from bot.views.web.figures import dollar_bars


def money_sources(results: Results) -> dict[str, Any] | None:
    if results.equity.empty or results.trades.empty:
        return None
    found = attribution(results)
    sides = {"Long side": found.long, "Short side": found.short}
    sides |= {"Dividends": found.other} if round(found.other) else {}
    moves = {"Stocks' own moves": found.own, "Common factors": found.factors}
    moves |= {"Not split": found.unsplit} if round(found.unsplit) else {}
    costs = {"Before costs": found.gross, "Fills": -found.costs, "Borrow": -found.borrow}
    years = found.forecasts.iloc[:-1]
    return {
        "costs": _parts(costs | {"After costs": found.net}),
        "sides": _parts(sides),
        "moves": _parts(moves) if len(years) else None,
        "gain": _against_forecast(years, "gain"),
        "risk": _against_forecast(years, "risk"),
        "forecasts": _forecasts(found.forecasts),
    }


def _parts(amounts: dict[str, float]) -> Figure:
    names = [f"{name}, {usd(amount, '+,.0f')}" for name, amount in amounts.items()]
    colours = [GAIN if amount > 0 else LOSS for amount in amounts.values()]
    chart = dollar_bars(names, list(amounts.values()), colours, height=150)
    chart["data"][0]["width"] = 0.15 * len(names)
    return chart


def _against_forecast(years: pd.DataFrame, column: str) -> Figure | None:
    if years.empty:
        return None
    return by_year(
        bars("Forecast", years["year"], years[f"forecast_{column}"], MUTED),
        bars("Realised", years["year"], years[column], ACCENT),
    )


def _forecasts(years: pd.DataFrame) -> TextTable:
    rows = [
        (year, *map(number, shares, ("+.1%", "+.1%", ".1%", ".1%")))
        for year, *shares in years.to_numpy().tolist()
    ]
    columns = ["Year", *right("Forecast gain", "Gain", "Forecast risk", "Risk")]
    return TextTable("Forecasts and outcomes", columns, rows)
