"""Commands on price files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar

if TYPE_CHECKING:
    from bot.core.settings import Settings


def replay(
    prices: options.PriceFiles,
    start: options.Start = None,
    end: options.End = None,
    membership: options.Membership = None,
    benchmark: options.Benchmark = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the database, the report and CSV files.")
    ] = None,
    *,
    settings: "Settings",
    as_json: bool,
) -> None:
    """Run history through the engine, on the simulated broker."""
    from bot.research.replay import replay
    from bot.views.terminal.research import summary_view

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
    answer(results.figures, as_json, summary_view)


def scan(
    prices: options.PriceFiles,
    date: Annotated[
        str | None, typer.Option(help="The morning to choose on; the one after the last close.")
    ] = None,
    membership: options.Membership = None,
    *,
    settings: "Settings",
    as_json: bool,
) -> None:
    """Show one reset's funnel and the pairs that it chooses."""
    from bot.core.session import as_date
    from bot.research.scan import scan
    from bot.research.scenario import Scenario
    from bot.views.terminal.research import scan_view

    day = as_date(date)
    with progress_bar("Scanning"):
        found = scan(Scenario.load(prices, membership=membership), settings, day)
    answer(found, as_json, scan_view)


def check(prices: options.PriceFiles, *, as_json: bool) -> None:
    """Say what was read from price files, and what looks wrong in them."""
    from bot.market.checks import check_prices
    from bot.views.terminal.research import check_view

    answer(check_prices(prices), as_json, check_view)
