"""Commands that only look, at a daemon's state or at a replay's output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import Columns, From, Set, Until, answer, say
from bot.core.errors import InputError

if TYPE_CHECKING:
    from bot.store.store import Store


def status(*, state: Path, as_json: bool) -> None:
    """Show health, equity, open trades, and anything that needs attention."""
    from bot.analytics.status import status
    from bot.service.health import read_health
    from bot.views.terminal.status import status_view

    with _look_at(state) as store:
        found = status(store, read_health(state))
    answer(found, as_json, status_view)


def plan(
    prices: Annotated[
        list[Path] | None, typer.Argument(help="With --set on a replay's output: its price files.")
    ] = None,
    columns: Columns = None,
    assignments: Set = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Show the next orders and their reasons, or what --set would change. Nothing is sent."""
    from bot.analytics.plan import plan
    from bot.core.config import parse_assignments
    from bot.service.what_if import what_if
    from bot.views.terminal.status import plan_view

    overrides = parse_assignments(assignments or [])
    if prices and not overrides:
        raise InputError("`plan` reads price files only to try a change: give one with --set")
    with _look_at(state) as store:
        found = (
            what_if(store, state, overrides, prices or (), columns) if overrides else plan(store)
        )
    answer(found, as_json, plan_view)


def explain(
    pair: Annotated[str, typer.Argument(help="A/B, in either order.")],
    date: Annotated[str | None, typer.Option(help="The day; by default the newest.")] = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Say why a pair was or was not chosen, opened, held or closed."""
    from bot.analytics.explain import explain
    from bot.core.session import as_date
    from bot.views.terminal.status import explain_view

    with _look_at(state) as store:
        found = explain(store, pair, as_date(date))
    answer(found, as_json, explain_view)


def report(
    out: Annotated[
        Path | None,
        typer.Option(
            help="An .html file or a folder; by default the state folder, if it is writable."
        ),
    ] = None,
    pair: Annotated[
        list[str] | None, typer.Option(metavar="A/B", help="Chart this pair first. Repeatable.")
    ] = None,
    start: From = None,
    end: Until = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Write the results as one HTML file that needs no network."""
    from bot.analytics.period import period
    from bot.analytics.results import Results
    from bot.store.queries import snapshot
    from bot.views.web.report import REPORT, page_path, write_report

    folder = state if os.access(state, os.W_OK) else Path()
    path = page_path(out, REPORT) if out else folder / REPORT
    with snapshot(state) as store:
        results = Results(store, *period(start, end))
        write_report(results, path, pair or ())
        summary = {} if store.journal.is_new() else results.summary
    say(f"wrote {path}", as_json, {"path": str(path), **summary})


def export(
    out: Annotated[Path, typer.Option(help="A folder for three CSV files, or an .xlsx file.")],
    start: From = None,
    end: Until = None,
    *,
    state: Path,
    as_json: bool,
) -> None:
    """Write equity, orders and trades, of the paper account or of a replay."""
    from bot.analytics.period import period
    from bot.analytics.results import Results
    from bot.research.export import export
    from bot.store.queries import snapshot
    from bot.store.store import refuse_unstarted

    with snapshot(state) as store:
        refuse_unstarted(store, state)
        results = Results(store, *period(start, end))
        paths, summary = list(map(str, export(results, out))), results.summary
    say(f"wrote {', '.join(paths)}", as_json, {"paths": paths, **summary})


@contextmanager
def _look_at(state: Path) -> Iterator["Store"]:
    """A look at the next morning asks the user's sizer, which may be the one that hangs."""
    from bot.core.plugin_timeout import plugin_timeouts
    from bot.store.queries import snapshot

    with plugin_timeouts(), snapshot(state) as store:
        yield store
