"""Commands on price files."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar, read_settings


def replay(
    prices: options.PriceFiles,
    start: options.Start = None,
    end: options.End = None,
    membership: options.Membership = None,
    benchmark: options.Benchmark = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the database, the report and CSV files.")
    ] = None,
    config: options.Config = None,
    preset: options.Preset = None,
    symbols: options.Symbols = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Run history through the engine, on the simulated broker."""
    settings = read_settings(config, preset, symbols, assignments)

    from bot.research.replay import replay
    from bot.views.terminal import summary_view

    with progress_bar("Replaying") as progress:
        results = replay(
            prices,
            settings,
            start=start,
            end=end,
            membership=membership,
            benchmark=benchmark,
            out=out,
            progress=progress,
        )
    answer(results.summary, as_json, summary_view)


def scan(
    prices: options.PriceFiles,
    date: Annotated[
        str | None, typer.Option(help="The morning to choose on; the one after the last close.")
    ] = None,
    membership: options.Membership = None,
    config: options.Config = None,
    preset: options.Preset = None,
    symbols: options.Symbols = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Show one reset's funnel and the pairs that it chooses."""
    settings = read_settings(config, preset, symbols, assignments)

    from bot.core.session import as_date
    from bot.research.scan import scan
    from bot.research.scenario import Scenario
    from bot.views.terminal import scan_view

    day = as_date(date)
    with progress_bar("Scanning"):
        found = scan(Scenario.load(prices, membership=membership), settings, day)
    answer(found, as_json, scan_view)


def check(prices: options.PriceFiles, as_json: options.Json = False) -> None:
    """Say what was read from price files, and what looks wrong in them."""
    from bot.market.checks import check_prices
    from bot.views.terminal import check_view

    answer(check_prices(prices), as_json, check_view)
