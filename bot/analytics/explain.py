"""`pairsbot explain`: why a pair was or was not chosen, opened, held or closed.

Nothing is worked out again. Every reason and number is one that the engine recorded.
"""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from bot.analytics.morning import Morning, latest_morning
from bot.analytics.selection import Fate, fate
from bot.analytics.steps import Absence, Bets, Step, bets, describe
from bot.core.decision import OUTCOMES, Choice, Decision
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.pair import parse_pair
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.records import Event, Job
from bot.core.trade import Stage, Trade
from bot.store import queries
from bot.store.pair_history import Histories, pair_histories
from bot.store.store import Store

# A step's choice -> how it reads (once carried out, while still ahead)
_VERBS: dict[str, tuple[str, str]] = {
    Choice.WAIT: ("had no signal", "has no signal"),
    Reason.OVERLAP: ("was passed over", "is passed over"),
    Choice.SKIP: ("had a signal, but was not opened", "has a signal, but will not be opened"),
    Choice.ENTER: ("was entered", "is to be entered"),
    Choice.HOLD: ("was held", "is to be held"),
    Choice.EXIT: ("was to close", "is to close"),
    Stage.CLOSING: ("was still closing", "is closing"),
    Stage.CLOSED: ("was closed", "was closed"),
    Stage.ABANDONED: ("was abandoned", "was abandoned"),
    Absence.MISSED: ("was not looked at", "is not looked at"),
    Absence.UNWATCHED: ("was not watched", "is not watched"),
}


class PairTrade(Record, frozen=True):
    """The whole trade as it is known now, even if it ended after the morning explained."""

    id: int
    stage: Stage
    long: str
    short: str
    entry_date: date
    entry_z: float | None
    entry: Step | None
    exit_date: date | None
    exit_reason: Reason | None
    exit: Step | None
    pnl: float


class Tally(Record, frozen=True):
    choice: Choice
    reason: Reason
    why: str
    count: int


class Explanation(Record, frozen=True):
    pair: str
    last_watched: date | None
    date: date
    is_ahead: bool
    reason: Reason  # of the last step
    steps: list[Step]
    selection: Fate | None
    trades: list[PairTrade]
    events: list[Event]
    mornings: list[Tally]
    notes: list[str]


def explain(
    store: Store, pair: str, asked: date | None = None, histories: Histories | None = None
) -> Explanation:
    """The pair on the last morning up to `asked`, or on the newest one, which may be ahead.

    A caller that has read the pair's `histories` passes them on.
    """
    y, x = parse_pair(pair)
    if histories is None:
        histories = pair_histories(store.db, [(y, x), (x, y)])
    morning, is_missed = _morning(store, asked)
    day = morning.day
    assert day is not None
    trades = {trade.id: trade for trade in store.book.trades_of(y, x) if trade.entered <= day}
    decisions = [decision for decision in morning.decisions if {decision.y, decision.x} == {y, x}]
    selection = _selection(store, morning, y, x)
    if selection is None and not decisions and asked is None and store.plans.last_reset():
        # The newest with a stored reason
        earlier = explain(store, pair, day - timedelta(days=1), histories)
        return earlier.replace(notes=[f"a new reset is due on {day}, and will not choose it"])

    steps = _steps(day, decisions, trades, bets(morning.decisions), morning.is_ahead)
    if is_missed:
        steps = [step for step in steps if step.choice is not Stage.CLOSING]
        steps.insert(0, Step(Absence.MISSED, Reason.MISSED_DAY, Reason.MISSED_DAY.words))
    elif not steps and selection:
        steps = [Step(Absence.UNWATCHED, selection.reason, selection.why, selection.evidence)]
    elif not steps:
        steps = [Step(Absence.UNWATCHED, Reason.NOT_CHOSEN, Reason.NOT_CHOSEN.words)]
    subjects = [y, x, f"{y}/{x}", f"{x}/{y}", f"flatten {y}/{x}"]
    by_trade = {(d.trade_id, d.choice): d for d in store.plans.entries_and_exits(y, x)}
    mornings, last_watched = _mornings_until(histories, day)
    return Explanation(
        pair=f"{y}/{x}",
        date=day,
        is_ahead=morning.is_ahead,
        reason=steps[-1].reason,
        steps=[
            step.replace(sentence=f"{y}/{x} {_verb(step, morning.is_ahead)}: {step.why}")
            for step in steps
        ],
        selection=selection,
        trades=[_trade(trade, by_trade) for trade in trades.values()],
        events=queries.events_about(store, subjects, day, day),
        mornings=mornings,
        last_watched=last_watched,
        notes=[f"{asked} has no decisions of its own"] if asked and asked != day else [],
    )


