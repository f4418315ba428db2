"""`pairsbot plan`: the next orders and the decisions behind them. It sends nothing."""

from datetime import date, datetime
from typing import Any

from bot.analytics.morning import NOT_STARTED, Morning, latest_morning
from bot.analytics.steps import Step, bets, describe
from bot.core.decision import Choice, Decision
from bot.core.record import Record
from bot.portfolio.targets import sendable
from bot.store.store import Store


class PlannedOrder(Record, frozen=True):
    symbol: str
    side: str
    qty: int
    price: float
    pairs: list[str]


class OtherDecision(Record, frozen=True):
    pair: str
    current: str | None  # None: the pair is not watched
    changed: str | None


class OtherOrder(Record, frozen=True):
    symbol: str
    current: int  # shares; negative sells
    changed: int


class Effect(Record, frozen=True):
    """What other settings would do, against the plan as it stands."""

    settings: dict[str, tuple[Any, Any]]  # the current value and the changed one
    decisions: list[OtherDecision]  # entries and exits that only one side makes
    orders: list[OtherOrder]


class Plan(Record, frozen=True):
    date: date | None  # None while the next session has no decisions
    orders_at: datetime | None
    orders: list[PlannedOrder]  # unsettled lots have some even then
    decisions: list[Step]
    notes: list[str]
    effect: Effect | None = None  # only with `--set`


def plan(store: Store) -> Plan:
    if store.journal.is_new():
        return Plan(None, None, [], [], [NOT_STARTED])
    ahead = latest_morning(store)
    book = bets(ahead.decisions)
    return Plan(
        date=ahead.day if ahead.is_ahead else None,
        orders_at=ahead.orders_at,
        orders=[
            PlannedOrder(
                o.symbol, "buy" if o.shares > 0 else "sell", abs(o.shares), o.price, o.pairs
            )
            for o in sendable(ahead.orders, store.holdings())
        ],
        decisions=[describe(decision, book=book) for decision in ahead.decisions if ahead.is_ahead],
        notes=_notes(store, ahead),
    )


def compared(changed: Plan, current: Plan, settings: dict[str, tuple[Any, Any]]) -> Plan:
    def shares(one: Plan) -> dict[str, int]:
        return {o.symbol: o.qty if o.side == "buy" else -o.qty for o in one.orders}

    old, new = ([s.decision for s in one.decisions if s.decision] for one in (current, changed))
    before, after = shares(current), shares(changed)
    orders = [OtherOrder(s, before.get(s, 0), after.get(s, 0)) for s in sorted(before | after)]
    decisions = [OtherDecision(pair, *sides) for pair, sides in differing(old, new).items()]
    effect = Effect(settings, decisions, [one for one in orders if one.current != one.changed])
    return changed.replace(effect=effect)


def differing(
    first: list[Decision], second: list[Decision]
) -> dict[str, tuple[str | None, str | None]]:
    """The pairs that only one side enters or exits, with what each side decided."""

    def moves(decisions: list[Decision]) -> set[tuple[str, Choice]]:
        return {(d.pair, d.choice) for d in decisions if d.choice in (Choice.ENTER, Choice.EXIT)}

    def told(decisions: list[Decision], pair: str) -> str | None:
        return ", ".join(f"{d.choice}: {d.reason}" for d in decisions if d.pair == pair) or None

    pairs = sorted({pair for pair, _ in moves(first) ^ moves(second)})
    return {pair: (told(first, pair), told(second, pair)) for pair in pairs}


def _notes(store: Store, ahead: Morning) -> list[str]:
    notes = [f"no entry can be shown: {ahead.failure}"] if ahead.failure else []
    if not ahead.is_ahead:
        notes.append("the next session is decided after the close")
    elif ahead.orders_at is None:
        notes.append("entries have not been sized yet, so only exits have orders here")
    if store.journal.state().intruder:
        notes.append("nothing is sent until `pairsbot reconcile --adopt`")
    if blocked := [block.symbol for block in store.book.blocks().values() if block.stops_exits]:
        notes.append(f"no order is sent in {', '.join(blocked)} while `status` shows it blocked")
    return notes
