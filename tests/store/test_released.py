"""A database as release 0.1 left it, which every later release must open and trade on from.

`v1.sql` is never written again: a change of format gets a migration, and a file of its own.
"""

import sqlite3
from contextlib import closing
from datetime import date, time
from pathlib import Path

import pytest
from msgspec.structs import astuple

from bot.analytics.explain import explain
from bot.analytics.results import Results
from bot.analytics.status import status
from bot.brokers.simulated.account import Balances
from bot.core.broker import CorporateAction
from bot.core.health import Health
from bot.core.money import money
from bot.core.order import Intent, Status, Ticket
from bot.core.session import moment
from bot.portfolio.targets import net_orders
from bot.store.store import DATABASE, own
from bot.views.web.report import read_report
from tests.support.contexts import events, flat, pairs_context, prices_of, run_to, stretched
from tests.support.invariants import check_lots

TUESDAY, WEDNESDAY, THURSDAY = (date(2024, 3, day) for day in (26, 27, 28))
IN_FLIGHT = Ticket("pairsbot-293fb10f-20240328-GGG-1", "GGG", 47, 50.08, Intent.BUY_TO_CLOSE)
PAIRS = ["AAA/BBB", "CCC/DDD", "EEE/FFF", "GGG/HHH"]
PRICES = prices_of(
    {
        "AAA": stretched([3, -0.1, 0, 0, 0, 0]),
        "CCC": stretched([-3, -3, -2.5, -2.5, 0.1, 0]),
        "EEE": stretched([3, 0, 0, 3, 3, 3]),
        "GGG": stretched([3, 3, -0.1, 0, 0, 0]),
        **dict.fromkeys(["BBB", "DDD", "FFF", "HHH", "ZZZ"], flat(6)),
    }
)


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(Path(__file__).with_name("v1.sql").read_text(encoding="utf-8"))
    with own(tmp_path) as store:
        yield store


def test_the_book_reads_as_it_was_written(store):
    book = store.book
    assert [(t.pair.name, t.stage, t.exit_reason, t.pnl) for t in book.trades()] == [
        ("AAA/BBB", "closed", "converged", 145_062_937),
        ("CCC/DDD", "open", None, 35_774_588),
        ("EEE/FFF", "abandoned", "unfilled", -2_495_324),
        ("GGG/HHH", "closing", "converged", 146_205_884),
    ]
    held = book.trade(2)
    assert (held.entered, held.max_days, held.dividends) == (TUESDAY, 40, 13_250_000)
    assert (held.parameters.stops.max_loss, held.parameters.signal.entry) == (0.25, 2.0)
    assert book.held() == {"CCC": 53, "DDD": -125, "GGG": -47}
    assert astuple(book.fills(1)[0])[1:5] == ("AAA", TUESDAY, -47, 2_494_068_207)
    assert book.booked_actions("CCC") == [CorporateAction("CCC", "dividend", WEDNESDAY, cash=0.25)]
    assert astuple(book.blocks()["ZZZ"])[1:3] == ("outside_shares", 10)
    (live,) = store.orders.live().values()
    assert (live.ticket, live.status) == (IN_FLIGHT, Status.UNCONFIRMED)
    assert [tuple(claim) for claim in live.allocations] == [(4, 47)]


def test_the_plans_and_the_journal_read_as_they_were_written(store):
    plans, journal = store.plans, store.journal
    reset = plans.last_reset()
    assert [pair.name for pair in reset.pairs] == PAIRS
    assert [candidate.key for candidate in plans.screening(reset).candidates][1] == ("CCC", "DDD")
    assert astuple(plans.decisions(WEDNESDAY)[0])[:6] == ("AAA", "BBB", "exit", "converged", -1, 1)
    orders = net_orders(store.book.active().values(), {})
    assert [(order.symbol, order.shares) for order in orders] == [("GGG", 47)]
    state = journal.state()
    assert (state.capital, state.closed_through) == (money(100_000), WEDNESDAY)
    assert [day.pnl for day in journal.days()] == [0, 139_935_272, 325_798_085]
    assert journal.runs(THURSDAY)["tend"].outcome == "running"
    backlog = journal.unsent("5f2b9c0e").values()
    assert [event.kind for event in backlog] == ["closed", "summary", "operator"]
    assert journal.request(1).ok and journal.request(1).answer.startswith("ZZZ: ")


def test_it_can_be_looked_at(store):
    found = status(store, Health(True, None))
    assert found.equity == pytest.approx(100_324.55, abs=0.01)
    assert [trade.pair for trade in found.open_trades] == ["CCC/DDD", "GGG/HHH"]
    assert (found.live_orders, found.unsent_alerts) == (1, 3)
    assert explain(store, "AAA/BBB", WEDNESDAY).reason == "converged"
    page = read_report(Results(store))()
    assert "AAA/BBB" in page and "CCC/DDD" in page


def test_trading_goes_on_from_it(store):
    context = pairs_context(PRICES, PAIRS, store=store, mode="paper")
    context.clock.skip_to(moment(THURSDAY, time(9, 36)))
    positions = {"CCC": 53, "DDD": -125, "GGG": -47, "ZZZ": 10}
    context.broker.records.balances = Balances(102_435_744_807, 145_070, positions)
    context.broker.submit(IN_FLIGHT)  # it did arrive
    run_to(context, 5)
    stages = [trade.stage for trade in store.book.trades()]
    assert stages == ["closed", "closed", "abandoned", "closed", "open"]
    assert store.orders.get(IN_FLIGHT.id).filled == 47
    assert context.broker.positions() == {**store.book.held(), "ZZZ": 10}
    assert not events(context, "mismatch") and not events(context, "intruder")
    check_lots(store)
    last, owner_s_loss = store.journal.last_day(), money(0.10)
    assert last.account_equity + last.unbooked + owner_s_loss == pytest.approx(last.equity, abs=100)
