"""Trades as pages show them: a row for each, and the account that a click on it opens."""

from collections.abc import Sequence

import pandas as pd

from bot.analytics.results import STILL_OPEN, Results
from bot.analytics.steps import describe, loss_limit
from bot.core.decision import Choice, Decision
from bot.core.money import dollars
from bot.core.sections import TradeParameters
from bot.core.trade import Lot, Trade
from bot.core.words import counted, number, usd
from bot.store import queries
from bot.store.store import Store
from bot.views.tables import TextTable, evidence, gain_cell, label, pair_cell, right

FACTS = ("Opened", "Closed", "Long", "Short", "Exit level", "Stops", "P&L")
_RULES_WITH_SET_LEVELS = ("band", "zscore", "innovation", "forecast")


def all_trades(results: Results) -> TextTable:
    trades = results.trades.iloc[::-1]
    entered, left = (_dates(trades[end]) for end in ("entry_date", "exit_date"))
    columns = (
        map(pair_cell, trades["pair"].tolist()),
        (gain_cell(pnl, 2) for pnl in trades["pnl"].tolist()),
        *(entered, left, trades["long"].tolist(), map(usd, trades["long_value"].tolist())),
        (number(z, "+.2f") for z in trades["entry_z"].tolist()),
        map(label, trades["exit_reason"].fillna(STILL_OPEN).tolist()),
    )
    return TextTable(
        "All trades",
        ["Pair", *right("P&L"), "Entered", "Left", "Long", *right("Leg", "Entry z"), "Exit"],
        list(zip(*columns, strict=True)),
        "There has been no trade.",
        trades=trades["id"].tolist(),
    )


def all_pairs(results: Results) -> TextTable:
    pairs = results.by_pair
    columns = (map(pair_cell, pairs.index), pairs["trades"], map(gain_cell, pairs["pnl"]))
    rows = list(zip(*columns, strict=True))
    return TextTable("All pairs", ["Pair", *right("Trades", "P&L")], rows, "No pair was traded.")


def accounts(store: Store, trades: Sequence[Trade]) -> dict[str, object]:
    """For `static/pairs.js`, by column, which packs best."""
    ids = [trade.id for trade in trades]
    decisions = {(d.trade_id, d.choice): d for d in store.plans.entries_and_exits_of(ids)}
    fills = queries.fills_by_lot(store, ids)
    rows = [
        (
            f"{trade.entered}{_because(decisions.get((trade.id, Choice.ENTER)), trade)}",
            _ending(trade, decisions.get((trade.id, Choice.EXIT))),
            _shares(trade.long_and_short[0], fills.get((trade.id, trade.long_and_short[0].symbol))),
            _shares(trade.long_and_short[1], fills.get((trade.id, trade.long_and_short[1].symbol))),
            *(_exit_level(trade.parameters), _stops(trade), _pnl(trade)),
        )
        for trade in trades
    ]
    return {
        "id": ids,
        "pair": [trade.pair.name for trade in trades],
        "names": FACTS,
        "facts": list(zip(*rows, strict=True)),
    }


def _dates(days: "pd.Series[pd.Timestamp]") -> list[str]:
    return days.dt.strftime("%Y-%m-%d").fillna("").tolist()


def _because(decision: Decision | None, trade: Trade) -> str:
    if decision is None:
        return ""
    step = describe(decision, trade)
    return f": {step.why}" + (f" ({evidence(step)})" if step.evidence else "")


def _ending(trade: Trade, decision: Decision | None) -> str:
    if trade.exit_reason is None:
        return "It is still open"
    is_cause = decision is not None and decision.reason == trade.exit_reason
    why = _because(decision, trade) if is_cause else f": {trade.exit_reason.words}"
    return f"{trade.exited or 'Under way'}{why}"


def _shares(lot: Lot, fills: list[tuple[int, float]] | None) -> str:
    done = [
        f"{'bought' if shares > 0 else 'sold'} {abs(shares):,} at ${price:,.2f}"
        for shares, price in fills or ()
    ]
    return f"{lot.symbol}: {', '.join(done) or 'nothing filled'}"


def _exit_level(parameters: TradeParameters) -> str:
    signal = parameters.signal
    if parameters.is_joint:
        return "It has none: it closes once the book is better without it"
    if signal.rule not in _RULES_WITH_SET_LEVELS:
        return f"Set by the rule {signal.rule}"
    level = signal.entry / 2 if signal.exit is None else signal.exit
    return f"abs(z) back to {level:g}" if level >= 0 else f"z at {-level:g} past the mean"


def _stops(trade: Trade) -> str:
    limit, retest = loss_limit(trade), trade.parameters.stops.retest_z
    stops = [
        limit and f"a loss of {usd(limit)}",
        trade.max_days and counted(trade.max_days, "session"),
        retest and not trade.parameters.is_joint and f"a failed retest beyond abs(z) = {retest:g}",
    ]
    return "; ".join(stop for stop in stops if stop) or "It has no stop of its own"


def _pnl(trade: Trade) -> str:
    at = "" if trade.exited else " so far"
    paid = usd(dollars(trade.cost + trade.borrow), ",.2f")
    return f"{usd(dollars(trade.pnl), '+,.2f')}{at}, after {paid} of fills and borrow"
