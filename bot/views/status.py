"""`pairsbot status`: is it alive, what does it hold, and does anything need attention?

The dashboard's first page and /metrics show these same values.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bot.core.decision import Choice, Decision
from bot.core.money import dollars
from bot.core.reasons import in_words
from bot.core.records import TROUBLES
from bot.core.trade import Trade
from bot.store import queries
from bot.store.store import Store
from bot.strategy.funnel import why_empty
from bot.views.evidence import extras, loss_limit
from bot.views.luck import daily_returns, flattery, judge
from bot.views.outlook import NOT_STARTED, Outlook, outlook
from bot.views.words import counted

# Warnings of these kinds describe a state. It is shown for as long as it lasts, and no longer.
_LASTING = {"halt", "intruder", "rival", "no_pairs", "job_failed", *TROUBLES}


def status(store: Store, health: Mapping[str, Any]) -> dict[str, Any]:
    """`health` has the fields of the service's `Health`. Before the first start, `mode` is None."""
    if store.journal.is_new():
        attention = [line for line in (health["problem"], NOT_STARTED) if line]
        return {
            "mode": None,
            "health": dict(health),
            "open_trades": [],
            "watched": [],
            "attention": attention,
        }

    state, ahead, totals = store.journal.state(), outlook(store), store.book.totals()
    last, active = store.journal.last_day(), store.book.active().values()
    closes = np.array(queries.equity_and_pnl(store), float).reshape(-1, 2)
    gains = np.diff(closes[:, 1], prepend=0)
    equity = dollars(state.capital + totals.pnl)
    values = [dollars(lot.value) for trade in active for lot in trade.lots]
    long, short = sum(v for v in values if v > 0), -sum(v for v in values if v < 0)
    readings = {decision.trade_id: decision for decision in ahead.decisions}
    gross = (long + short) / equity if equity > 0 else None
    return {
        "mode": state.mode,
        "source": state.source,
        "health": dict(health),
        "paused": state.paused,
        "halted": state.halted,
        "last_close": last.day if last else None,
        "equity": equity,
        "pnl": dollars(totals.pnl),
        "day_pnl": dollars(gains[-1]) if last else None,
        "costs": dollars(totals.cost),
        "borrow": dollars(totals.borrow),
        "drawdown": 0 - last.drawdown if last else 0.0,
        "exposure": {"long": long, "short": short, "gross": gross},
        "days": len(closes),
        **judge(daily_returns(closes[:, 0], closes[:, 1])),
        "decided_for": ahead.day,
        "open_trades": [_open_trade(trade, readings.get(trade.id), ahead) for trade in active],
        "watched": [
            {"pair": d.pair, "z": d.z, "choice": d.choice, "reason": d.reason}
            for d in sorted(ahead.decisions, key=lambda d: -abs(d.z or 0))
            if d.choice not in (Choice.HOLD, Choice.EXIT) and d.trade_id not in store.book.active()
        ],
        "live_orders": len(store.orders.live()),
        "blocked_symbols": sorted(store.book.blocks()),
        "unsent_alerts": queries.unsent_alerts(store),
        "attention": _attention(store, health, ahead),
        "notes": flattery(store),
    }


def _open_trade(trade: Trade, decision: Decision | None, ahead: Outlook) -> dict[str, Any]:
    """A trade on its way out has no distances."""
    if decision and decision.pair != trade.pair.name:
        decision = None  # a preview's entry, whose id another trade took
    numbers = extras(decision) if decision else {}
    z, stops = decision.z if decision else None, trade.parameters.stops
    long, short = trade.long_and_short
    is_leaving = decision is not None and decision.choice is Choice.EXIT and ahead.is_ahead
    to_stop = to_loss_stop = None
    if z is not None and stops.retest_z is not None:
        to_stop = stops.retest_z - abs(z)
    if trade.is_held and trade.opened and (limit := loss_limit(trade)) is not None:
        to_loss_stop = limit + dollars(trade.pnl)
    return {
        "id": trade.id,
        "pair": trade.pair.name,
        "stage": trade.stage,
        "long": {"symbol": long.symbol, "shares": long.shares},
        "short": {"symbol": short.symbol, "shares": short.shares},
        "entry_date": trade.entered,
        "entry_z": trade.entry_z,
        "z": z,
        "pnl": dollars(trade.pnl),
        "age": int(numbers["age"]) if "age" in numbers else 0 if decision else None,
        "max_days": trade.max_days,
        "to_exit": numbers.get("to_exit"),
        "to_stop": to_stop,
        "to_loss_stop": to_loss_stop,
        "exit_reason": trade.exit_reason or (decision.reason if decision and is_leaving else None),
    }


def _attention(store: Store, health: Mapping[str, Any], ahead: Outlook) -> list[str]:
    state, reset = store.journal.state(), store.plans.last_reset()
    # A replay has no daemon, and a demo is meant to end.
    is_daemon_expected = state.mode == "paper" or health["running"]
    lines = [health["problem"]] if is_daemon_expected and health["problem"] else []
    lines += map(in_words, state.entry_blocks)
    lines += [
        f"{run.job} failed for {run.day}: {run.error}"
        for run in queries.failed_runs(store, state.closed_through)
    ]
    troubles = store.journal.troubles().values()
    lines += [trouble.message for trouble in troubles if trouble.kind != "mismatch"]
    lines += [
        f"{block.symbol} is blocked: {block.detail}" for block in store.book.blocks().values()
    ]
    recent = store.journal.events(since=state.closed_through)
    for trade in store.book.active().values():
        left = ", ".join(f"{lot.gap:+} {lot.symbol}" for lot in trade.lots if lot.gap)
        if left and not health["running"]:  # else it is being seen to
            lines.append(f"{trade.pair.name} is {trade.stage}, with {left} still to trade")
    funnel = ahead.reset.funnel if ahead.reset else reset.funnel if reset else {}
    if emptied := why_empty(funnel):
        lines.append(emptied)
    if unsent := queries.unsent_alerts(store):
        lines.append(f"{counted(unsent, 'alert')} not delivered yet")
    return lines + [
        f"{event.day}: {event.message}"
        for event in recent
        if event.level == "warning" and event.kind not in _LASTING
    ]
