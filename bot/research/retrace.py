"""A replay that is given a daemon's restarts, commands and transfers, each at its own time."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

from bot.brokers.simulated.broker import SimulatedBroker
from bot.brokers.simulated.context import simulated_context
from bot.core.config import changed, restored
from bot.core.money import Money
from bot.core.order import Status
from bot.core.records import Event, Job
from bot.core.session import exchange_date, moment
from bot.core.settings import Settings
from bot.engine.agenda import Due
from bot.engine.commands import BOOK_COMMANDS
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.research.replay import SILENT
from bot.research.scenario import Scenario
from bot.store.store import Store, memory_store
from bot.strategy.strategy import Strategy


class Spell(NamedTuple):
    since: datetime
    settings: Settings


def spells(store: Store, overrides: Mapping[str, Any]) -> list[Spell]:
    """The settings that the daemon has run under, oldest first, each with the overrides."""
    state, past = store.journal.state(), store.journal.past_settings()
    starts = [state.created, *(one.until for one in past)]
    values = [*(one.settings for one in past), state.settings]
    return [
        Spell(since, restored(own, overrides)) for since, own in zip(starts, values, strict=True)
    ]


def settings_at(history: list[Spell], at: datetime) -> Settings:
    return [history[0], *(spell for spell in history if spell.since < at)][-1].settings


def interventions(store: Store) -> list[Event]:
    """The operator's commands that were carried out, but for those that only look."""
    done = [event for event in store.journal.events_of("operator") if event.level == "notice"]
    return [event for event in done if event.subject != "reconcile"]


def retrace(actual: Store, scenario: Scenario, history: list[Spell]) -> Store:
    def strategy_of(settings: Settings) -> Strategy:
        # A listed stock that no reset kept need not be among the prices.
        priced = [name for name in settings.universe.symbols if name in scenario.prices.columns]
        return Strategy(changed(settings, {"universe.symbols": priced if priced[1:] else []}))

    first = scenario.first_day(0)
    begun = _done(actual, first, Job.PREPARE) or moment(first)
    strategy = strategy_of(settings_at(history, begun))
    now = moment(scenario.first_day(strategy.warm_up))
    context = simulated_context(scenario.prices, strategy, memory_store(False), now, SILENT)
    broker = context.broker
    assert isinstance(broker, SimulatedBroker)
    broker.records.balances.cash = funded = _funding(actual, now, strategy.settings)
    start(context, "replay", scenario.source)

    steps: list[tuple[datetime, Settings | Event]] = [s for s in history[1:] if s.since >= begun]
    steps += [(e.at, e) for e in (*interventions(actual), *actual.journal.events_of("capital"))]
    engine = Engine(context)
    for at, step in sorted(steps, key=lambda step: step[0]):
        _run_what_came_before(engine, actual, at)
        if isinstance(step, Event) and step.kind == "operator":
            action, _, argument = step.subject.partition(" ")
            action = "pause" if action == "adopt" else action  # its orders cannot be replayed
            if action in BOOK_COMMANDS:
                context.store.journal.add_request(action, argument or None)
            continue
        if isinstance(step, Settings):
            strategy = strategy_of(step)
            broker.market.costs = step.costs
            context = replace(context, settings=strategy.settings, strategy=strategy)
        before, funded = funded, _funding(actual, at, context.settings)
        broker.records.balances.cash += funded - before
        start(context, "replay", scenario.source)
        engine = Engine(context)
    engine.run_until()
    return context.store


def _funding(actual: Store, at: datetime, settings: Settings) -> Money:
    """The account's money that trading did not bring, at the first close from then on."""
    days = actual.journal.days()
    day = next((day for day in days if day.day >= exchange_date(at)), days[-1])
    is_capped = settings.account.capital is not None
    whole = day.account_equity + day.unbooked if is_capped and day.account_equity else 0
    return max(day.equity, whole) - day.pnl


def _run_what_came_before(engine: Engine, actual: Store, at: datetime) -> None:
    """A daemon that was down did its jobs late, so its own record says which came first."""

    def came_before(due: Due) -> bool:
        if due.at > at:
            return False
        if due.job not in (Job.PREPARE, Job.EXECUTE):
            return True
        return (_done(actual, due.session.day, due.job) or due.at) <= at

    clock = engine.context.clock
    while (due := engine.next()) and came_before(due):
        clock.skip_to(due.at)
        engine.run(due)
    clock.skip_to(min(at, due.at) if due else at)


def _done(actual: Store, day: date, job: Job) -> datetime | None:
    """A job that was tried again keeps only its last time. The first order bounds the first."""
    runs = actual.journal.runs(day)
    times = [runs[one].at for one in (job, Job.EXECUTE) if one in runs]
    times += [
        order.created
        for order in actual.orders.between(day, day)
        if order.status is not Status.BOOKED
    ]
    return min(times, default=None)
