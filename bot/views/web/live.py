"""The dashboard's pages. Each reads little, or else only once between changes to the results."""

from datetime import date
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from bot.analytics.explain import explain
from bot.analytics.plan import plan
from bot.analytics.results import Results
from bot.analytics.status import Unstarted, status
from bot.core.health import Health
from bot.core.pair import parse_pair
from bot.store import queries
from bot.store.store import Store
from bot.views import tables
from bot.views.web import figures, sections
from bot.views.web.pages import render_page
from bot.views.web.pair_charts import pack_pairs

RECENT_DAYS = 252
RECENT_EVENTS = 12
MOST_POINTS = 500
MOST_ROWS = 100


def page(template: str, store: Store | None, **context: Any) -> str:
    mode = None if store is None or store.journal.is_new() else store.journal.state().mode
    scripts = ["pairs.js", "live.js"]
    return render_page(template, served=True, mode=mode, scripts=scripts, link=_link, **context)


def _link(pair: str) -> Markup:
    return Markup('<a href="pair?name={}">{}</a>').format(quote(pair), pair)


def message_page(title: str, message: str) -> str:
    return page("live_message.html", None, title=title, message=message, has_charts=False)


def now_page(store: Store, health: Health) -> str:
    found = status(store, health)
    headline = {"status": found, "health": tables.health_cell(found)}
    if isinstance(found, Unstarted):
        return page("live_now.html", store, **headline, next_job=None)
    ahead = plan(store)
    return page(
        "live_now.html",
        store,
        **headline,
        recent_days=RECENT_DAYS,
        next_job=tables.next_job(found),
        equity=figures.recent_equity(store.journal.days(last=RECENT_DAYS)),
        trades=tables.open_trades(found),
        plan=ahead,
        orders=tables.orders(ahead),
        decisions=tables.decisions(ahead) if ahead.date else tables.watched(found, MOST_ROWS),
        events=tables.events(queries.latest_events(store, RECENT_EVENTS), "Latest events"),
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
    y, x = parse_pair(pair)
    return page(
        "live_pair.html",
        store,
        explanation=found,
        asked=day,
        steps=[(step, tables.model_line(step)) for step in found.steps],
        selection=tables.selection_line(found),
        events=tables.events(found.events, "That day"),
        trades=tables.pair_trades(found),
        mornings=tables.mornings(found),
        packed=pack_pairs(store, [(y, x), (x, y)]),
    )
