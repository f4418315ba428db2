"""The bot's latest word on each pair: the next session's if it has one, else the last one's."""

from datetime import date, datetime

from bot.core.config import as_settings
from bot.core.decision import Decision
from bot.core.outlook import Conditions
from bot.core.pair import Reset
from bot.core.record import Record
from bot.core.records import Job
from bot.core.session import moment, next_weekday
from bot.portfolio.targets import NetOrder, choose_targets, net_orders
from bot.store import queries
from bot.store.store import Store

NOT_STARTED = "the bot has not finished its first start"


class Morning(Record, frozen=True):
    day: date | None  # the session that the decisions are for; None before there are any
    decisions: list[Decision]
    orders: list[NetOrder]  # what the book wants once they are carried out
    is_ahead: bool = False  # they have not been carried out
    reset: Reset | None = None  # if ahead: the one that they come from
    orders_at: datetime | None = None  # if ahead, and the entries could be sized
    failure: str | None = None  # of a user's sizer, as this process finds it


def latest_morning(store: Store) -> Morning:
    stored, active = store.plans.outlook(), store.book.active()
    if stored is None or stored.is_executed:
        run = queries.last_settled(store, Job.EXECUTE)
        decisions = store.plans.decisions(run.day) if run else []
        return Morning(run.day if run else None, decisions, net_orders(active.values(), {}))
    signals = stored.signals
    conditions = stored.conditions or Conditions(
        moment(signals.day), moment(next_weekday(signals.day))
    )
    settings = as_settings(store.journal.state().settings)
    targets = choose_targets(signals, store.holdings(), conditions, settings)
    return Morning(
        signals.day,
        targets.held.rows() + targets.watched.rows(),
        net_orders((active | targets.trades).values(), conditions.prices),
        is_ahead=True,
        reset=signals.reset,
        orders_at=conditions.now if stored.conditions else None,
        failure=str(targets.failure) if targets.failure else None,
    )