def _verb(step: Step, is_ahead: bool) -> str:
    return _VERBS[step.reason if step.reason is Reason.OVERLAP else step.choice][is_ahead]


def _mornings_until(histories: Histories, day: date) -> tuple[list[Tally], date | None]:
    """How often each decision was made on the pair, and the last day on which one was."""
    counts, days = Counter[tuple[Choice, Reason]](), list[date]()
    for history in histories.values():
        is_past = history.days <= np.datetime64(day)
        counts.update(OUTCOMES[code - 1] for code in history.codes[is_past].tolist())
        days += history.days[is_past].tolist()
    tallies = [Tally(choice, why, why.words, n) for (choice, why), n in counts.most_common()]
    return tallies, max(days, default=None)


def _morning(store: Store, asked: date | None) -> tuple[Morning, bool]:
    """The morning to explain, and whether the bot missed it."""
    newest = latest_morning(store)
    if newest.day is None:
        raise InputError("the bot has decided nothing yet: ask again once it has chosen its pairs")
    if newest.is_ahead and (asked is None or asked >= newest.day):
        return newest, False
    run = queries.last_settled(store, Job.EXECUTE, asked or date.max)
    if run is None:
        first = min(queries.funnels(store), default=newest.day)
        raise InputError(f"nothing was decided by {asked}: the first decisions are for {first}")
    return Morning(run.day, store.plans.decisions(run.day), []), run.outcome == "missed"


def _selection(store: Store, morning: Morning, y: str, x: str) -> Fate | None:
    """None where the preview ran a reset of its own, which is recorded only on its morning."""
    reset = store.plans.reset_on(morning.day or date.max)
    if reset is None or (morning.reset and morning.reset.day != reset.day):
        return None
    return fate(reset, store.plans.screening(reset), y, x)


def _steps(
    day: date, decisions: list[Decision], trades: dict[int, Trade], book: Bets, is_ahead: bool
) -> list[Step]:
    """The morning's decisions, and the ends that came without one, such as a flatten."""
    steps = []
    decided = {decision.trade_id for decision in decisions}
    for trade in trades.values():
        if trade.id not in decided and trade.exit_reason and (trade.exited or date.max) >= day:
            steps.append(_ending(trade, trade.exit_reason, day))
    for decision in decisions:
        own = trades.get(decision.trade_id or 0)
        steps.append(describe(decision, own, book))
        if own is None or own.exit_reason is None:
            continue
        if decision.choice is Choice.EXIT and decision.reason == own.exit_reason:
            steps[-1] = steps[-1].replace(choice=own.stage if own.exited == day else Choice.EXIT)
        elif own.exited == day or (is_ahead and own.exited is None):
            steps.append(_ending(own, own.exit_reason, day))
    return steps


def _ending(trade: Trade, reason: Reason, day: date) -> Step:
    stage = trade.stage if trade.exited == day else Stage.CLOSING
    return Step(stage, reason, reason.words, trade_id=trade.id)


def _trade(trade: Trade, decisions: dict[tuple[int | None, Choice], Decision]) -> PairTrade:
    long, short = trade.long_and_short
    entry, leave = (decisions.get((trade.id, choice)) for choice in (Choice.ENTER, Choice.EXIT))
    return PairTrade(
        id=trade.id,
        stage=trade.stage,
        long=long.symbol,
        short=short.symbol,
        entry_date=trade.entered,
        entry_z=trade.entry_z,
        entry=describe(entry, trade) if entry else None,
        exit_date=trade.exited,
        exit_reason=trade.exit_reason,
        exit=describe(leave, trade) if leave and leave.reason == trade.exit_reason else None,
        pnl=dollars(trade.pnl),
    )
