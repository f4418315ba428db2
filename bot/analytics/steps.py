"""What happened to a pair on one morning, in words, with the numbers that the engine recorded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any

from bot.core.decision import Choice, Decision
from bot.core.money import dollars
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.symbols import some
from bot.core.trade import Stage, Trade
from bot.core.words import number, usd

TRADES_NAMED = 3


class Absence(StrEnum):
    """Why a morning has no decision on a pair."""

    MISSED = "missed"
    UNWATCHED = "unwatched"


class Step(Record, frozen=True):
    choice: Choice | Stage | Absence
    reason: Reason
    why: str
    evidence: str = ""
    trade_id: int | None = None
    decision: Decision | None = None
    sentence: str = ""

    def as_dict(self) -> dict[str, Any]:
        """The decision's numbers stand beside the words."""
        own = super().as_dict()
        decision = own.pop("decision")
        return {"pair": decision.pair} | decision.as_dict() | own if decision else own


Bets = Mapping[
    tuple[str, int], Sequence[str]
]  # a stock, and +1 or -1 -> the trades that hold it so


def bets(decisions: Iterable[Decision]) -> Bets:
    """The book as a morning's decisions leave it."""
    found = defaultdict[tuple[str, int], list[str]](list)
    for d in decisions:
        if d.choice in (Choice.HOLD, Choice.ENTER):
            found[d.y, d.side].append(d.pair)
            found[d.x, -d.side].append(d.pair)
    return found


def describe(decision: Decision, trade: Trade | None = None, book: Bets | None = None) -> Step:
    """The `trade` adds the limits that it ran under, and the `book` what a pair overlaps with."""
    evidence = _of_worth(decision, book or {})
    if decision.close_y is not None:
        if decision.z is not None:
            evidence.append(f"z = {decision.z:+z.2f}")
        elif not evidence and not (trade and trade.parameters.is_joint):
            evidence.append("the rule gave no z")
        evidence += _of_entry(decision) if decision.age is None else _of_trade(decision, trade)
    reason = decision.reason
    return Step(
        decision.choice, reason, reason.words, "; ".join(evidence), decision.trade_id, decision
    )


def loss_limit(trade: Trade) -> float | None:
    """The loss in dollars at which the trade stops out."""
    share = trade.parameters.stops.max_loss
    return None if share is None else share * dollars(trade.leg_value)


def nearest_first(d: Decision) -> tuple[bool, float]:
    """A key to sort pairs by how near they are to an entry."""
    return (True, -abs(d.z or 0)) if d.margin is None else (False, -d.margin)


def overlap(d: Decision, book: Bets) -> str | None:
    """What the book already holds, for a pair that was passed over because of it."""
    if d.reason is not Reason.OVERLAP:
        return None
    if (symbol := d.overlapped) is None:
        return "the book already leans the same way on the common factors"
    side = d.side if symbol == d.y else -d.side
    holding = f"the book is already {'long' if side > 0 else 'short'} {symbol}"
    trades = book.get((symbol, side))
    return f"{holding}, in {some(trades, TRADES_NAMED)}" if trades else holding


def _of_worth(d: Decision, book: Bets) -> list[str]:
    if d.gain is None or d.risk is None or d.hurdle is None:
        return []
    risk = f"less {d.risk:.2f} for the risk it adds"
    if round(d.risk, 2) < 0:
        risk = f"plus {-d.risk:.2f} for the risk it offsets"
    hurdle = f"the hurdle is {d.hurdle:z.2f}"
    if d.choice in (Choice.HOLD, Choice.EXIT):
        hurdle = f"the hurdle for staying is {-d.hurdle:z.2f}"
    worth = f"expected gain {d.gain:z.2f} bp a day, {risk}, makes {d.gain - d.risk:z.2f}"
    return [part for part in (worth, hurdle, overlap(d, book)) if part]


def _of_entry(d: Decision) -> list[str]:
    parts = [] if d.threshold is None else [f"entry beyond {d.threshold:.2f}"]
    if d.choice is Choice.ENTER or (d.side and d.gain is not None):
        long, short = d.key if d.side > 0 else reversed(d.key)
        parts.append(f"long {long}, short {short}")
    if (
        d.B is not None
        and d.gain is None
        and (d.choice is Choice.ENTER or d.reason is Reason.NOT_REVERTING)
    ):
        parts.append(f"B = {d.B:.3f}")
    if d.way_back is not None and d.reason in (Reason.SIGNAL, Reason.GAIN_TOO_SMALL):
        parts.append(f"way back {d.way_back:.3g}, round trip {number(d.round_trip, '.3g')}")
    if d.reason is Reason.NEWS:
        parts.append(f"z = {number(d.quiet_z, '+.2f')} without those days")
    if d.leg_value is not None and d.choice is Choice.SKIP:
        prices = f"{usd(d.price_y, ',.2f')} and {usd(d.price_x, ',.2f')}"
        parts.append(f"{usd(d.leg_value)} a leg, at {prices}")
    return parts


def _of_trade(d: Decision, trade: Trade | None) -> list[str]:
    age, pnl = f"day {d.age:.0f}", f"P&L {usd(d.pnl, '+,.2f')}"
    retest = f"retest p = {number(d.pvalue, '.4f')}"
    if trade:
        age += f" of {trade.max_days}" if trade.max_days else ""
        retest += f" (abs(z) beyond {number(trade.parameters.stops.retest_z, 'g')}; passes below "
        retest += f"{trade.parameters.selection.max_pvalue:g})"
        if (limit := loss_limit(trade)) is not None:
            pnl += f" (stop at {usd(-limit)})"
    parts = [] if d.pvalue is None else [retest]
    if d.to_exit is not None:
        side = "from" if d.to_exit > 0 else "past"
        parts.append(f"{abs(d.to_exit):.2f} deviations {side} the exit")
    return [*parts, age, pnl]
