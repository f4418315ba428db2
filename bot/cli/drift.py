"""`drift`: a daemon's results against a replay of the same days."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import DEFAULT_CONFIG, Columns, Config, Set, answer, progress_bar

if TYPE_CHECKING:
    from bot.core.settings import Settings
    from bot.market.prices import Prices
    from bot.store.store import Store


def drift(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="Price files; by default the daemon's own source.")
    ] = None,
    columns: Columns = None,
    config: Config = None,
    assignments: Set = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Set the daemon's results against a replay of the same days. --set changes the replay."""
    from bot.core.config import Source, parse_assignments
    from bot.research.drift import drift, prices_needed
    from bot.store.store import visit
    from bot.views.terminal.research import drift_view

    overrides = parse_assignments(assignments or [])
    of_alpaca = {name: value for name, value in overrides.items() if name.startswith("alpaca.")}
    settings = Source(config, DEFAULT_CONFIG, None, of_alpaca).read()
    with visit(state) as store, progress_bar("Replaying"):
        source = prices_for(
            store, state, settings, prices, columns, prices_needed(store, overrides)
        )
        answer(drift(store, source, overrides), as_json, drift_view)


def prices_for(
    store: "Store",
    state: Path,
    config: "Settings",
    files: list[Path] | None,
    columns: str | None,
    needed: tuple[set[str], date, date],
) -> "Prices":
    """Those of the files, or else of the daemon's own source."""
    from bot.core.errors import InputError
    from bot.market.readers import load_prices
    from bot.service.demo import Recipe, recipe_for

    mode = store.journal.state().mode
    if files:
        return load_prices(files, columns=columns)
    if mode == "replay":
        raise InputError(f"{state} is a replay's output: name the price files to compare with")
    if mode == "demo":
        return recipe_for(state, Recipe()).source()

    from bot.brokers.alpaca.context import connect

    return connect(config, state).market.prices(*needed)
