from datetime import date, time, timedelta

import pytest

from bot.core.broker import Asset
from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.money import money
from bot.core.session import Session, moment
from tests.support.fake_alpaca.faults import FAILURES, REFUSALS
from tests.support.fake_alpaca.stories import ticket
from tests.support.fake_alpaca.wire import error


def test_it_tells_what_the_broker_knows(fake, alpaca):
    orders = {"ZZAA": 7, "ZZAB": -9}
    sent = [alpaca.broker.submit(ticket(fake, f"pairsbot-{n}", s, n)) for s, n in orders.items()]
    assert sent == list(fake.broker.records.reports.values())
    assert alpaca.broker.look_up("pairsbot-7") == sent[0]
    assert alpaca.broker.look_up("pairsbot-0") is None
    assert alpaca.broker.positions() == orders
    assert alpaca.broker.account().replace(id="") == fake.broker.account().replace(id="")


@pytest.mark.parametrize("after", [False, True])
def test_an_order_without_an_answer_is_unknown_and_is_sent_once(fake, alpaca, after):
    for failure in FAILURES:
        fake.script("POST /v2/orders", failure, after=after)
        with pytest.raises(Unavailable):
            alpaca.broker.submit(ticket(fake, failure))
        assert (alpaca.broker.look_up(failure) is not None) == after
    assert len(fake.requests("POST .*")) == len(FAILURES)


def test_each_refusal_is_a_refusal(fake, alpaca):
    for name, (_, _, message) in REFUSALS.items():
        fake.script("POST /v2/orders", name)
        with pytest.raises(Refused) as caught:
            alpaca.broker.submit(ticket(fake))
        assert str(caught.value) == message.format("ZZAA")
    fake.script("POST /v2/orders", error(409, "a rule of next year"))
    with pytest.raises(Refused, match="next year"):
        alpaca.broker.submit(ticket(fake))


@pytest.mark.parametrize("fills", [False, True])
def test_a_used_id_is_a_duplicate(fake, alpaca, fills):
    alpaca.broker.submit(ticket(fake, fills=fills))
    with pytest.raises(DuplicateOrder):
        alpaca.broker.submit(ticket(fake, fills=fills))


@pytest.mark.parametrize(
    "reply",
    [
        "html_404",
        "empty",
        error(404, "endpoint not found", 40410000),
        lambda order: None,
        lambda order: order | {"client_order_id": "another"},
        lambda order: order | {"filled_qty": "0"},
        lambda order: order | {"filled_qty": "11"},
    ],
)
def test_a_doubtful_reply_never_means_that_there_is_no_order(fake, alpaca, reply):
    alpaca.broker.submit(ticket(fake))
    fake.script("GET /v2/orders:by_client_order_id", reply, times=3)
    with pytest.raises(Unavailable):
        alpaca.broker.look_up("pairsbot-1")


@pytest.mark.parametrize(
    ("status", "is_done"),
    [("canceled", True), ("replaced", True), ("done_for_day", False), ("next_years", False)],
)
def test_statuses(fake, alpaca, status, is_done):
    changes = {"status": status, "filled_qty": "4", "new_field": [1]}
    fake.script("POST /v2/orders", lambda order: order | changes)
    report = alpaca.broker.submit(ticket(fake))
    assert (report.is_done, report.filled) == (is_done, 4)


def test_cancelling_twice_is_harmless(fake, alpaca):
    report = alpaca.broker.submit(ticket(fake, fills=False))
    alpaca.broker.cancel(report)
    alpaca.broker.cancel(report)
    assert alpaca.broker.look_up(report.id).status == "canceled"


def test_orders_are_paged_even_when_they_share_a_time(fake, alpaca):
    old_and_open = fake.user_order("ZZAB", 1, limit=1.0)
    fake.user_order("ZZAC", 1)
    fake.clock.sleep(60)
    recent = [fake.user_order("ZZAA", 1) for _ in range(1100)]
    found = alpaca.broker.orders(fake.clock.now())
    assert len(found) == 1101 and set(found) == {old_and_open, *recent}


