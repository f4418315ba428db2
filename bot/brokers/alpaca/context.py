"""A context on the paper account."""

from pathlib import Path
from typing import NamedTuple

from structlog.typing import FilteringBoundLogger

from bot.brokers.alpaca.broker import AlpacaBroker
from bot.brokers.alpaca.cache import FOLDER
from bot.brokers.alpaca.calendar import Calendar
from bot.brokers.alpaca.client import data_host, trading_host
from bot.brokers.alpaca.clock import AlpacaClock
from bot.brokers.alpaca.keys import read_keys
from bot.brokers.alpaca.market import AlpacaMarket
from bot.core.settings import Settings
from bot.engine.context import Context
from bot.execution.ports import Clock
from bot.store.store import Store
from bot.strategy.strategy import Strategy


class Alpaca(NamedTuple):
    clock: Clock
    market: AlpacaMarket
    broker: AlpacaBroker


def connect(settings: Settings, state_folder: Path, clock: Clock | None = None) -> Alpaca:
    """It reads the keys from the environment, and sends nothing yet."""
    keys = read_keys()
    clock = clock or AlpacaClock(settings.alpaca, keys)
    trading = trading_host(settings.alpaca, keys, clock)
    data = data_host(settings.alpaca, keys, clock)
    calendar = Calendar(trading, clock, state_folder / FOLDER)
    market = AlpacaMarket(settings, trading, data, calendar, clock, state_folder)
    return Alpaca(clock, market, AlpacaBroker(trading, calendar, clock))


def alpaca_context(
    settings: Settings,
    store: Store,
    state_folder: Path,
    log: FilteringBoundLogger,
    clock: Clock | None = None,
) -> Context:
    """Without a clock it runs in real time, as Alpaca tells it."""
    clock, market, broker = connect(settings, state_folder, clock)
    return Context(settings, store, clock, log, market, broker, Strategy(settings))


def source(settings: Settings) -> dict[str, str]:
    """Where prices, universe and benchmark come from, in words."""
    feed, own = settings.alpaca.history_feed.upper(), settings.own_symbols()
    universe = f"the {settings.universe.size} most traded common stocks that Alpaca can short"
    if own:
        universe = f"your own {len(own)} symbols"
    elif settings.selection.pairs_file:
        universe = f"the pairs in {settings.selection.pairs_file}"
    return {
        "prices": f"Alpaca's daily {feed} bars, adjusted for splits and dividends",
        "universe": universe,
        "benchmark": settings.alpaca.benchmark,
    }
