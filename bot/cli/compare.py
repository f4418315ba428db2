"""`compare`: strategies side by side, perhaps with the daemon's own results."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar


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
    from bot.cli.drift import prices_for
    from bot.core.errors import InputError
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
            feeds = [one for one in assignments or () if one.strip().lower().startswith("alpaca.")]
            store, own = copy_of(state), options.own_settings(config, assignments=feeds)
            runs = comparing.replay_beside(
                store,
                lambda *needed: prices_for(store, state, own, prices, columns, needed),
                chosen,
                *period(start, end),
                progress,
            )
        else:
            scenario = start, end, membership, benchmark, columns
            runs = comparing.replay_each(prices or [], chosen, *scenario, progress)
    found = Comparison(runs)
    if path:
        write_page(comparison_page(found), path)
    answer(found.figures, as_json, comparison_view)
