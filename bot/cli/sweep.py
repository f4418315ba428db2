"""The parameter search."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar

if TYPE_CHECKING:
    from bot.core.settings import Settings


def sweep(
    prices: options.PriceFiles,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="SECTION.KEY=A,B,C", help="A setting's values to try. Repeatable."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(help="Try only this many combinations, drawn at random.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sample.")] = 0,
    periods: Annotated[
        int, typer.Option(min=2, help="Walk forward through this many equal periods.")
    ] = 8,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes; one a core.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    membership: options.Membership = None,
    benchmark: options.Benchmark = None,
    columns: options.Columns = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for the table, the report and the config. Resumes there."),
    ] = None,
    *,
    settings: "Settings",
    as_json: bool,
) -> None:
    """Try many settings on history, and say how much of the best result is luck."""
    from bot.research.scenario import Scenario
    from bot.research.sweep.grid import parse_grid, plan_trials
    from bot.research.sweep.search import sweep
    from bot.views.terminal.research import sweep_view

    trials = plan_trials(settings, parse_grid(grid or []), sample, seed)
    with progress_bar("Sweeping") as progress:
        findings = sweep(
            lambda: Scenario.load(
                prices, start, end, membership, benchmark, columns, settings.alpaca.benchmark
            ),
            settings,
            trials,
            periods=periods,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=progress,
        )
    answer(findings.summary, as_json, lambda _: sweep_view(findings))
