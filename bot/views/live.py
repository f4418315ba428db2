"""The dashboard's pages. Each reads little, or else only once between changes to the results."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from bot.store import queries
from bot.store.store import Store
from bot.views import figures, listings, sections
from bot.views.explain import explain
from bot.views.pages import render_page
from bot.views.pair_charts import pack_pairs
from bot.views.plan import plan
from bot.views.results import Results
from bot.views.status import status

RECENT_DAYS = 252
RECENT_EVENTS = 12
MOST_POINTS = 500
MOST_ROWS = 100


def page(template: str, store: Store | None, **context: Any) -> str:
    mode = None if store is None or store.journal.is_new() else store.journal.state().mode
    scripts = ["pairs.js", "live.js"]
    return render_page(template, served=True, mode=mode, scripts=scripts, **context)


def message_page(title: str, message: str) -> str:
    return page("live_message.html", None, title=title, message=message)


def now_page(store: Store, health: Mapping[str, Any]) -> str:
    found, ahead = status(store, health), plan(store)
    events = [event.as_dict() for event in queries.latest_events(store, RECENT_EVENTS)]
    return page(
        "live_now.html",
        store,
        status=found,
        health=listings.health_cell(found),
        next_job=listings.next_job(found),
        equity=figures.recent_equity(store.journal.days(last=RECENT_DAYS)),
        trades=listings.open_trades(found),
        plan=ahead,
        orders=listings.orders(ahead),
        decisions=listings.decisions(ahead)
        if ahead["date"]
        else listings.watched(found, MOST_ROWS),
        events=listings.events(events, "Latest events"),
    )


def results_page(store: Store) -> str:
    """It reads the whole history: keep it for as long as `queries.revision` stays the same."""
    results = Results(store)
    performance = sections.performance(results, MOST_POINTS)
    trading = sections.trading(results, MOST_ROWS)
    return page("live_results.html", store, performance=performance, trading=trading)


def selection_page(store: Store) -> str:
    return page("live_selection.html", store, selection=sections.selection(store))


def settings_page(store: Store) -> str:
    return page("live_settings.html", store, provenance=sections.provenance(store))


def pair_page(store: Store, pair: str, day: date | None) -> str:
    found = explain(store, pair, day)
    y, x = found["pair"].split("/")
    return page(
        "live_pair.html",
        store,
        explanation=found,
        asked=day,
        steps=[(step, listings.model_line(step)) for step in found["steps"]],
        verdict=listings.selection_line(found),
        events=listings.events(found["events"], "That day"),
        trades=listings.pair_trades(found),
        mornings=listings.mornings(found),
        packed=pack_pairs(store, [f"{y}/{x}", f"{x}/{y}"], store.book.trades_of(y, x)),
    )
