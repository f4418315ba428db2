"""What goes into each section of `templates/sections.html`, for the report and the dashboard."""

from collections import defaultdict
from datetime import date
from typing import Any

from bot.analytics.extremes import Year, extremes
from bot.analytics.results import Results
from bot.core.decision import Entries
from bot.core.pair import Reset, Screening
from bot.core.reasons import Reason
from bot.core.words import number
from bot.store import queries
from bot.store.store import Store
from bot.views.tables import Cell, TextTable, label, pair_cell, right
from bot.views.web import figures, trades
from bot.views.web.assumptions import assumptions, origin, settings_rows
from bot.views.web.attribution import money_sources


def performance(results: Results) -> dict[str, Any]:
    worst = extremes(results)
    return {
        "summary": results.figures,
        "closed": len(results.finished),
        "won": int((results.finished["pnl"] > 0).sum()),
        "worst": worst,
        "sources": money_sources(results),
        "years": _years(worst.years),
        "yearly": figures.yearly_returns(worst.years),
        **figures.curves(results),
        "monthly": figures.monthly_returns(results),
        "beta": figures.rolling_beta(results),
        "beta_days": figures.BETA_DAYS,
    }


def trading(results: Results) -> dict[str, Any]:
    return {
        "by_pair": figures.pnl_by_pair(results),
        "by_exit": figures.pnl_by_exit(results),
        "holding": figures.holding_times(results),
        "z_scores": figures.z_scores(results),
        "z_limit": figures.Z_LIMIT,
        "signals": _signals(results.figures.entries),
        "pairs": trades.all_pairs(results),
        "trades": trades.all_trades(results),
    }


def selection(store: Store, day: date | None = None) -> dict[str, Any] | None:
    """The reset in force on `day`, or else the newest, which may be still to come."""
    funnels, coming = queries.funnels(store), _coming_reset(store)
    is_coming = coming is not None and (day is None or day >= coming.day)
    day = max(day or date.max, min(funnels, default=date.min))
    if (reset := coming if is_coming else store.plans.reset_on(day)) is None:
        return None
    screening = None if is_coming else store.plans.screening(reset)
    return {
        "day": reset.day,
        "days": [*([coming.day] if coming else []), *reversed(funnels)],
        "is_coming": is_coming,
        "funnel": figures.funnel(reset.funnel),
        "map": figures.cluster_map(reset, screening) if screening else None,
        "chosen": _chosen(reset, screening),
        "clusters": _clusters(store, day),
        "history": figures.pairs_chosen({at: one for at, one in funnels.items() if at <= day}),
    }


def provenance(store: Store, orders_hash: str | None = None) -> dict[str, Any]:
    state = store.journal.state()
    return {
        "source": state.source,
        "origin": origin(state, queries.first_and_last_close(store), orders_hash),
        "assumptions": assumptions(state),
        "settings": settings_rows(state),
        "changes": [f"{e.day}: {e.message}" for e in store.journal.events_of("settings")],
    }


def _years(years: list[Year]) -> TextTable:
    rows = [
        (
            *(one.year, Cell(number(one.net_return, "+.1%"), round(one.net_return, 3))),
            *(number(one.benchmark_return, "+.1%"), number(one.sharpe, ".2f")),
            *(number(one.max_drawdown, ".1%"), f"{one.trades:,}", one.days),
        )
        for one in years
    ]
    columns = ["Year", *right("Return", "Benchmark", "Sharpe", "Drawdown", "Trades", "Sessions")]
    return TextTable("Years", columns, rows, "No session has closed yet.")


def _signals(entries: Entries) -> TextTable:
    wanted = entries.wanted
    counts = [
        ("wanted", wanted, "entries that a signal asked for, counted each morning"),
        ("opened", entries.opened, "became a trade"),
        ("unfilled", entries.unfilled, "the orders did not fill, or have not yet"),
        *((label(why), n, f"skipped: {Reason(why).words}") for why, n in entries.skipped.items()),
    ]
    rows = [(name, f"{n:,}", f"{n / wanted:.1%}", words) for name, n, words in counts if n]
    columns = ["Outcome", *right("Entries", "Share"), "Meaning"]
    return TextTable("Every signal", columns, rows, "No entry was wanted.", ends_in_prose=True)


def _coming_reset(store: Store) -> Reset | None:
    """The one that the next session's decisions rest on, if it is not recorded yet."""
    outlook = store.plans.outlook()
    reset = outlook.signals.reset if outlook and not outlook.is_executed else None
    last = store.plans.last_reset()
    return reset if reset and (last is None or reset.day > last.day) else None


def _chosen(reset: Reset, screening: Screening | None) -> TextTable:
    tested = screening.candidates if screening else []
    numbers = {c.key: (c.pvalue, c.hedge_ratio, c.correlation) for c in tested}
    rows = [
        (
            pair_cell(pair.name),
            *map(number, numbers.get(pair.key, (None,) * 3), (".4f", ".2f", ".2f")),
            *(number(pair.mean, ".4f"), number(pair.deviation, ".4f")),
        )
        for pair in reset.pairs
    ]
    columns = ["Pair", *right("p-value", "Hedge ratio", "Correlation", "Spread mean", "Deviation")]
    return TextTable("Chosen pairs, best first", columns, rows, "No pair was chosen.")


def _clusters(store: Store, last: date) -> TextTable:
    rows = []
    for day, grouping in queries.groupings(store, last):
        members = defaultdict[int, list[str]](list)
        for symbol, cluster in zip(grouping.symbols, grouping.clusters, strict=True):
            members[cluster].append(symbol)
        for cluster in sorted(members, key=lambda n: (n < 0, n)):
            own = members[cluster]
            rows.append((day, "none" if cluster < 0 else cluster, len(own), " ".join(own)))
    columns = ["Reset", *right("Cluster", "Stocks"), "Members"]
    empty = "No reset has been recorded yet."
    return TextTable("Clusters at every reset", columns, rows, empty, ends_in_prose=True)
