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
    columns: options.Columns = None,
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
            columns=columns,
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
    columns: options.Columns = None,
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
        index = settings.alpaca.benchmark
        scenario = Scenario.load(prices, membership=membership, columns=columns, index=index)
        found = scan(scenario, settings, day)
    answer(found, as_json, scan_view)


def study(
    pair: Annotated[str, typer.Argument(help="A/B, in either order, watched or not.")],
    prices: options.PriceFiles,
    start: Annotated[
        str | None, typer.Option(help="First day to trade; by default two years before the last.")
    ] = None,
    end: options.End = None,
    membership: options.Membership = None,
    columns: options.Columns = None,
    out: options.Page = None,
    *,
    settings: "Settings",
    as_json: bool,
) -> None:
    """Show one pair in depth: its tests, its spread, and how your settings would have traded it."""
    from bot.research.study import study
    from bot.views.terminal.research import study_view
    from bot.views.web.report import page_path, write_page
    from bot.views.web.study_page import study_page

    path = out and page_path(out, "study.html")
    found = study(pair, prices, settings, start, end, membership, columns)
    if path:
        write_page(study_page(found), path)
    answer(found.figures, as_json, study_view)


def check(prices: options.PriceFiles, columns: options.Columns = None, *, as_json: bool) -> None:
    """Say what was read from price files, and what looks wrong in them."""
    from bot.market.checks import check_prices
    from bot.views.terminal.research import check_view

    answer(check_prices(prices, columns), as_json, check_view)