def test_a_users_order_of_any_shape_still_shows(fake, alpaca):
    fake.user_order("ZZAB", 1, limit=1.0)
    by_value = {"qty": None, "notional": "500", "filled_qty": "0.25"}
    many_legs = {"symbol": "", "side": "", "client_order_id": "spread"}
    fake.script("GET /v2/orders", lambda rows: [rows[0] | by_value, rows[0] | many_legs], times=2)
    (report,) = alpaca.broker.orders(fake.clock.now())
    assert (report.symbol, report.is_done) == ("ZZAB", False)


def test_carry_adds_up_every_page_of_dividends(fake, alpaca, today):
    fake.trading.book_dividend("ZZAA", money(1000))
    fake.clock.sleep(86_400)
    assert alpaca.broker.carry(today + timedelta(days=1)) == 0
    for cents in range(-50, 200):
        fake.trading.book_dividend("ZZAA", money(cents / 100))
    fake.trading.activities[-1]["status"] = "canceled"
    assert alpaca.broker.carry(today + timedelta(days=1)) == money(sum(range(-50, 199)) / 100)


@pytest.mark.parametrize(
    ("changes", "asset"),
    [
        ({}, Asset(True, True)),
        ({"borrow_status": "hard_to_borrow"}, Asset(True, False)),
        ({"borrow_status": None, "easy_to_borrow": False}, Asset(True, False)),
        ({"status": "inactive"}, Asset(False, False)),
    ],
)
def test_asset_flags(fake, alpaca, changes, asset):
    fake.script("GET /v2/assets/ZZAA", lambda row: row | changes)
    assert alpaca.broker.asset("ZZAA") == asset


@pytest.mark.parametrize("symbol", ["NOPE", "", "../account", "A?b=c"])
def test_an_unknown_symbol_is_not_tradable(fake, alpaca, symbol):
    assert alpaca.broker.asset(symbol) == Asset(False, False)
    assert {request.path for request in fake.requests()} <= {"/v2/assets/NOPE"}


@pytest.mark.parametrize(
    "changes",
    [{"status": "INACTIVE"}, {"trading_blocked": True}, {"trade_suspended_by_user": True}],
)
def test_a_blocked_account_cannot_trade(fake, alpaca, changes):
    fake.trading.account_fields = changes
    assert not alpaca.broker.account().can_trade


def test_the_calendar_has_half_days_daylight_saving_and_an_end(fake, alpaca):
    simulated, half_day = fake.broker.market.prices, date(2021, 11, 26)
    simulated.sessions[simulated.row(half_day)] = Session.on(half_day, closes=time(13))
    assert alpaca.broker.next_session(half_day - timedelta(days=1)).close.hour == 18
    assert alpaca.broker.next_session(date(2022, 3, 10)).open.hour == 14
    assert alpaca.broker.next_session(date(2022, 3, 11)).open.hour == 13
    assert alpaca.broker.next_session(date(2021, 12, 31)).day == date(2022, 1, 3)
    assert alpaca.broker.next_session(simulated.days[-1]) is None


def test_the_calendar_learns_of_a_closure_and_outlasts_an_outage(fake, alpaca, today):
    closed = alpaca.broker.next_session(today + timedelta(days=2)).day
    fake.clock.skip_to(moment(today + timedelta(days=1)))
    fake.script("GET /v2/calendar", "503", times=3)
    assert alpaca.broker.next_session(closed - timedelta(days=1)).day == closed
    fake.clock.skip_to(moment(today + timedelta(days=2)))
    fake.script("GET /v2/calendar", lambda days: [d for d in days if d["date"] != str(closed)])
    assert alpaca.broker.next_session(closed - timedelta(days=1)).day > closed
