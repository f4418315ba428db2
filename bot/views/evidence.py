"""A decision in words, with the numbers that the engine recorded for it."""

import math
from typing import Any

from bot.core.decision import Choice, Decision
from bot.core.money import dollars
from bot.core.reasons import in_words
from bot.core.trade import Trade
from bot.views.words import number, usd

_FIELDS = Decision.__struct_fields__
_READING = _FIELDS[_FIELDS.index("close_y") : _FIELDS.index("to_exit")]


def extras(decision: Decision) -> dict[str, float]:
    names = _FIELDS[_FIELDS.index("to_exit") :]
    return {name: v for name in names if (v := getattr(decision, name)) is not None}


def describe(decision: Decision, trade: Trade | None = None) -> dict[str, Any]:
    """With the decision's `trade`, the evidence also gives the limits that the trade ran under."""
    numbers = {name: getattr(decision, name) for name in _READING} | extras(decision)
    return {
        "pair": decision.pair,
        "choice": decision.choice,
        "reason": decision.reason,
        "why": in_words(decision.reason),
        "evidence": "; ".join(_evidence(decision, trade)),
        "trade_id": decision.trade_id,
        **numbers,
    }


def loss_limit(trade: Trade) -> float | None:
    """The loss in dollars at which the trade stops out."""
    share = trade.parameters.stops.max_loss
    return None if share is None else share * dollars(trade.leg_value)


def _evidence(decision: Decision, trade: Trade | None) -> list[str]:
    if decision.close_y is None:
        return []
    is_known = decision.z is not None and not math.isnan(decision.z)
    z = f"z = {decision.z:+.2f}" if is_known else "the rule gave no z"
    numbers = extras(decision)
    return [z, *(_of_trade(numbers, trade) if "age" in numbers else _of_entry(decision, numbers))]


def _of_entry(decision: Decision, numbers: dict[str, float]) -> list[str]:
    parts = [f"entry beyond {number(decision.threshold, '.2f')}"]
    if decision.choice is Choice.ENTER:
        long, short = decision.key if decision.side > 0 else decision.key[::-1]
        parts.append(f"long {long}, short {short}")
    if decision.choice is Choice.ENTER or decision.reason == "not_reverting":
        parts.append(f"B = {number(decision.B, '.3f')}")
    if "way_back" in numbers and decision.reason in ("signal", "gain_too_small"):
        parts.append(f"way back {numbers['way_back']:.3g}, round trip {numbers['round_trip']:.3g}")
    if decision.reason == "news":
        parts.append(f"z = {numbers['quiet_z']:+.2f} without those days")
    if "leg_value" in numbers and decision.choice is Choice.SKIP:
        prices = " and ".join(usd(numbers[name], ",.2f") for name in ("price_y", "price_x"))
        parts.append(f"{usd(numbers['leg_value'])} a leg, at {prices}")
    return parts


def _of_trade(numbers: dict[str, float], trade: Trade | None) -> list[str]:
    age, pnl = f"day {numbers['age']:.0f}", f"P&L {usd(numbers['pnl'], '+,.2f')}"
    retest = f"retest p = {number(numbers.get('pvalue'), '.4f')}"
    if trade:
        stops = trade.parameters.stops
        age += f" of {trade.max_days}" if trade.max_days else ""
        retest += f" (abs(z) beyond {stops.retest_z}; passes below "
        retest += f"{trade.parameters.selection.max_pvalue:g})"
        if (limit := loss_limit(trade)) is not None:
            pnl += f" (stop at {usd(-limit)})"
    parts = [retest] if "pvalue" in numbers else []
    if (to_exit := numbers.get("to_exit")) is not None:
        parts.append(f"{abs(to_exit):.2f} deviations {'from' if to_exit > 0 else 'past'} the exit")
    return [*parts, age, pnl]
