"""`drift`: a daemon's results against a replay of the same days."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli import options
from bot.cli.options import DEFAULT_CONFIG, answer, progress_bar


def drift(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="Price files; by default the daemon's own source.")
    ] = None,
    config: options.Config = None,
    assignments: options.Set = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Set the daemon's results against a replay of the same days. --set changes the replay."""
    from bot.core.config import Source, parse_assignments
    from bot.core.errors import InputError
    from bot.research.drift import drift, prices_needed
    from bot.service.demo import Recipe, recipe_for
    from bot.store.store import visit
    from bot.views.terminal.research import drift_view

    overrides = parse_assignments(assignments or [])
    with visit(state) as store, progress_bar("Replaying"):
        needed, mode = prices_needed(store, overrides), store.journal.state().mode
        source: Any = prices
        if not prices and mode == "replay":
            raise InputError(f"{state} is a replay's output: name the price files to compare with")
        if not prices and mode == "demo":
            source = recipe_for(state, Recipe()).source()
        elif not prices:
            from bot.brokers.alpaca.context import connect

            of_alpaca = {k: v for k, v in overrides.items() if k.startswith("alpaca.")}
            settings = Source(config, DEFAULT_CONFIG, None, of_alpaca).read()
            source = connect(settings, state).market.prices(*needed)
        answer(drift(store, source, overrides), as_json, drift_view)
