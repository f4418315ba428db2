"""A daemon's results against a replay of the same days, and where the gap comes from."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache
from typing import Any

import pandas as pd

from bot.analytics.findings import Action, DifferingDecision, Drift, ShortOrder, Slippage
from bot.analytics.plan import differing
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.decision import Choice
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.order import ORDER_TAG, Status
from bot.core.plugins import fresh_plugins
from bot.core.trade import Fill, Trade
from bot.research.retrace import Spell, interventions, retrace, settings_at, spells
from bot.research.scenario import Scenario
from bot.store import queries
from bot.store.store import Store
from bot.strategy.strategy import days_needed


@fresh_plugins()
def drift(store: Store, prices: Any, overrides: Mapping[str, Any] | None = None) -> Drift:
    """Replay `prices` with each day's settings, universe and commands, and any `overrides`."""
    first, last = traded_period(store)
    history, days = spells(store, overrides or {}), [day.day for day in store.journal.days()]
    scenario = Scenario.load(prices, first, last, universes(store))
    refuse_short_prices(scenario, last)
    replayed = retrace(store, scenario, history)

    slipped = _slippage(store, scenario.prices, history, last)
    actual_pnl, replay_pnl = (dollars(one.journal.days(1)[0].pnl) for one in (store, replayed))
    gap = _explain_gap(store, replayed, slipped, last)
    gap["sizes_and_carry"] = actual_pnl - replay_pnl - sum(gap.values())
    by_order = defaultdict[tuple[date, str], float](float)
    for fill, amount in slipped.items():
        by_order[fill.day, fill.symbol] += amount
    slippage = [Slippage(*order, round(usd, 2)) for order, usd in by_order.items() if round(usd, 2)]
    decisions = [
        DifferingDecision(day, pair, *sides)
        for day in days
        for pair, sides in differing(
            store.plans.decisions(day), replayed.plans.decisions(day)
        ).items()
    ]
    orders = [
        ShortOrder(order.day, order.symbol, order.shares, order.filled, order.status, order.message)
        for order in store.orders.between(last=last)
        if order.filled != order.shares and order.status is not Status.BOOKED
    ]
    gap = {part: round(amount, 2) for part, amount in gap.items() if round(amount, 2)}
    return Drift(
        first_date=first,
        last_date=last,
        pnl=round(actual_pnl, 2),
        replay_pnl=round(replay_pnl, 2),
        drifted=any((decisions, orders, slippage, gap)),
        settings_changed=[event.day for event in store.journal.events_of("settings")],
        actions=[Action(event.day, event.subject) for event in interventions(store)],
        overrides=dict(overrides or {}),
        decisions=decisions,
        orders=orders,
        slippage=sorted(slippage, key=lambda slip: slip.dollars),
        gap=gap,
    )


def traded_period(store: Store) -> tuple[date, date]:
    first, last = min(queries.funnels(store), default=None), store.journal.last_day()
    if first is None or last is None or first > last.day:
        raise InputError("there is nothing to compare until a trading day has closed")
    return first, last.day


def refuse_short_prices(scenario: Scenario, last: date) -> None:
    if scenario.prices.days[-1] < last:
        raise InputError(f"the prices end on {scenario.prices.days[-1]}, and the book on {last}")


def sessions_before(day: date, sessions: int) -> date:
    """Early enough, whatever the holidays."""
    return day - timedelta(days=sessions * 3 // 2 + 10)


@fresh_plugins()
def prices_needed(store: Store, overrides: Mapping[str, Any]) -> tuple[set[str], date, date]:
    """The symbols, and the first and the last day, that the replay needs prices for."""
    first, last = traded_period(store)
    sessions = max(days_needed(spell.settings.parameters) for spell in spells(store, overrides))
    return set(universes(store)["symbol"]), sessions_before(first, sessions), last


def universes(store: Store) -> pd.DataFrame:
    """The stocks that each reset looked at, as a membership: today's asset list is not theirs."""
    rows, end = list[tuple[str, date, date | None]](), None
    for day, grouping in queries.groupings(store):  # newest first
        rows += [(symbol, day, end) for symbol in grouping.symbols]
        end = day
    return pd.DataFrame(rows[::-1], columns=["symbol", "start_date", "end_date"])


def _slippage(
    store: Store, prices: SimulatedPrices, history: list[Spell], last: date
) -> dict[Fill, float]:
    """The dollars that each fill gained on the simulator."""

    @cache
    def closes_seen(day: date) -> dict[str, float]:
        """Entries and exits come last, as they are stored with all their digits."""
        decisions = store.plans.decisions(day)
        decisions.sort(key=lambda d: d.choice in (Choice.ENTER, Choice.EXIT))
        return {s: p for d in decisions for s, p in ((d.y, d.close_y), (d.x, d.close_x)) if p}

    slipped = defaultdict[Fill, float](float)
    for fill in (fill for trade in store.book.trades() for fill in store.book.fills(trade.id)):
        column, row = prices.columns.get(fill.symbol), prices.row(fill.day)
        if column is None or fill.day > last or not (fill.order_id or "").startswith(ORDER_TAG):
            continue
        price = prices.traded.item(row, column)
        # Later splits and dividends have rescaled the history. That morning's decisions tell how.
        if close := closes_seen(fill.day).get(fill.symbol):
            price *= close / prices.last_close.item(row - 1, column)
        if price > 0:  # not NaN
            cost = settings_at(history, prices.sessions[row].close).costs.per_fill
            slipped[fill] += dollars(fill.cash) + (fill.shares + abs(fill.shares) * cost) * price
    return slipped


def _explain_gap(
    store: Store, replayed: Store, slipped: dict[Fill, float], last: date
) -> dict[str, float]:
    """Trades are the same if they have the same pair and entry date."""

    def by_entry(one: Store) -> dict[tuple[str, date], Trade]:
        return {(t.pair.name, t.entered): t for t in one.book.trades() if t.entered <= last}

    actual, expected = by_entry(store), by_entry(replayed)
    slippage: dict[int, float] = defaultdict(float)
    for fill, amount in slipped.items():
        slippage[fill.trade_id] += amount
    gap = {"slippage": sum(slippage.values())}
    gap |= dict.fromkeys(("extra_trades", "missed_trades", "other_exits"), 0.0)
    for key, trade in actual.items():
        pnl, twin = dollars(trade.pnl) - slippage[trade.id], expected.get(key)
        if twin is None or trade.opened != twin.opened:
            gap["extra_trades"] += pnl
            gap["missed_trades"] -= dollars(twin.pnl) if twin else 0
        elif (trade.exited if (trade.exited or last) <= last else None) != twin.exited:
            gap["other_exits"] += pnl - dollars(twin.pnl)
    gap["missed_trades"] -= sum(dollars(t.pnl) for key, t in expected.items() if key not in actual)
    return gap
