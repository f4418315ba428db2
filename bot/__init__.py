"""pairsbot for notebooks. Each name is imported on first use, so `import bot` stays light."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Book": "bot.core.sizer",
    "Entry": "bot.core.sizer",
    "Formation": "bot.strategy.selectors",
    "InputError": "bot.core.errors",
    "Prices": "bot.market.prices",
    "Reading": "bot.strategy.reading",
    "Rule": "bot.strategy.rules",
    "Selector": "bot.strategy.selectors",
    "Settings": "bot.core.settings",
    "Sizer": "bot.core.sizer",
    "engle_granger": "bot.stats.cointegration",
    "fit_spreads": "bot.stats.spread_model",
    "load_prices": "bot.market.readers",
    "load_settings": "bot.core.config",
    "replay": "bot.research.replay",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
