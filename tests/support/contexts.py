"""Contexts on the simulator, with prices that a test writes itself."""

from datetime import time, timedelta

import numpy as np
import pandas as pd

from bot.brokers.simulated.context import simulated_context
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.order import Intent, Ticket
from bot.core.session import moment
from bot.engine.commands import take_requests
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.execution.repairs import Repairs
from bot.market.prices import Prices
from bot.research.replay import SILENT
from bot.store.store import memory_store
from bot.strategy.strategy import Strategy

WARM_UP = 60
DEVIATION = 0.02  # of a scripted pair's log ratio over the warm-up
SCRIPTED = {
    "selection.formation_days": WARM_UP,
    "selection.reset_days": 63,
    "signal.require_reversion": False,
    "signal.entry": 2.0,
    "signal.exit": 0.0,
    "signal.max_days": 40,
    "stops.retest_z": 4.0,
    "stops.max_loss": 0.25,
    "sizing.leg": 0.025,
}


def prices_of(close, opens=None, volume=1e6):
    """Prices from a dict of closes. A day opens at the close before it, unless `opens` is given."""
    close = pd.DataFrame(close, dtype=float).sort_index(axis=1)
    close.index = pd.bdate_range("2024-01-01", periods=len(close))
    opens = close.shift().fillna(close) if opens is None else pd.DataFrame(opens, close.index)
    return Prices(close, opens[close.columns], close * 0 + volume)


def stretched(z_scores, price=50.0):
    """Closes that swing around `price` in the warm-up, and then stand so many deviations away.

    Paired with a flat stock, they give a spread whose z-scores the test has chosen.
    """
    swing = np.sqrt(2) * np.sin(np.arange(WARM_UP) * 2 * np.pi / 15)
    return price * np.exp(DEVIATION * np.concatenate([swing, z_scores]))


def flat(days, price=20.0):
    return np.full(WARM_UP + days, price)


def started_context(prices, settings=None, store=None, mode="replay", **options):
    """A context at midnight before its first trading day. `options` are `simulated_context`'s."""
    simulated, strategy = SimulatedPrices(prices), Strategy(as_settings(settings))
    now = moment(simulated.days[strategy.warm_up])
    context = simulated_context(
        simulated, strategy, store or memory_store(), now, SILENT, **options
    )
    start(context, mode, {"prices": "a test", "universe": "all", "benchmark": "all"})
    return context


def trading_day(context, number):
    """The date of a trading day; 0 is the first."""
    return context.market.prices.days[context.strategy.warm_up + number]


def run_to(context, number, hour=time(23)):
    """Run everything up to that New York time on a trading day."""
    end = moment(trading_day(context, number), hour)
    Engine(context).run_until(end + timedelta(microseconds=1))
    context.clock.skip_to(end)
    return context


def run_to_targets(context, number):
    """Run up to the moment when a day's targets are committed, and no order has gone out."""
    engine = Engine(run_to(context, number, time(9, 34)))
    context.clock.skip_to((due := engine.next()).at)
    engine.run(due)
    return context


def scripted_context(z_scores, settings=None, **options):
    """A context that watches AAA/BBB. The z-score at day n's close is acted on on day n + 1."""
    prices = prices_of({"AAA": stretched(z_scores), "BBB": flat(len(z_scores))})
    return pairs_context(prices, ["AAA/BBB"], settings, **options)


def pairs_context(prices, pairs, settings=None, **options):
    return started_context(
        prices, {**SCRIPTED, "selection.pairs": pairs, **(settings or {})}, **options
    )


def ask(context, action, argument=None):
    """Make an operator's request, and give it back with its answer."""
    request_id = context.store.journal.add_request(action, argument)
    take_requests(
        context.store, context.notifier, Repairs(context.reconciler, context.settings.parameters)
    )
    return context.store.journal.request(request_id)


def events(context, kind):
    return context.store.journal.events_of(kind)


def reasons(context, number):
    """(choice, reason) of each decision on a trading day."""
    return [
        (d.choice, d.reason) for d in context.store.plans.decisions(trading_day(context, number))
    ]


def trade_by_hand(broker, symbol, shares, limit=None):
    """An order of the account's owner. Without a limit it fills."""
    intent = Intent.of(shares, broker.positions().get(symbol, 0))
    limit = limit or round(broker.mark(symbol) * (1.02 if shares > 0 else 0.98), 2)
    order_id = f"by-hand-{len(broker.records.reports)}"
    return broker.submit(Ticket(order_id, symbol, shares, limit, intent))
