"""`pairsbot explain`: why a pair was or was not chosen, opened, held or closed.

Nothing is worked out again. Every reason and number is one that the engine recorded.
"""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from bot.core.decision import Choice, Decision
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.pair import parse_pair
from bot.core.reasons import in_words
from bot.core.records import Job
from bot.core.trade import Trade
from bot.store import queries
from bot.store.store import Store
from bot.views.evidence import describe
from bot.views.outlook import Outlook, outlook
from bot.views.verdicts import verdict

# A step's choice -> how it reads (once carried out, while still ahead)
_VERBS = {
    "wait": ("had no signal", "has no signal"),
    "skip": ("had a signal, but was not opened", "has a signal, but will not be opened"),
    "enter": ("was entered", "is to be entered"),
    "hold": ("was held", "is to be held"),
    "exit": ("was to close", "is to close"),
    "closing": ("was still closing", "is closing"),
    "closed": ("was closed", "was closed"),
    "abandoned": ("was abandoned", "was abandoned"),
    "missed": ("was not looked at", "is not looked at"),
    "unwatched": ("was not watched", "is not watched"),
}


def explain(store: Store, pair: str, asked: date | None = None) -> dict[str, Any]:
    """The pair on the last morning up to `asked`, or on the newest one, which may be ahead."""
    y, x = parse_pair(pair)
    morning, is_missed = _morning(store, asked)
    day = morning.day
    assert day is not None
    trades = {trade.id: trade for trade in store.book.trades_of(y, x) if trade.entered <= day}
    recorded = store.plans.decisions_of(y, x) + store.plans.decisions_of(x, y)
    history = [(on, decision) for on, decision in recorded if on <= day]
    decisions = [decision for decision in morning.decisions if {decision.y, decision.x} == {y, x}]
    selection = _selection(store, morning, y, x)
    if selection is None and not decisions and asked is None and store.plans.last_reset():
        earlier = explain(store, pair, day - timedelta(days=1))  # the newest with a stored reason
        return earlier | {"notes": [f"a new reset is due on {day}, and will not choose it"]}

    steps = _steps(day, decisions, trades, morning.is_ahead)
    if is_missed:
        steps = [step for step in steps if step["choice"] != "closing"]
        steps.insert(0, _step("missed", "missed_day"))
    elif not steps:
        steps = [_unwatched(selection, morning)]
    for step in steps:
        verb = _VERBS[step["choice"]][morning.is_ahead]
        step["sentence"] = f"{y}/{x} {verb}: {step['why']}"
    subjects = [y, x, f"{y}/{x}", f"{x}/{y}", f"flatten {y}/{x}"]
    by_trade = {(d.trade_id, d.choice): d for _, d in recorded}
    tally = Counter((d.choice, d.reason) for _, d in history)
    return {
        "pair": f"{y}/{x}",
        "date": day,
        "is_ahead": morning.is_ahead,
        "reason": steps[-1]["reason"],
        "steps": steps,
        "selection": selection,
        "trades": [_trade(trade, by_trade) for trade in trades.values()],
        "events": [event.as_dict() for event in queries.events_about(store, subjects, day, day)],
        "mornings": [
            {"choice": choice, "reason": reason, "why": in_words(reason), "count": count}
            for (choice, reason), count in tally.most_common()
        ],
        "last_watched": max((on for on, _ in history), default=None),
        "notes": [f"{asked} has no decisions of its own"] if asked and asked != day else [],
    }


def _morning(store: Store, asked: date | None) -> tuple[Outlook, bool]:
    """The morning to explain, and whether the bot missed it."""
    newest = outlook(store)
    if newest.day is None:
        raise InputError("the bot has decided nothing yet: ask again once it has chosen its pairs")
    if newest.is_ahead and (asked is None or asked >= newest.day):
        return newest, False
    run = queries.last_settled(store, Job.EXECUTE, asked or date.max)
    if run is None:
        first = min(queries.funnels(store), default=newest.day)
        raise InputError(f"nothing was decided by {asked}: the first decisions are for {first}")
    return Outlook(run.day, store.plans.decisions(run.day), []), run.outcome == "missed"


def _selection(store: Store, morning: Outlook, y: str, x: str) -> dict[str, Any] | None:
    """None where the preview ran a reset of its own, which is recorded only on its morning."""
    reset = store.plans.reset_on(morning.day or date.max)
    if reset is None:
        return None
    if morning.reset and morning.reset.day != reset.day:
        return None
    return verdict(reset, store.plans.screening(reset), y, x)


def _steps(
    day: date, decisions: list[Decision], trades: dict[int, Trade], is_ahead: bool
) -> list[dict[str, Any]]:
    """The morning's decisions, and the ends that came without one, such as a flatten."""
    steps = []
    decided = {decision.trade_id for decision in decisions}
    for trade in trades.values():
        if trade.id not in decided and trade.exit_reason and (trade.exited or date.max) >= day:
            steps.append(_ending(trade, day))
    for decision in decisions:
        own = trades.get(decision.trade_id or 0)
        steps.append(describe(decision, own))
        if own is None or own.exit_reason is None:
            continue
        if decision.choice is Choice.EXIT and decision.reason == own.exit_reason:
            steps[-1]["choice"] = own.stage if own.exited == day else Choice.EXIT
        elif own.exited == day or (is_ahead and own.exited is None):
            steps.append(_ending(own, day))
    return steps


def _ending(trade: Trade, day: date) -> dict[str, Any]:
    choice = trade.stage if trade.exited == day else "closing"
    return _step(choice, trade.exit_reason or "") | {"trade_id": trade.id}


def _unwatched(selection: dict[str, Any] | None, morning: Outlook) -> dict[str, Any]:
    if selection is None:
        why = f"the reset for {morning.day} passes it over, and records why on that morning"
        return _step("unwatched", "not_chosen") | {"why": why}
    return _step("unwatched", selection["reason"]) | {
        key: selection[key] for key in ("why", "evidence")
    }


def _step(choice: str, reason: str) -> dict[str, Any]:
    return {"choice": choice, "reason": reason, "why": in_words(reason), "evidence": ""}


def _trade(trade: Trade, decisions: dict[tuple[int | None, Choice], Decision]) -> dict[str, Any]:
    """The whole trade as it is known now, even if it ended after the morning explained."""
    long, short = trade.long_and_short
    entry, leave = (decisions.get((trade.id, choice)) for choice in (Choice.ENTER, Choice.EXIT))
    return {
        "id": trade.id,
        "stage": trade.stage,
        "long": long.symbol,
        "short": short.symbol,
        "entry_date": trade.entered,
        "entry_z": trade.entry_z,
        "entry": describe(entry, trade) if entry else None,
        "exit_date": trade.exited,
        "exit_reason": trade.exit_reason,
        "exit": describe(leave, trade) if leave and leave.reason == trade.exit_reason else None,
        "pnl": dollars(trade.pnl),
    }
