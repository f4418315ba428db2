"""Settings that these tests rely on, whatever the defaults are, and short ways to use them."""

from datetime import timedelta

import numpy as np

from bot.core.config import as_settings, changed
from bot.core.pair import FATES
from bot.market.history import History
from bot.strategy.strategy import Strategy
from bot.strategy.universe import eligible
from tests.support.contexts import WARM_UP, started_context

FILTERS = ["max_hurst", "min_half_life", "max_half_life", "min_crossings", "max_passage_days"]
PLAIN = {
    "account": {"cash": 100_000},
    "universe": {"size": 500, "min_coverage": 0.98},
    "clustering": {"method": "none"},
    "selection": {
        "reset_days": 63,
        "formation_days": WARM_UP,
        "test": "cointegration",
        "log_prices": True,
        "max_pvalue": 0.05,
        "rank": "correlation",
        "max_pairs": 40,
        "max_per_symbol": "off",
        "close_at_reset": "none",
        **dict.fromkeys(["false_discovery", *FILTERS], "off"),
    },
    "spread": {"kind": "log_ratio", "fit_days": 30, "iterations": 150},
    "signal": {
        "rule": "band",
        "entry": 2.0,
        "exit": 0.0,
        "direction": "revert",
        "require_reversion": False,
        "min_gain": "off",
        "news_volume": "off",
        "max_days": "off",
    },
    "stops": {"retest_z": "off", "max_loss": "off"},
    "sizing": {"leg": 0.025, "equal_capital": False, "by_hedge_ratio": False},
    "risk": {"max_gross": 1.6, "max_symbol": "off", "max_drawdown": "off"},
    "costs": {"fill_bps": 5.0},
}


def plain(overrides=None):
    return changed(as_settings(PLAIN), overrides or {})


def select(prices, overrides=None):
    """The reset and the screening on the morning after the last close."""
    history, settings = History.of(prices), plain(overrides)
    day = history.days[-1] + timedelta(days=1)
    return (strategy := Strategy(settings)).select(
        history, strategy.universe(history, eligible(history.columns, settings)), day
    )


def verdicts(screening):
    """(y, x) -> verdict, for each pair that was tested."""
    names = screening.symbols
    matrix = np.frombuffer(screening.fates, np.uint8).reshape(len(names), -1)
    return {(names[y], names[x]): FATES[matrix[y, x]] for y, x in np.argwhere(matrix)}


def watching(prices, pairs, overrides=None, **options):
    return started_context(
        prices, plain({"selection.pairs": pairs, **(overrides or {})}), **options
    )
