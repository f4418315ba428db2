"""A crash at every database write, and on both sides of every broker call, in turn."""

from dataclasses import replace

import pytest

from bot.analytics.results import Results
from bot.brokers.simulated.faults import Faults
from bot.core.decision import Choice
from bot.core.trade import Stage
from bot.engine.engine import Engine
from bot.execution.ports import Broker
from bot.market.synthetic import synthetic_market
from bot.store.store import Store
from tests.engine.test_faults import JOINT
from tests.support.contexts import flat, pairs_context, prices_of, started_context, stretched
from tests.support.invariants import check_all

BROKER_CALLS = [name for name in vars(Broker) if not name.startswith("_")]


class Crash(BaseException):
    """Like a kill, it passes every `except Exception`."""


class Fuse:
    """Counts the moments at which a crash could come, and crashes at one of them."""

    def __init__(self, blows_at=None):
        self.blows_at, self.count = blows_at, 0

    def wrap(self, owner, name):
        call = getattr(owner, name)

        def guarded(*arguments):
            self.burn()
            result = call(*arguments)
            self.burn()
            return result

        setattr(owner, name, guarded)

    def burn(self):
        self.count += 1
        if self.count == self.blows_at:
            raise Crash


class Wire:
    """The broker as the bot calls it, apart from the calls that it makes on itself."""

    def __init__(self, broker):
        for name in BROKER_CALLS:
            setattr(self, name, getattr(broker, name))


BUSY = prices_of(
    {
        "AAA": stretched([3, -0.1, 0, 0]),
        "CCC": stretched([3, 3, 5, 5]),
        "MMM": flat(4),
        "ZZZ": stretched([0, -3, -3, -3]),
    }
)


def scripted(faults):
    """Entries, an exit, a stop, a symbol shared on both sides, and a second reset."""
    pairs = ["AAA/MMM", "CCC/MMM", "MMM/ZZZ"]
    return pairs_context(BUSY, pairs, {"selection.reset_days": 3}, faults=faults)


def joint(faults):
    prices = synthetic_market(2, stocks=6, days=43, pairs=2, breaking=0).prices
    settings = JOINT | {"selection.reset_days": 2, "selection.max_pairs": 3, "signal.max_days": 2}
    return started_context(prices, settings, faults=faults)


def busy_stretch(fuse, faults=None, make=scripted):
    context = make(faults)
    broker, db = context.broker, context.store.db
    context = replace(context, broker=Wire(broker))
    for name in BROKER_CALLS:
        fuse.wrap(context.broker, name)
    for name in ("write", "upsert_columns", "commit"):
        fuse.wrap(db, name)
    try:
        Engine(context).run_until()
    except Crash:
        db.cache.clear()  # a new process knows only what was committed
        context = replace(context, store=Store(db))
        Engine(context).run_until()
    check_all(context.store, broker)
    return context.store, broker


def outcome(store, broker):
    trades = [(trade.pair.name, trade.stage, trade.pnl) for trade in store.book.trades()]
    return trades, [(r.symbol, r.shares, r.filled) for r in broker.records.reports.values()]


def test_the_stretch_is_busy():
    store, _ = busy_stretch(Fuse())
    trades = Results(store).trades
    assert trades["exit_reason"].fillna("open").tolist() == ["converged", "retest_stop", "open"]
    assert len(store.plans.resets()) == 2


@pytest.mark.parametrize(
    ("make", "first", "stride"),
    [
        (scripted, 1, 3),
        (joint, 1, 7),
        pytest.param(scripted, 1, 1, marks=pytest.mark.slow),
        pytest.param(joint, 1, 1, marks=pytest.mark.slow),
    ],
)
def test_every_crash_ends_as_if_there_had_been_none(make, first, stride):
    calm = Fuse()
    store, broker = busy_stretch(calm, make=make)
    trades, orders = outcome(store, broker)
    assert calm.count > 300 and Stage.CLOSED in {stage for _, stage, _ in trades}
    for moment in range(first, calm.count + 1, stride):
        store, broker = busy_stretch(Fuse(moment), make=make)
        trades_after, orders_after = outcome(store, broker)
        assert sum(store.plans.reason_counts(Choice.ENTER).values()) == len(trades), moment
        assert trades_after == trades, moment
        assert sorted(orders_after) == sorted(orders), moment


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_crashes_among_faults_double_no_order_and_lose_no_fill(stride):
    def faults():
        return Faults(3, timeout_before=0.2, timeout_after=0.2, part_fill=0.4, late_fill=0.3)

    calm = Fuse()
    busy_stretch(calm, faults())
    for moment in range(1, calm.count + 1, stride):
        store, _ = busy_stretch(Fuse(moment), faults())
        assert {trade.stage for trade in store.book.active().values()} <= {Stage.OPEN}, moment
