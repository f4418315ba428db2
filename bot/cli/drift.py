"""`drift`: a daemon's results against a replay of the same days."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.options import answer, progress_bar

if TYPE_CHECKING:
    from bot.core.settings import Settings


def drift(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="Price files; by default the daemon's own source.")
    ] = None,
    *,
    state: Path,
    config: "Settings",
    as_json: bool,
) -> None:
    """Set the daemon's results against a replay of the same days."""
    from bot.core.errors import InputError
    from bot.research.drift import drift, prices_needed
    from bot.service.demo import Recipe, recipe_for
    from bot.store.store import visit
    from bot.views.terminal.research import drift_view

    with visit(state) as store, progress_bar("Replaying"):
        needed, mode = prices_needed(store), store.journal.state().mode
        source: Any = prices
        if not prices and mode == "replay":
            raise InputError(f"{state} is a replay's output: name the price files to compare with")
        if not prices and mode == "demo":
            source = recipe_for(state, Recipe()).source()
        elif not prices:
            from bot.brokers.alpaca.context import connect

            source = connect(config, state).market.prices(*needed)
        answer(drift(store, source), as_json, drift_view)
