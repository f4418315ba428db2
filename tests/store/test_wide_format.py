"""A database as release 0.2 left it. `v2.sql` is never written again."""

import hashlib
import sqlite3
from contextlib import closing
from datetime import time
from pathlib import Path

import pytest

from bot.analytics.explain import explain
from bot.brokers.simulated.account import Balances
from bot.core.reasons import Reason
from bot.core.session import moment
from bot.market.synthetic import synthetic_market
from bot.store.store import DATABASE, own
from tests.support.contexts import events, run_to, started_context, trading_day
from tests.support.invariants import check_lots

PRICES = synthetic_market(2, stocks=6, days=46, pairs=2, breaking=0).prices
SETTINGS = {
    "selection.formation_days": 40,
    "selection.max_pvalue": 0.9,
    "signal.max_days": 3,
    "signal.entry": 1,
}
POSITIONS = {"ZZAA": -217, "ZZAB": -185, "ZZAD": 38, "ZZAE": 108, "ZZAF": 117}


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(Path(__file__).with_name("v2.sql").read_text(encoding="utf-8"))
    with own(tmp_path) as store:
        yield store


def test_it_reads_as_it_was_written(store):
    first = store.book.trade(1)
    assert (first.pair.name, first.pnl, first.parameters.is_joint) == (
        "ZZAB/ZZAE",
        57_802_326,
        True,
    )
    assert {symbol: n for symbol, n in store.book.held().items() if n} == POSITIONS
    assert len(store.plans.last_reset().model.symbols) == 6 and len(store.plans.forecasts()) == 3
    assert explain(store, "ZZAB/ZZAE", first.entered).reason == "worth_opening"


def test_trading_goes_on_from_it(store):
    context = started_context(PRICES, SETTINGS, store=store, mode="paper")
    context.clock.skip_to(moment(trading_day(context, 3), time(9)))
    context.broker.records.balances = Balances(100_066_725_421, 573_402, dict(POSITIONS))
    trades = run_to(context, 3).store.book.trades()
    assert [trade.stage for trade in trades] == 10 * ["closed"] + 5 * ["open"]
    assert not events(context, "mismatch")
    check_lots(store)


def test_the_reasons_that_it_stores_by_position_keep_their_places():
    released = " ".join(list(Reason)[:79]).encode()
    assert hashlib.sha256(released).hexdigest().startswith("769d352dbfeddf35")
