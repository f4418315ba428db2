"""What the jobs work with. They hand each stage only the parts that it uses."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from structlog.typing import FilteringBoundLogger

from bot.core.session import Session
from bot.core.settings import Settings
from bot.execution.corporate.follow import CorporateActions
from bot.execution.notifier import Notifier
from bot.execution.orders import OrderManager
from bot.execution.ports import Broker, Clock, MarketData
from bot.execution.reconcile import Reconciler
from bot.execution.trader import Trader
from bot.store.store import Store

if TYPE_CHECKING:  # the operator's commands should not wait for numba
    from bot.strategy.strategy import Strategy


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    clock: Clock
    log: FilteringBoundLogger
    market: MarketData
    broker: Broker
    strategy: "Strategy"

    @cached_property
    def notifier(self) -> Notifier:
        return Notifier(self.store.journal, self.clock, self.log)

    @cached_property
    def orders(self) -> OrderManager:
        return OrderManager(self.store, self.broker, self.market, self.clock, self.notifier)

    @cached_property
    def actions(self) -> CorporateActions:
        return CorporateActions(self.store, self.broker, self.market, self.clock, self.notifier)

    @cached_property
    def reconciler(self) -> Reconciler:
        return Reconciler(self.orders, self.actions)

    def trader(self, session: Session) -> Trader:
        return Trader(self.orders, self.reconciler, self.settings.execution, session)
