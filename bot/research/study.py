"""One pair on its own, whether or not a reset would choose it."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bot.analytics.study import Study
from bot.core.config import changed
from bot.core.errors import InputError
from bot.core.pair import parse_pair
from bot.core.plugins import fresh_plugins
from bot.core.session import SESSIONS_A_YEAR
from bot.core.settings import Settings
from bot.market.columns import Columns
from bot.market.history import History, fill_gaps
from bot.research.read_ahead import ReadingAhead
from bot.research.replay import simulate
from bot.research.scenario import Scenario, unattended
from bot.store.store import Store
from bot.strategy.strategy import Strategy

TRADED_DAYS = 2 * SESSIONS_A_YEAR  # the engine's days take far longer than all the statistics


@fresh_plugins()
def study(
    pair: str,
    prices: Any,
    settings: Settings,
    start: date | str | None = None,
    end: date | str | None = None,
    membership: Any = None,
    columns: Columns = None,
) -> Study:
    """Only the pair's own prices are loaded. Without `start`, its last two years are traded."""
    legs = parse_pair(str(pair))
    alone = {"selection.pairs": ["/".join(legs)], "universe.symbols": [], "universe.exclude": []}
    strategy = Strategy(unattended(changed(settings, alone))).check()
    scenario = Scenario.load(prices, start, end, membership, columns=columns, symbols=legs)
    closes = _overlap(scenario.prices.history, legs, settings.selection.formation_days)
    if start is None and len(closes) > strategy.warm_up + TRADED_DAYS:
        scenario = replace(scenario, start=closes.index[-TRADED_DAYS].date())
    scenario.first_day(strategy.warm_up)  # a wrong start is refused now, not at the first look
    return Study(closes, strategy.settings, partial(_replay, scenario, strategy.settings))


@fresh_plugins()
def _replay(scenario: Scenario, settings: Settings) -> Store:
    return simulate(scenario, ReadingAhead(settings, scenario.prices)).store


def _overlap(history: History, legs: tuple[str, str], fewest: int) -> pd.DataFrame:
    closes = history.close[:, [history.columns[symbol] for symbol in legs]]
    shared = np.flatnonzero(~np.isnan(closes).any(axis=1))
    if len(shared) < fewest:
        raise InputError(
            f"too little history: {' and '.join(legs)} both have a close on {len(shared)} days, "
            f"and {fewest} are needed; give more, or lower selection.formation_days"
        )
    rows = slice(shared[0], shared[-1] + 1)
    days = pd.DatetimeIndex(np.array(history.days[rows], "M8[D]"), name="date")
    return pd.DataFrame(fill_gaps(closes[rows]), days, list(legs))
