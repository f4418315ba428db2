"""The report: one HTML file that needs no network."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bot.analytics.results import Results
from bot.core.errors import InputError
from bot.core.files import write_text
from bot.core.pair import parse_pair
from bot.store import queries
from bot.store.pair_history import pair_histories
from bot.views.web import sections, trades
from bot.views.web.pages import render_page
from bot.views.web.pair_charts import BYTES_A_MORNING, pack_pairs

REPORT = "report.html"
# Of 10 MB, Plotly and the results leave this for trades and for pairs' charts, which give way.
ROOM, BYTES_A_TRADE, LEAST_ROOM = 4_200_000, 115, 300_000


def page_path(out: Path, name: str) -> Path:
    """Only a page is ever overwritten, so a slip cannot cost a database or a price file."""
    if out.is_dir() or not (out.suffix or out.exists()):
        return out / name
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} is not an .html file or a folder; choose another --out")
    return out


def write_report(results: Results, path: Path, pairs: Sequence[str] = ()) -> None:
    """`pairs` are charted first, traded or not."""
    write_page(read_report(results, pairs)(), path)


def write_page(page: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, page)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def read_report(results: Results, pairs: Sequence[str] = ()) -> Callable[[], str]:
    """A function that renders the page, and has no more need of the database."""
    store = results.store
    if store.journal.is_new():
        return partial(render_page, "report.html", has_charts=False)
    asked = [parse_pair(pair) for pair in pairs]
    reset, pnl = store.plans.reset_on(results.last), results.by_pair["pnl"]
    largest = pnl.sort_values(key=abs, ascending=False, kind="stable")
    keys = queries.traded_pairs(store)
    traded = [keys[name] for name in (*pnl.index[:1], *largest.index.tolist())]
    wanted = list(dict.fromkeys([*asked, *traded, *(reset.ranks if reset else ())]))
    room = max(ROOM - BYTES_A_TRADE * len(results.trades), LEAST_ROOM)
    packed = pack_pairs(store, pair_histories(store.db, wanted, room / BYTES_A_MORNING), room)
    charted = {pair.name for pair in packed}
    for y, x in asked:
        if f"{y}/{x}" not in charted and not pair_histories(store.db, [(y, x)]):
            raise InputError(f"{y}/{x} was never watched; `pairsbot explain {y}/{x}` says why")
    return partial(
        render_page,
        "report.html",
        state=store.journal.state(),
        performance=sections.performance(results),
        trading=sections.trading(results),
        selection=sections.selection(store, reset.day if reset else None),
        provenance=sections.provenance(store, (results.whole or results).figures.orders_hash),
        packed=packed,
        accounts=trades.accounts(store, results.trades["id"].tolist()),
        left_out=len(set(results.by_pair.index.tolist()) - charted),
    )
