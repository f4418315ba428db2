"""A market of prices as they traded, with its splits, dividends and other corporate actions."""

from collections import defaultdict
from datetime import timedelta

import pandas as pd

from bot.brokers.simulated.account import SimulatedAccount
from bot.brokers.simulated.broker import SimulatedBroker
from bot.brokers.simulated.market import SimulatedMarket
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.broker import Asset, CorporateAction
from bot.core.money import money
from bot.core.session import exchange_date
from bot.market.prices import Prices
from tests.support.fake_alpaca.fates import AlarmClock
from tests.support.fake_alpaca.server import FakeAlpaca

ANNOUNCED = timedelta(days=-20)
LATE = timedelta(days=8)


class RawMarket(SimulatedMarket):
    """Each record appears `delay` after its ex-date."""

    def __init__(self, simulated, clock, costs, delay):
        super().__init__(simulated, clock, costs)
        self.delay = delay

    def actions(self, symbols, start, end):
        end = min(end, exchange_date(self.clock.now()) - self.delay)
        listed = (action for symbol in symbols for action in self.prices.actions.get(symbol, ()))
        return [action for action in listed if start <= action.day <= end]


class RawBroker(SimulatedBroker):
    """It pays no dividends. Unless it `applies` the other actions, positions stay as they are."""

    def __init__(self, market, records, applies):
        super().__init__(market, records)
        self.applies = applies

    def asset(self, symbol):
        today = exchange_date(self.market.clock.now())
        for action in self.market.prices.actions.get(symbol, ()):
            if action.kind in ("merger", "rename") and action.day <= today:
                return Asset(tradable=False, shortable=False)
        return super().asset(symbol)

    def apply(self, action):
        simulated, balances = self.market.prices, self.records.balances
        if not self.applies or action.kind in ("dividend", "spin_off"):
            return
        shares = balances.positions.pop(action.symbol)
        if action.kind == "merger":
            balances.cash += money(shares * action.cash)
        elif action.kind == "rename":
            balances.positions[action.new_symbol] = shares
        else:
            exact = round(shares * action.ratio, 6)
            price = simulated.last_close[
                simulated.row(action.day) - 1, simulated.columns[action.symbol]
            ]
            balances.cash += money((exact - int(exact)) * price / action.ratio)
            if int(exact):
                balances.positions[action.symbol] = int(exact)


def raw_alpaca(prices, actions, now, settings, delay=ANNOUNCED, applies=True, faults=None):
    """A fake Alpaca on raw prices, which rewrites its adjusted bars on each ex-date."""
    simulated = SimulatedPrices(prices)
    simulated.actions = defaultdict(list)
    for action in sorted(actions, key=lambda action: action.day):
        simulated.actions[action.symbol].append(action)
    costs = settings.costs.model_copy(update={"borrow_rate": 0.0})
    market = RawMarket(simulated, AlarmClock(now), costs, delay)
    records = SimulatedAccount(money(settings.account.cash))
    return FakeAlpaca(RawBroker(market, records, applies), faults)


def read_raw(path):
    """Raw prices, the vendor's adjusted ones, and the actions, from a long Parquet table."""
    table = pd.read_parquet(path)

    def prices(prefix):
        wide = table.pivot(index="date", columns="symbol")
        return Prices(*(wide[prefix + field] for field in ("close", "open", "volume")))

    actions = [
        CorporateAction(row.symbol, "split", row.date.date(), row.split_ratio)
        for row in table[table.split_ratio != 1].itertuples()
    ] + [
        CorporateAction(row.symbol, "dividend", row.date.date(), cash=row.ex_dividend)
        for row in table[table.ex_dividend > 0].itertuples()
    ]
    return prices(""), prices("adj_"), actions
