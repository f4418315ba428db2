"""`drift`: a daemon's results against a replay of the same days."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import Columns, answer, progress_bar

if TYPE_CHECKING:
    from bot.core.settings import Settings
    from bot.market.prices import Prices
    from bot.store.store import Store


def drift(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="Price files; by default the daemon's own source.")
    ] = None,
    columns: Columns = None,
    *,
    state: Path,
    config: "Settings",
    as_json: bool,
) -> None:
    """Set the daemon's results against a replay of the same days."""
    from bot.research.drift import drift, prices_needed
    from bot.store.store import visit
    from bot.views.terminal.research import drift_view

    with visit(state) as store, progress_bar("Replaying"):
        source = prices_for(store, state, config, prices, columns, prices_needed(store))
        answer(drift(store, source), as_json, drift_view)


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
