"""The dashboard's pages."""

import re
from datetime import date
from typing import Any

from bot.analytics.book import glance
from bot.analytics.explain import explain
from bot.analytics.plan import plan
from bot.analytics.results import Results
from bot.analytics.status import Unstarted, status
from bot.analytics.valuation import RecentPrices, revalued
from bot.core.errors import InputError
from bot.core.health import Health
from bot.core.money import dollars
from bot.core.pair import parse_pair
from bot.core.symbols import some
from bot.core.words import counted
from bot.store import queries
from bot.store.pair_history import pair_histories
from bot.store.store import Store
from bot.views import tables
from bot.views.web import figures, sections, trades
from bot.views.web.book import book
from bot.views.web.pages import render_page
from bot.views.web.pair_charts import pack_pairs

RECENT_DAYS = 252
RECENT_EVENTS = 200


def page(template: str, store: Store | None, **context: Any) -> str:
    state = None if store is None or store.journal.is_new() else store.journal.state()
    return render_page(template, served=True, state=state, **context)


def message_page(title: str, message: str, **context: Any) -> str:
    return page("live_message.html", None, title=title, message=message, **context)


def light(store: Store, health: Health) -> dict[str, str]:
    """The bot's state in a few words, for the top of every page. Green means all is well."""
    state = None if store.journal.is_new() else store.journal.state()
    if idle := tables.why_idle(state.mode if state else None, health):
        return {"text": idle, "tone": "idle"}
    if health.problem:
        return {"text": health.problem, "tone": "bad"}
    if state is None:
        return {"text": "starting", "tone": "idle"}
    limits = [reason.value for reason in state.entry_blocks]
    if state.paused_names:
        limits.append(f"{some(state.paused_names, 2)} paused")
    if blocks := store.book.blocks():
        limits.append(f"{counted(len(blocks), 'symbol')} blocked")
    if store.journal.troubles() and not limits:
        limits.append("needs attention")
    return {"text": ", ".join(limits) or "running", "tone": "wary" if limits else "well"}


def now_page(store: Store, health: Health, recent: RecentPrices | None = None) -> str:
    found = status(store, health)
    headline = {"status": found, "light": light(store, health)}
    if isinstance(found, Unstarted):
        return page("live_now.html", store, **headline, next_job=None)
    ahead, held = plan(store), glance(store, found, recent)
    return page(
        "live_now.html",
        store,
        **headline,
        glance=held,
        book=book(held),
        recent_days=RECENT_DAYS,
        next_job=tables.next_job(found),
        equity=figures.recent_equity(store.journal.days(last=RECENT_DAYS)),
        trades=tables.open_trades(found.replace(open_trades=held.trades)),
        trades_key=tables.open_trades_key(found),
        plan=ahead,
        orders=tables.orders(ahead),
        decisions=tables.decisions(ahead) if ahead.date else tables.watched(found),
        events=tables.events(queries.latest_events(store, RECENT_EVENTS), "Latest events"),
    )


def results_page(store: Store) -> str:
    results = Results(store)
    performance, trading = sections.performance(results), sections.trading(results)
    return page("live_results.html", store, performance=performance, trading=trading)


def selection_page(store: Store, day: date | None = None) -> str:
    return page("live_selection.html", store, selection=sections.selection(store, day))


def settings_page(store: Store, notice: str | None = None) -> str:
    return page("live_settings.html", store, provenance=sections.provenance(store), notice=notice)


def pair_page(store: Store, typed: str, day: date | None) -> str:
    pair = typed if "/" in typed else "/".join(re.split(r"[\s,;]+", typed.strip()))
    y, x = parse_pair(pair)
    histories = pair_histories(store.db, [(y, x), (x, y)])
    found = explain(store, pair, day, histories)
    return page(
        "live_pair.html",
        store,
        explanation=found,
        asked=day,
        close=max((one for one in queries.sessions(store) if one < found.date), default=None),
        steps=[(step, tables.evidence(step), tables.model_line(step)) for step in found.steps],
        selection=tables.selection_line(found),
        events=tables.events(found.events, "That day"),
        trades=tables.pair_trades(found),
        mornings=tables.mornings(found),
        packed=pack_pairs(store, histories),
    )


def trade_page(store: Store, typed: str, recent: RecentPrices | None = None) -> str:
    if not (re.fullmatch("[0-9]{1,9}", typed) and 0 < int(typed) < store.book.next_id()):
        raise InputError(f"there is no trade {typed!r}; Results lists them all")
    trade = store.book.trade(int(typed))
    prices = recent.prices if recent and recent.is_newer_than_the_book(store) else {}
    accounts = trades.accounts(store, [trade.id])
    if not trade.exited:
        accounts["trades"]["pnl"] = [dollars(revalued(trade, prices).pnl)]
    packed = pack_pairs(store, pair_histories(store.db, [trade.pair.key]))
    return page("live_trade.html", store, trade=trade, accounts=accounts, packed=packed)
