"""Commands that set results side by side: strategies, or the daemon and its replay."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar
from bot.core.errors import InputError

if TYPE_CHECKING:
    from bot.market.prices import Prices
    from bot.store.store import Store


def compare(
    prices: Annotated[
        list[Path] | None,
        typer.Argument(help="Price files; with --state, the daemon's own source."),
    ] = None,
    choices: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="PRESET|FILE", help="A preset, `default`, or a config. Repeatable."
        ),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(help="Set them against this account, on its days and stocks.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    membership: options.Membership = None,
    benchmark: options.Benchmark = None,
    columns: options.Columns = None,
    out: options.Page = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file, laid over each preset.")] = None,
    preset: Annotated[str | None, typer.Option(help="A preset, laid under each file.")] = None,
    symbols: options.Symbols = None,
    assignments: options.Set = None,
    *,
    as_json: bool,
) -> None:
    """Replay presets and config files on the same days, and say which differences are real.

    A single --with is set against your own settings. --set and --symbols apply to all.
    """
    from bot.analytics.comparison import Comparison
    from bot.analytics.period import period
    from bot.research import compare as comparing
    from bot.store.queries import copy_of
    from bot.views.terminal.research import comparison_view
    from bot.views.web.comparison_page import comparison_page
    from bot.views.web.report import page_path, write_page

    if not choices:
        raise InputError("nothing to compare: give --with and a preset or a config file")
    path = out and page_path(out, "compare.html")
    changes = options.overrides(symbols, assignments)
    named = [(one, comparing.named_settings(one, config, preset, changes)) for one in choices]
    if len(named) == 1 and state is None:
        named.insert(0, ("current", options.own_settings(config, preset, symbols, assignments)))
    chosen = comparing.distinct(named)
    with progress_bar("Replaying") as progress:
        if state is not None:
            comparing.refuse_own_scenario(membership, benchmark)
            store = copy_of(state)
            fetch = _prices_of(store, state, prices, columns, config, assignments)
            runs = comparing.replay_beside(store, fetch, chosen, *period(start, end), progress)
        else:
            scenario = start, end, membership, benchmark, columns
            runs = comparing.replay_each(prices or [], chosen, *scenario, progress)
    found = Comparison(runs)
    if path:
        write_page(comparison_page(found), path)
    answer(found.figures, as_json, comparison_view)


def drift(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="Price files; by default the daemon's own source.")
    ] = None,
    columns: options.Columns = None,
    config: options.Config = None,
    assignments: options.Set = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Set the daemon's results against a replay of the same days. --set changes the replay."""
    from bot.research.drift import drift, prices_needed
    from bot.store.store import visit
    from bot.views.terminal.research import drift_view

    changes = options.overrides(None, assignments)
    with visit(state) as store, progress_bar("Replaying"):
        fetch = _prices_of(store, state, prices, columns, config, assignments)
        answer(drift(store, fetch(*prices_needed(store, changes)), changes), as_json, drift_view)


def _prices_of(
    store: "Store",
    state: Path,
    files: list[Path] | None,
    columns: str | None,
    config: Path | None,
    assignments: list[str] | None,
) -> Callable[[set[str], date, date], "Prices"]:
    """Fetches those of the files, or else of the daemon's own source."""
    from bot.market.readers import load_prices
    from bot.service.demo import Recipe, recipe_for

    feeds = [one for one in assignments or () if one.strip().lower().startswith("alpaca.")]
    settings = options.own_settings(config, assignments=feeds)

    def fetch(symbols: set[str], first: date, last: date) -> "Prices":
        mode = store.journal.state().mode
        if files:
            return load_prices(files, columns=columns)
        if mode == "replay":
            raise InputError(f"{state} is a replay's output: name the price files to compare with")
        if mode == "demo":
            return recipe_for(state, Recipe()).source()

        from bot.brokers.alpaca.context import connect

        return connect(settings, state).market.prices(symbols, first, last)

    return fetch
