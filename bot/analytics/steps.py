"""What happened to a pair on one morning, in words, with the numbers that the engine recorded."""

from enum import StrEnum
from typing import Any

from bot.core.decision import Choice, Decision
from bot.core.money import dollars
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.trade import Stage, Trade
from bot.core.words import number, usd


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


def describe(decision: Decision, trade: Trade | None = None) -> Step:
    """With the decision's `trade`, the evidence also gives the limits that the trade ran under."""
    evidence = []
    if decision.close_y is not None:
        z = "the rule gave no z" if decision.z is None else f"z = {decision.z:+.2f}"
        evidence = [
            z,
            *(_of_entry(decision) if decision.age is None else _of_trade(decision, trade)),
        ]
    reason = decision.reason
    return Step(
        decision.choice, reason, reason.words, "; ".join(evidence), decision.trade_id, decision
    )


def loss_limit(trade: Trade) -> float | None:
    """The loss in dollars at which the trade stops out."""
    share = trade.parameters.stops.max_loss
    return None if share is None else share * dollars(trade.leg_value)


def _of_entry(d: Decision) -> list[str]:
    parts = [] if d.threshold is None else [f"entry beyond {d.threshold:.2f}"]
    if d.choice is Choice.ENTER:
        long, short = d.key if d.side > 0 else reversed(d.key)
        parts.append(f"long {long}, short {short}")
    if d.B is not None and (d.choice is Choice.ENTER or d.reason is Reason.NOT_REVERTING):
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
        retest += f" (abs(z) beyond {trade.parameters.stops.retest_z}; passes below "
        retest += f"{trade.parameters.selection.max_pvalue:g})"
        if (limit := loss_limit(trade)) is not None:
            pnl += f" (stop at {usd(-limit)})"
    parts = [] if d.pvalue is None else [retest]
    if d.to_exit is not None:
        side = "from" if d.to_exit > 0 else "past"
        parts.append(f"{abs(d.to_exit):.2f} deviations {side} the exit")
    return [*parts, age] if d.pnl is None else [*parts, age, pnl]
