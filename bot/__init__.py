"""pairsbot for notebooks. Each name is imported on first use, so `import bot` stays light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers; a test keeps it in step with `_HOMES`
    from bot.core.config import load_settings as load_settings
    from bot.core.errors import InputError as InputError
    from bot.core.settings import Settings as Settings
    from bot.core.sizer import Book as Book
    from bot.core.sizer import Entry as Entry
    from bot.core.sizer import Sizer as Sizer
    from bot.market.prices import Prices as Prices
    from bot.market.readers import load_prices as load_prices
    from bot.notebook.functions import compare as compare
    from bot.notebook.functions import load_results as load_results
    from bot.notebook.functions import replay as replay
    from bot.notebook.functions import scan as scan
    from bot.notebook.functions import study as study
    from bot.notebook.functions import sweep as sweep
    from bot.notebook.results import Comparison as Comparison
    from bot.notebook.results import Results as Results
    from bot.notebook.results import Scan as Scan
    from bot.notebook.results import Study as Study
    from bot.notebook.results import Sweep as Sweep
    from bot.stats.cointegration import engle_granger as engle_granger
    from bot.stats.spread_model import fit_spreads as fit_spreads
    from bot.strategy.reading import Reading as Reading
    from bot.strategy.rules import Rule as Rule
    from bot.strategy.selectors import Formation as Formation
    from bot.strategy.selectors import Selector as Selector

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
    **dict.fromkeys(
        ("compare", "load_results", "replay", "scan", "study", "sweep"), "bot.notebook.functions"
    ),
    **dict.fromkeys(("Comparison", "Results", "Scan", "Study", "Sweep"), "bot.notebook.results"),
}

if not TYPE_CHECKING:  # or a misspelt name would pass for `Any`
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bot' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
