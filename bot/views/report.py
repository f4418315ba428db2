"""The report: one HTML file that needs no network."""

from collections.abc import Sequence
from pathlib import Path

from bot.core.errors import InputError
from bot.core.files import write_text
from bot.core.pair import parse_pair
from bot.store import queries
from bot.views import sections
from bot.views.pages import render_page
from bot.views.pair_charts import pack_pairs
from bot.views.results import Results

REPORT = "report.html"
MOST_POINTS = 6300  # 25 years of days
MOST_ROWS = 1500


def report_path(out: Path, is_folder: bool = False) -> Path:
    """Only a page is ever overwritten, so a slip cannot cost a database or a price file."""
    if is_folder or out.is_dir() or not (out.suffix or out.exists()):
        return out / REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} is not an .html file or a folder; choose another --out")
    return out


def write_report(results: Results, path: Path, pairs: Sequence[str] = ()) -> None:
    """`pairs` are charted first, traded or not."""
    page = render_report(results, pairs)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, page)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def render_report(results: Results, pairs: Sequence[str] = ()) -> str:
    store = results.store
    if store.journal.is_new():
        return render_page("report.html", mode=None)
    asked = [parse_pair(pair) for pair in pairs]
    for y, x in asked:
        if not queries.readings(store, y, x):
            raise InputError(f"{y}/{x} was never watched; `pairsbot explain {y}/{x}` says why")
    reset, traded = store.plans.last_reset(), results.pnl_by("pair")["pnl"]
    names = [
        *map("/".join, asked),
        *traded.index[:1],
        *traded.abs().sort_values(ascending=False, kind="stable").index,
        *(pair.name for pair in (reset.pairs if reset else ())),
    ]
    packed = pack_pairs(store, names, store.book.trades())
    charted = {pair["name"] for pair in packed["pairs"]}
    return render_page(
        "report.html",
        mode=store.journal.state().mode,
        performance=sections.performance(results, MOST_POINTS),
        trading=sections.trading(results, MOST_ROWS),
        selection=sections.selection(store),
        provenance=sections.provenance(store),
        packed=packed,
        charted=charted,
        left_out=len(set(traded.index) - charted),
        scripts=["pairs.js"],
    )
