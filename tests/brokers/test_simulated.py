"""The simulator keeps Alpaca's rules, and its own account."""

from datetime import time

import pytest

from bot.brokers.simulated.faults import Faults
from bot.core.broker import Asset
from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.money import money
from bot.core.order import Intent, Ticket
from bot.core.session import moment
from tests.support.contexts import scripted_context, trade_by_hand, trading_day

BUY = Ticket("one", "BBB", 10, 21.0, Intent.BUY_TO_OPEN)
SHORT = Ticket("two", "BBB", -10, 19.0, Intent.SELL_TO_OPEN)
SELL = SHORT.replace(intent=Intent.SELL_TO_CLOSE)


def at(context, day, hour):
    context.clock.skip_to(moment(trading_day(context, day), time(hour)))
    return context.broker


@pytest.fixture
def context():
    return scripted_context([0, 0, 0])


def test_it_charges_the_spread_on_fills_and_borrow_at_each_close(context):
    assert at(context, 0, 10).submit(SHORT).price == 19.99
    assert context.broker.account().equity == money(100_000 - 0.10)
    fee = money(200 * 0.003 / 252)
    assert at(context, 1, 17).account().equity == money(100_000 - 0.10) - 2 * fee
    assert context.broker.carry(trading_day(context, 0)) == -2 * fee


@pytest.mark.parametrize(
    ("before", "ticket", "words"),
    [
        ([], BUY.replace(shares=0), "qty must be > 0"),
        ([], BUY.replace(id="x" * 129), "128 characters"),
        ([], BUY.replace(limit=21.001), "sub-penny"),
        ([], BUY.replace(symbol="NOPE"), "not found"),
        ([], BUY.replace(shares=20_000), "insufficient buying power"),
        ([], SELL, "position intent mismatch"),
        ([BUY], SELL.replace(shares=-11), "requested: 11, available: 10"),
        ([BUY, SELL.replace(id="resting", limit=30.0)], SELL, "available: 0"),
        ([BUY.replace(limit=19.5)], SHORT, "wash trade"),
    ],
)
def test_refusals_leave_no_order(context, before, ticket, words):
    broker = at(context, 0, 10)
    for earlier in before:
        broker.submit(earlier)
    with pytest.raises(Refused, match=words):
        broker.submit(ticket)
    assert broker.look_up(ticket.id) is None


def test_a_stock_that_cannot_be_shorted_can_still_be_sold(context):
    broker = at(context, 0, 10)
    broker.assets["BBB"] = Asset(shortable=False)
    with pytest.raises(Refused, match="cannot be sold short"):
        broker.submit(SHORT)
    broker.submit(BUY)
    assert broker.submit(SELL).is_done


def test_an_id_stays_used_after_a_cancel(context):
    broker = at(context, 0, 10)
    broker.cancel(broker.submit(BUY.replace(limit=1.0)))
    assert broker.look_up(BUY.id).status == "canceled"
    with pytest.raises(DuplicateOrder):
        broker.submit(BUY)


def test_a_day_order_expires_and_a_late_one_is_queued_for_tomorrow(context):
    at(context, 0, 10).submit(BUY.replace(id="low", limit=1.0))
    assert at(context, 0, 17).look_up("low").status == "expired"
    assert not context.broker.submit(BUY).is_done
    assert at(context, 1, 10).positions() == {"BBB": 10}


@pytest.mark.parametrize(("fault", "exists"), [("timeout_before", False), ("timeout_after", True)])
def test_a_timeout_may_come_before_or_after_the_order_takes_effect(fault, exists):
    broker = at(scripted_context([0], faults=Faults(**{fault: 1})), 0, 10)
    with pytest.raises(Unavailable):
        broker.submit(BUY)
    assert bool(broker.positions()) is exists


def test_the_account_outlives_the_process_even_after_a_torn_write(tmp_path):
    journal = tmp_path / "broker.jsonl"
    first = at(scripted_context([0, 0], journal=journal), 0, 10)
    first.submit(SHORT)
    trade_by_hand(first, "AAA", 1, limit=1.0)
    with journal.open("ab") as file:
        file.write(b'[{"cash": 1')
    second = scripted_context([0, 0], journal=journal).broker
    assert (second.account(), second.positions()) == (first.account(), {"BBB": -10})
    assert second.records.reports == first.records.reports
    assert second.records.working == first.records.working


def test_the_market_refuses_to_tell_a_close_before_it_is_known(context):
    today = trading_day(context, 0)
    at(context, 0, 15)
    with pytest.raises(LookupError):
        context.market.closes(["BBB"], today)
    with pytest.raises(LookupError):
        context.market.history(["BBB"], trading_day(context, 1), 10)
    assert context.market.history(["BBB"], today, 10).days[-1] < today
