"""Replays of several strategies on the same days, perhaps beside a daemon's own results."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from bot.analytics.results import Results
from bot.core.config import changed, load_settings, preset_names
from bot.core.errors import InputError
from bot.core.plugins import fresh_plugins
from bot.core.settings import Settings
from bot.market.columns import Columns
from bot.research.drift import refuse_short_prices, sessions_before, traded_period, universes
from bot.research.read_ahead import ReadingAhead
from bot.research.replay import Progress, simulate
from bot.research.scenario import Scenario, unattended
from bot.store.store import Store
from bot.strategy.strategy import Strategy
from bot.strategy.universe import refuse_missing

DEFAULT = "default"
MOST_STRATEGIES = 12
LEAST_CASH = 2000


def named_settings(
    choice: str | Path,
    config: Path | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """A preset or a config file, which takes the place of `preset` or of `config`."""
    presets = [DEFAULT, *preset_names()]
    if isinstance(choice, str) and choice.lower() in presets:
        preset = None if choice.lower() == DEFAULT else choice
    elif os.path.isfile(choice):  # noqa: PTH113 (Path's own raises on a long name)
        config = Path(choice)
    else:
        raise InputError(f"{str(choice)!r:.80} is no config file, nor one of {', '.join(presets)}")
    with blaming(str(choice)):
        return load_settings(config, preset, overrides)


def distinct(strategies: Iterable[tuple[str, Settings]]) -> dict[str, Settings]:
    found: dict[str, Settings] = {}
    for name, settings in strategies:
        found[_free_name(name, found)] = settings
    return found


@fresh_plugins()
def replay_each(
    prices: Any,
    strategies: Mapping[str, Settings],
    start: date | str | None = None,
    end: date | str | None = None,
    membership: Any = None,
    benchmark: Any = None,
    columns: Columns = None,
    progress: Progress | None = None,
) -> dict[str, Results]:
    """Each starts as its own replay would, and is cut to the days on which all have started."""
    checked = _checked(strategies, 2)
    index = next(iter(strategies.values())).alpaca.benchmark
    scenario = Scenario.load(prices, start, end, membership, benchmark, columns, index)
    stores = _stores(scenario, checked, progress)
    runs = {name: Results(store) for name, store in stores.items()}
    starts = {name: run.equity["date"].iloc[0].date() for name, run in runs.items()}
    first = max(starts.values())
    return {n: run if starts[n] == first else Results(run.store, first) for n, run in runs.items()}


@fresh_plugins()
def replay_beside(
    store: Store,
    fetch: Callable[[set[str], date, date], Any],
    strategies: Mapping[str, Settings],
    first: date = date.min,
    last: date = date.max,
    progress: Progress | None = None,
) -> dict[str, Results]:
    """The store's own results, then replays with its money, over its days and in its universes.

    `fetch` gives the prices of some symbols from one day to another.
    """
    start, _ = traded_period(store)
    own = Results(store, max(first, start), last)
    cash = max(Results(store).figures.start_equity, LEAST_CASH)
    money, end = {"account.cash": cash, "account.capital": None}, own.span[1]
    checked = _checked({name: changed(one, money) for name, one in strategies.items()}, 1)
    members, sessions = universes(store), max(one.warm_up for one in checked.values())
    prices = fetch(set(members["symbol"]), sessions_before(start, sessions), end)
    scenario = Scenario.load(prices, start, end, members)
    refuse_short_prices(scenario, end)
    scenario.source["universe"] = "the stocks that each of the account's resets looked at"
    stores = _stores(scenario, checked, progress)
    runs = {_free_name(store.journal.state().mode, stores): own}
    return runs | {name: Results(one, *own.span) for name, one in stores.items()}


def refuse_own_scenario(membership: object, benchmark: object) -> None:
    if membership is not None or benchmark is not None:
        raise InputError("--state brings its own stocks: leave out --membership and --benchmark")


def _checked(strategies: Mapping[str, Settings], fewest: int) -> dict[str, Strategy]:
    if not fewest <= len(strategies) <= MOST_STRATEGIES:
        raise InputError(
            f"name {fewest} to {MOST_STRATEGIES} strategies to compare, not {len(strategies)}"
            + ("; `sweep` takes more" if len(strategies) > fewest else "")
        )
    checked = {}
    for name, settings in strategies.items():
        with blaming(name):
            checked[name] = Strategy(unattended(settings)).check()
    return checked


def _stores(
    scenario: Scenario, strategies: Mapping[str, Strategy], progress: Progress | None
) -> dict[str, Store]:
    def report(done: int, days: int) -> None:
        if progress:
            progress(len(stores) * days + done, len(strategies) * days)

    for name, strategy in strategies.items():  # before any of them has taken time
        with blaming(name):
            refuse_missing(scenario.prices.columns, strategy.settings)
            scenario.first_day(strategy.warm_up)
    stores: dict[str, Store] = {}
    for name, strategy in strategies.items():
        with blaming(name):
            ahead = ReadingAhead(strategy.settings, scenario.prices)
            stores[name] = simulate(scenario, ahead, report).store
    return stores


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which strategy an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _free_name(name: str, taken: Mapping[str, object]) -> str:
    names = [name, *(f"{name} ({number})" for number in range(2, len(taken) + 2))]
    return next(one for one in names if one not in taken)
