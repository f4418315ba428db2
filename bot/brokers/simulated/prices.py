"""Price history laid out for simulation. It can serve any number of replays."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bot.core.broker import CorporateAction
from bot.core.prints import SUSPECT_RATIO
from bot.core.session import Session
from bot.market.history import History
from bot.market.lists import Membership
from bot.market.prices import Prices
from bot.stats.arrays import Floats

# A stock without a real bar for this many sessions counts as delisted, at its last close.
DELISTED_AFTER = 10


class SimulatedPrices:
    """Arrays of days x symbols. Every row depends on that day's prices and earlier ones only."""

    def __init__(
        self,
        prices: Prices,
        membership: Membership | None = None,
        benchmark: "pd.Series[float] | None" = None,
        indexes: Collection[str | None] = (),
    ) -> None:
        self.history = History.of(prices)
        self.days = self.history.days
        self.columns = self.history.columns
        # A benchmark among the prices is no stock to trade, unless there is no pair without it.
        stocks = [symbol for symbol in self.columns if symbol not in indexes]
        self.stocks = stocks if len(stocks) > 1 else list(self.columns)
        self.sessions = [Session.on(day) for day in self.days]
        self.membership = membership
        self.close: Floats = np.ascontiguousarray(prices.close)
        self.last_close: Floats = np.ascontiguousarray(prices.close.ffill())
        self.traded = _traded_prices(prices)
        self.benchmark_returns = _benchmark_returns(prices, membership, benchmark)
        self.actions = self._delistings()

    def row(self, day: date) -> int:
        """The row of the last session on or before `day`."""
        return bisect_right(self.days, day) - 1

    def candidates(self, day: date, named: Collection[str]) -> Collection[str]:
        """The day's members, or else every stock. The user may name an index too."""
        if self.membership is None:
            return {*self.stocks, *named} & self.columns.keys()
        return self.membership.on(day)

    def _delistings(self) -> dict[str, list[CorporateAction]]:
        rows = np.arange(len(self.days), dtype=np.int32)[:, None]
        last_bar = np.maximum.accumulate(np.where(np.isnan(self.history.printed), -1, rows), axis=0)
        just_gone = (rows - last_bar == DELISTED_AFTER) & (last_bar >= 0)
        symbols = list(self.columns)
        actions = defaultdict(list)
        for row, column in np.argwhere(just_gone[:-1]).tolist():
            symbol, price = symbols[column], round(float(self.last_close[row, column]), 6)
            actions[symbol].append(
                CorporateAction(symbol, "merger", self.days[row + 1], cash=price)
            )
        return dict(actions)


def _traded_prices(prices: Prices) -> Floats:
    """The one price at which a day's orders fill: the open, or the close if there are no opens."""
    opens = prices.open.to_numpy()
    has_opens = np.logical_or.accumulate(~np.isnan(opens), axis=0)
    traded = np.where(has_opens, opens, prices.close.to_numpy())
    traded[prices.volume.to_numpy() == 0] = np.nan
    return np.ascontiguousarray(traded)


def _benchmark_returns(
    prices: Prices, membership: Membership | None, benchmark: "pd.Series[float] | None"
) -> Floats:
    """The benchmark's daily returns; without one, those of each day's members in equal weights."""
    if benchmark is not None:
        closes = benchmark.reindex(prices.close.index)
        return (closes / closes.ffill().shift()).to_numpy() - 1
    growth = prices.close / prices.close.shift()
    if membership is not None:
        growth = growth.where(_is_member(prices, membership))
    return growth.clip(1 / SUSPECT_RATIO, SUSPECT_RATIO).mean(axis=1).to_numpy() - 1


def _is_member(prices: Prices, membership: Membership) -> NDArray[np.bool_]:
    days = prices.close.index.to_numpy().astype("datetime64[D]")
    columns = prices.close.columns.get_indexer(pd.Index(membership.symbols))
    member = np.zeros(prices.close.shape, bool)
    for column, start, end in zip(columns, membership.starts, membership.ends, strict=True):
        if column >= 0:  # an open side is NaT, which compares false with every day
            member[:, column] |= ~(days < start) & ~(days >= end)
    return member
