"""A context on the simulator."""

from datetime import datetime
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from bot.brokers.simulated.account import SimulatedAccount
from bot.brokers.simulated.broker import SimulatedBroker
from bot.brokers.simulated.clock import FastClock
from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.market import SimulatedMarket
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.money import money
from bot.engine.context import Context
from bot.market.pair_lists import own_symbols
from bot.store.store import Store
from bot.strategy.strategy import Strategy
from bot.strategy.universe import refuse_missing


def simulated_context(
    simulated: SimulatedPrices,
    strategy: Strategy,
    store: Store,
    now: datetime,
    log: FilteringBoundLogger,
    journal: Path | None = None,
    faults: Faults | None = None,
) -> Context:
    """With a `journal` file, the broker's account outlives the process."""
    settings = strategy.settings
    refuse_missing(simulated.columns, settings)
    records = SimulatedAccount(money(settings.account.cash), journal)
    # After a restore the broker is ahead of the database, and time does not run backwards.
    clock = FastClock(max(now, datetime.fromisoformat(records.balances.as_of or now.isoformat())))
    market = SimulatedMarket(simulated, clock, settings.costs, own_symbols(settings) or ())
    return Context(
        settings, store, clock, log, market, SimulatedBroker(market, records, faults), strategy
    )
