"""A daemon's results against a replay of the same days, and where the gap comes from."""

from collections import defaultdict
from datetime import date, timedelta
from functools import cache
from typing import Any

import pandas as pd

from bot.analytics.findings import DifferingDecision, Drift, ShortOrder, Slippage
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.decision import Choice, Decision
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.order import ORDER_TAG, Status
from bot.core.plugins import fresh_plugins
from bot.core.settings import Settings
from bot.core.trade import Fill, Trade
from bot.research.replay import simulate
from bot.research.scenario import Scenario
from bot.store.store import Store
from bot.strategy.strategy import Strategy, days_needed


@fresh_plugins()
def drift(store: Store, prices: Any) -> Drift:
    """Replay `prices` under the store's latest settings, in the universe that it had."""
    first, last = traded_period(store)
    settings, days = _stored_settings(store), [day.day for day in store.journal.days()]
    scenario = Scenario.load(prices, first, last, universes(store))
    if scenario.prices.days[-1] < last:
        raise InputError(f"the prices end on {scenario.prices.days[-1]}, and the book on {last}")
    replayed = simulate(scenario, Strategy(settings)).store

    slipped = _slippage(store, scenario.prices, settings.costs.per_fill, last)
    actual_pnl, replay_pnl = (dollars(one.journal.days(1)[0].pnl) for one in (store, replayed))
    gap = _explain_gap(store, replayed, slipped, last)
    gap["sizes_and_carry"] = actual_pnl - replay_pnl - sum(gap.values())
    by_order = defaultdict[tuple[date, str], float](float)
    for fill, amount in slipped.items():
        by_order[fill.day, fill.symbol] += amount
    slippage = [Slippage(*order, round(usd, 2)) for order, usd in by_order.items() if round(usd, 2)]
    decisions = [one for day in days for one in _differing_decisions(store, replayed, day)]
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
        decisions=decisions,
        orders=orders,
        slippage=sorted(slippage, key=lambda slip: slip.dollars),
        gap=gap,
    )


def traded_period(store: Store) -> tuple[date, date]:
    days, resets = store.journal.days(1), store.plans.resets()
    if not days or not resets or resets[0].day > days[0].day:
        raise InputError("there is nothing to compare until a trading day has closed")
    return resets[0].day, days[0].day


def _stored_settings(store: Store) -> Settings:
    state = store.journal.state()
    money = {"account.cash": max(dollars(state.capital), 2000)}
    return as_settings(state.settings | money | {"universe.symbols": []})


@fresh_plugins()
def prices_needed(store: Store) -> tuple[set[str], date, date]:
    """The symbols, and the first and the last day, that the replay needs prices for."""
    first, last = traded_period(store)
    sessions = days_needed(_stored_settings(store).parameters)
    return set(universes(store)["symbol"]), first - timedelta(days=sessions * 3 // 2 + 10), last


def universes(store: Store) -> pd.DataFrame:
    """The stocks that each reset looked at, as a membership: today's asset list is not theirs."""
    resets = store.plans.resets()
    ends = [reset.day for reset in resets[1:]]
    spells = [
        (symbol, reset.day, end)
        for reset, end in zip(resets, [*ends, None], strict=True)
        for symbol in store.plans.screening(reset).symbols
    ]
    return pd.DataFrame(spells, columns=["symbol", "start_date", "end_date"])


def _differing_decisions(store: Store, replayed: Store, day: date) -> list[DifferingDecision]:
    def moves(decisions: list[Decision]) -> set[tuple[str, Choice]]:
        return {(d.pair, d.choice) for d in decisions if d.choice in (Choice.ENTER, Choice.EXIT)}

    def told(decisions: list[Decision], pair: str) -> str | None:
        return ", ".join(f"{d.choice}: {d.reason}" for d in decisions if d.pair == pair) or None

    actual, expected = store.plans.decisions(day), replayed.plans.decisions(day)
    pairs = sorted({pair for pair, _ in moves(actual) ^ moves(expected)})
    return [DifferingDecision(day, p, told(actual, p), told(expected, p)) for p in pairs]


def _slippage(store: Store, prices: SimulatedPrices, cost: float, last: date) -> dict[Fill, float]:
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
