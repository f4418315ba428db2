"""`export`: a run's tables for a spreadsheet."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import From, Until, answer, say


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
    if as_json:
        answer({"paths": paths, **summary}, as_json, str)
    else:
        say(f"wrote {', '.join(paths)}", as_json)
