"""A stretch of history to trade through: what a replay, a sweep and the demo start from."""

import os
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import changed
from bot.core.errors import InputError
from bot.core.session import as_date
from bot.core.settings import Settings
from bot.core.symbols import normal_symbol
from bot.market.columns import Columns
from bot.market.lists import read_benchmark, read_membership
from bot.market.prices import LONGEST_CLOSURE, Prices
from bot.market.readers import load_prices


@dataclass(frozen=True)
class Scenario:
    prices: SimulatedPrices
    start: date | None  # None: as soon as there is enough history
    source: dict[str, str]

    @classmethod
    def load(
        cls,
        prices: Any,
        start: date | str | None = None,
        end: date | str | None = None,
        membership: str | Path | pd.DataFrame | None = None,
        benchmark: Any = None,
        columns: Columns = None,
        index: str | None = None,
        symbols: Collection[str] | None = None,
    ) -> Self:
        """`prices` are what `load_prices` takes. Nothing after `end` is kept.

        `benchmark` is other prices, or a symbol in these: by default `index`, if they have it.
        """
        start, end = as_date(start), as_date(end)
        if start and end and start > end:
            raise InputError(f"the start, {start}, is after the end, {end}")
        members = None if membership is None else read_membership(membership)
        loaded = _until(_sessions_only(load_prices(prices, columns=columns, symbols=symbols)), end)
        symbol = _benchmark_symbol(loaded, benchmark)
        if benchmark is None and index in loaded.close.columns:
            symbol = index
        closes = loaded.close[symbol] if symbol else None
        if benchmark is not None and not symbol:
            closes = read_benchmark(benchmark)
        simulated = SimulatedPrices(loaded, members, closes, {index, symbol})
        if symbol:
            against = symbol
        elif closes is None:
            against = f"{'the members' if members else 'all stocks'}, equally weighted"
        else:
            against = _describe(benchmark, f"{closes.name}, given in Python")
        source = {
            "prices": _describe(prices, "prices given in Python"),
            "universe": _describe(membership, "a table")
            if members
            else "all symbols in the prices",
            "benchmark": against,
        }
        return cls(simulated, start, source)

    def first_day(self, warm_up: int) -> date:
        """The first session to trade, which has `warm_up` sessions before it."""
        days = self.prices.days
        if len(days) <= warm_up:
            raise InputError(
                f"too little history: {len(days)} days of prices, and {warm_up} are needed before "
                "the first trading day; give more, or lower selection.formation_days"
            )
        row = warm_up if self.start is None else bisect_left(days, self.start)
        if row < warm_up:
            raise InputError(
                f"too little history before {self.start}: {row} days, and {warm_up} are needed; "
                f"start on {days[warm_up]} or later, or lower selection.formation_days"
            )
        if row == len(days):
            raise InputError(f"the start, {self.start}, is after the last price, on {days[-1]}")
        return days[row]


def unattended(settings: Settings) -> Settings:
    """No operator watches a simulation, so unless told otherwise a reset ends a halt."""
    if (settings.account.capital or 0) >= settings.account.cash:
        # It is no limit, yet it would size by the last close instead of the account's open.
        settings = changed(settings, {"account.capital": None})
    if "auto_resume" in settings.risk.model_fields_set:
        return settings
    return changed(settings, {"risk.auto_resume": True})


def _benchmark_symbol(prices: Prices, benchmark: Any) -> str | None:
    if not isinstance(benchmark, str):
        return None
    if (symbol := normal_symbol(benchmark)) in prices.close.columns:
        return symbol
    if not os.path.exists(os.path.expanduser(benchmark)):  # noqa: PTH110, PTH111 (Path's raise)
        raise InputError(
            f"the benchmark, {benchmark!r:.80}, is no symbol in the prices and no file"
        )
    return None


def _sessions_only(prices: Prices) -> Prices:
    """Without the dates on which most of the past week's series have no real bar.

    A currency or a foreign stock trades through a holiday, which would be a gap in all the rest.
    """
    days = prices.close.index.to_numpy()
    has_bar = prices.close.notna().to_numpy() & (prices.volume.to_numpy() != 0)
    starts = np.searchsorted(days, days - LONGEST_CLOSURE)
    # The first week has no past, so it is judged as a whole. It is always warm-up.
    first_week = int(np.count_nonzero(days <= days[0] + LONGEST_CLOSURE))
    listed = [
        np.count_nonzero(has_bar[start : max(row + 1, first_week)].any(axis=0))
        for row, start in enumerate(starts)
    ]
    is_session = 2 * has_bar.sum(axis=1) >= listed
    if is_session.all():
        return prices
    if not is_session.any():
        raise InputError("the prices have no date on which half of the symbols have a bar")
    return Prices(prices.close[is_session], prices.open[is_session], prices.volume[is_session])


def _until(prices: Prices, end: date | None) -> Prices:
    if end is None:
        return prices
    last = pd.Timestamp(end)
    if last < prices.close.index[0]:
        raise InputError(
            f"the end, {end}, is before the first price, on {prices.close.index[0].date()}"
        )
    return Prices(prices.close.loc[:last], prices.open.loc[:last], prices.volume.loc[:last])


def _describe(source: object, otherwise: str) -> str:
    if isinstance(source, list | tuple):
        names = [_describe(part, otherwise) for part in source[:3]]
        return ", ".join(names) + (f" and {len(source) - 3} more" if len(source) > 3 else "")
    return Path(source).name if isinstance(source, str | Path) else otherwise
