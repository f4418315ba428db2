"""A daemon's results against a replay of the same days, and where the gap comes from."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any

import pandas as pd

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.order import ORDER_TAG, Status
from bot.core.settings import Settings
from bot.core.trade import Trade
from bot.research.replay import simulate
from bot.research.scenario import Scenario
from bot.store.store import Store
from bot.strategy.strategy import Strategy, days_needed
from bot.strategy.user_rules import fresh_rules


@fresh_rules()
def drift(store: Store, prices: Any) -> dict[str, Any]:
    """Replay `prices` under the store's latest settings, in the universe that it had."""
    first, last = _period(store)
    settings, days = _stored_settings(store), [day.day for day in store.journal.days()]
    scenario = Scenario.load(prices, first, last, _universes(store))
    if scenario.prices.days[-1] < last:
        raise InputError(f"the prices end on {scenario.prices.days[-1]}, and the book on {last}")
    replayed = simulate(scenario, Strategy(settings)).store

    slipped = _slippage(store, scenario.prices, settings.costs.per_fill, last)
    actual_pnl, replay_pnl = (dollars(one.journal.days(1)[0].pnl) for one in (store, replayed))
    gap = _explain_gap(store, replayed, slipped, last)
    gap["sizes_and_carry"] = actual_pnl - replay_pnl - sum(gap.values())
    by_order: dict[tuple[date, str], float] = defaultdict(float)
    for _, day, symbol, amount in slipped:
        by_order[day, symbol] += amount
    found = {
        "decisions": [row for day in days for row in _differing_decisions(store, replayed, day)],
        "orders": _failed_orders(store, last),
        "slippage": [
            {"date": day, "symbol": symbol, "dollars": round(amount, 2)}
            for (day, symbol), amount in sorted(by_order.items(), key=lambda item: item[1])
            if round(amount, 2)
        ],
        "gap": {part: round(amount, 2) for part, amount in gap.items() if round(amount, 2)},
    }
    return {
        "first_date": first,
        "last_date": last,
        "pnl": round(actual_pnl, 2),
        "replay_pnl": round(replay_pnl, 2),
        "drifted": any(found.values()),
        "settings_changed": [event.day for event in store.journal.events_of("settings")],
        **found,
    }


def _period(store: Store) -> tuple[date, date]:
    days, resets = store.journal.days(1), store.plans.resets()
    if not days or not resets or resets[0].day > days[0].day:
        raise InputError("there is nothing to compare until a trading day has closed")
    return resets[0].day, days[0].day


def _stored_settings(store: Store) -> Settings:
    state = store.journal.state()
    money = {"account.cash": max(dollars(state.capital), 2000)}
    return as_settings(state.settings | money | {"universe.symbols": []})


@fresh_rules()
def prices_needed(store: Store) -> tuple[set[str], date, date]:
    """The symbols, and the first and the last day, that the replay needs prices for."""
    first, last = _period(store)
    sessions = days_needed(_stored_settings(store).parameters)
    return set(_universes(store)["symbol"]), first - timedelta(days=sessions * 3 // 2 + 10), last


def _universes(store: Store) -> pd.DataFrame:
    """The stocks that each reset looked at, as a membership: today's asset list is not theirs."""
    resets = store.plans.resets()
    ends = [reset.day for reset in resets[1:]]
    spells = [
        (symbol, reset.day, end)
        for reset, end in zip(resets, [*ends, None], strict=True)
        for symbol in store.plans.screening(reset).symbols
    ]
    return pd.DataFrame(spells, columns=["symbol", "start_date", "end_date"])


def _differing_decisions(store: Store, replayed: Store, day: date) -> list[dict[str, Any]]:
    def actions(one: Store) -> dict[str, str]:
        found = defaultdict(list)
        for decision in one.plans.decisions(day):
            found[decision.pair].append(f"{decision.choice}: {decision.reason}")
        return {pair: ", ".join(choices) for pair, choices in found.items()}

    def acts(text: str | None) -> tuple[bool, bool]:
        return "enter:" in (text or ""), "exit:" in (text or "")

    actual, expected = actions(store), actions(replayed)
    return [
        {"date": day, "pair": pair, "actual": actual.get(pair), "replay": expected.get(pair)}
        for pair in sorted(actual.keys() | expected.keys())
        if acts(actual.get(pair)) != acts(expected.get(pair))
    ]


def _failed_orders(store: Store, last: date) -> list[dict[str, Any]]:
    return [
        {
            "date": order.day,
            "symbol": order.symbol,
            "shares": order.shares,
            "filled": order.filled,
            "status": order.status,
            "message": order.message,
        }
        for order in store.orders.between(last=last)
        if order.filled != order.shares and order.status is not Status.BOOKED
    ]


Slip = tuple[int, date, str, float]  # trade id, day, symbol, dollars gained on the simulator


def _slippage(store: Store, simulated: SimulatedPrices, cost: float, last: date) -> list[Slip]:
    slipped = []
    for trade in store.book.trades():
        for fill in store.book.fills(trade.id):
            column, row = simulated.columns.get(fill.symbol), simulated.row(fill.day)
            if column is None or fill.day > last or not (fill.order_id or "").startswith(ORDER_TAG):
                continue
            price = simulated.traded.item(row, column) * _unadjustment(
                store, simulated, fill.day, fill.symbol
            )
            expected = -fill.shares * price - abs(fill.shares) * price * cost
            if price > 0:  # not NaN
                slipped.append((trade.id, fill.day, fill.symbol, dollars(fill.cash) - expected))
    return slipped


def _unadjustment(store: Store, simulated: SimulatedPrices, day: date, symbol: str) -> float:
    """Later splits and dividends have rescaled the history. That morning's decisions tell how."""
    adjusted = simulated.last_close.item(simulated.row(day) - 1, simulated.columns[symbol])
    for decision in store.plans.decisions(day):
        if close := {decision.y: decision.close_y, decision.x: decision.close_x}.get(symbol):
            return close / adjusted
    return 1.0


def _explain_gap(
    store: Store, replayed: Store, slipped: Iterable[Slip], last: date
) -> dict[str, float]:
    """Trades are the same if they have the same pair and entry date."""

    def by_entry(one: Store) -> dict[tuple[str, date], Trade]:
        return {(t.pair.name, t.entered): t for t in one.book.trades() if t.entered <= last}

    actual, expected = by_entry(store), by_entry(replayed)
    slippage: dict[int, float] = defaultdict(float)
    for trade_id, _, _, amount in slipped:
        slippage[trade_id] += amount
    gap = {
        "slippage": sum(slippage.values()),
        "extra_trades": 0.0,
        "missed_trades": 0.0,
        "other_exits": 0.0,
    }
    for key, trade in actual.items():
        pnl, twin = dollars(trade.pnl) - slippage[trade.id], expected.get(key)
        if twin is None or trade.opened != twin.opened:
            gap["extra_trades"] += pnl
            gap["missed_trades"] -= dollars(twin.pnl) if twin else 0
        elif (trade.exited if (trade.exited or last) <= last else None) != twin.exited:
            gap["other_exits"] += pnl - dollars(twin.pnl)
    gap["missed_trades"] -= sum(dollars(t.pnl) for key, t in expected.items() if key not in actual)
    return gap
