"""The broker's fills are the truth, however late they are told. No leg is ever left doubled."""

import math
from datetime import time

import pytest

from bot.core.order import Status
from tests.faults.books import first_quick
from tests.support.fake_alpaca.fates import Fate, Fates, first
from tests.support.fake_alpaca.stories import pair_prices
from tests.support.invariants import check_account, check_all

PRICES = pair_prices([3, 3, 3, -0.5, 0, 0, 0, 0])  # it opens on day 1, and closes on day 4
LEGS = {"AAA": -47, "BBB": 125}
NEVER = math.inf

FATES = {
    "arrives late": Fate(arrives_after=150),
    "arrives after it was given up": Fate(arrives_after=900),
    "arrives hours late": Fate(arrives_after=4 * 3600),
    "arrives after the close": Fate(arrives_after=8 * 3600),
    "is hidden": Fate(arrives_after=1, hidden_for=1200),
    "is replaced": Fate(fills_after=NEVER, replaced_after=10),
    "is replaced half filled": Fate(fills_after=NEVER, part=0.5, replaced_after=10),
    "fills after its cancel": Fate(fills_after=NEVER, fills_after_cancel=5),
    "fills hours after its cancel": Fate(fills_after=NEVER, fills_after_cancel=3 * 3600),
    "half fills, then the rest": Fate(fills_after=NEVER, part=0.5, fills_after_cancel=600),
    "is cancelled overnight": Fate(fills_after=NEVER, part=0.5, cancel_takes=20 * 3600),
}


@pytest.mark.parametrize("symbol", first_quick(*LEGS))
@pytest.mark.parametrize("fate", FATES)
def test_an_entry_ends_hedged_or_flat_when_its_order(serve, fate, symbol):
    bot = serve(PRICES)
    Fates(bot.fake, first(symbol, FATES[fate]))
    for day, hour in ((1, time(15)), (2, time(23))):
        held = bot.run_to(day, hour).broker.positions()
        assert all(0 <= held.get(name, 0) / most <= 1 for name, most in LEGS.items()), held
        values = [shares * bot.broker.mark(name) for name, shares in held.items()]
        assert abs(sum(values)) <= 0.02 * max(values, default=0), held
    check_all(bot.store, bot.broker)
    assert bot.run_to(6).broker.positions() == {} and not bot.attention
    check_all(bot.store, bot.broker)
    assert not {"mismatch", "intruder"} & {kind for _, kind in bot.warnings()}


@pytest.mark.parametrize("fate", FATES)
def test_an_exit_ends_flat_when_its_order(serve, fate):
    bot = serve(PRICES).run_to(3)
    Fates(bot.fake, first("AAA", FATES[fate]))
    bot.run_to(4, time(15))
    assert bot.broker.positions() == {} or not bot.is_healthy
    assert bot.run_to(6).broker.positions() == {}
    assert bot.exits()["AAA/BBB"][1] == "converged" and not bot.book.active()
    check_account(bot.store, bot.broker)
    assert bot.is_healthy and not bot.attention


@pytest.mark.parametrize("day", [1, 4])
def test_a_fill_on_the_day_after_its_cancel_is_told_that_day_and_undone_the_next(serve, day):
    bot = serve(PRICES).run_to(day - 1)
    night = (bot.at(day + 1) - bot.at(day)).total_seconds()
    Fates(bot.fake, first("AAA", Fate(fills_after=NEVER, fills_after_cancel=night)))
    assert bot.run_to(day + 1).warnings() == [(day + 1, "late_fill")]
    assert bot.broker.positions() == bot.book.held()
    assert bot.run_to(day + 2).broker.positions() == (LEGS if day == 1 else {})
    check_all(bot.store, bot.broker)


def test_orders_that_arrive_after_504s_are_sent_under_one_id_and_fill_once(serve):
    bot = serve(PRICES)
    Fates(bot.fake, lambda _: Fate(arrives_after=150))
    assert bot.run_to(1).broker.positions() == LEGS and bot.trade.stage == "open"
    assert len({r.body["client_order_id"] for r in bot.fake.requests("POST /v2/orders")}) == 2
    assert bot.run_to(4).broker.positions() == {} and not bot.attention


def test_an_order_whose_id_is_known_to_exist_is_never_void(serve):
    bot = serve(PRICES).run_to(3)
    Fates(bot.fake, first("AAA", Fate(arrives_after=1, hidden_for=30 * 3600)))
    (order,) = bot.run_to(4).store.orders.attempts(bot.days[4], "AAA")
    assert order.status is Status.WORKING and order.id in bot.attention
    check_all(bot.run_to(6).store, bot.broker)
    assert bot.broker.positions() == {} and len(bot.store.orders.between()) == 4


@pytest.mark.parametrize("fate", ["is replaced", "is replaced half filled"])
def test_a_successor_s_fills_are_the_order_s_own(serve, fate):
    bot = serve(PRICES)
    Fates(bot.fake, first("AAA", FATES[fate]))
    assert bot.run_to(1).broker.positions() == bot.book.held() == LEGS
    assert len(bot.fake.requests("POST /v2/orders")) == 2 and bot.warnings() == []


@pytest.mark.usefixtures("rare_retries")
def test_a_successor_is_found_when_the_list_of_orders_is_back(serve):
    bot = serve(PRICES).run_to(3)
    Fates(bot.fake, first("AAA", FATES["is replaced"]))
    bot.down("orders", "error", 4, 5)
    assert bot.run_to(6).broker.positions() == {} and not bot.book.active()
    check_all(bot.store, bot.broker)


def test_a_part_fill_in_a_pending_cancel_is_booked_and_keeps_its_hedge(serve):
    bot = serve(PRICES)
    Fates(bot.fake, first("AAA", FATES["is cancelled overnight"]))
    assert bot.run_to(1).broker.positions() == bot.book.held() == {"AAA": -23, "BBB": 61}
    (alert,) = bot.store.journal.events_of("lone_leg")
    assert "-23 of -47 AAA" in alert.message


@pytest.mark.parametrize("seconds", [30, 140])
def test_slow_fills_open_and_close_a_trade_with_one_order_a_leg(serve, seconds):
    bot = serve(PRICES)
    Fates(bot.fake, lambda _: Fate(fills_after=seconds))
    assert bot.run_to(1).broker.positions() == LEGS
    assert bot.run_to(4).exits() == {"AAA/BBB": (4, "converged")}
    assert len(bot.store.orders.between()) == 4 and bot.warnings() == []


def test_patience_grows_until_an_exit_fills(serve):
    bot = serve(PRICES).run_to(3)
    Fates(bot.fake, lambda _: Fate(fills_after=1000))
    assert bot.run_to(4).exits() == {"AAA/BBB": (4, "converged")}
    assert len(bot.store.orders.attempts(bot.days[4], "AAA")) <= 5


@pytest.mark.parametrize("times", [1, 5])
@pytest.mark.parametrize("skip", [0, 1])
@pytest.mark.parametrize("is_wide", [False, True])
def test_an_entry_waits_for_a_usable_quote(serve, is_wide, skip, times):
    def spoil(snapshots):
        if (snapshot := snapshots.pop("AAA", None)) and is_wide:
            quote = snapshot["latestQuote"]
            snapshots["AAA"] = {"latestQuote": quote | {"bp": quote["bp"] * 0.9}}
        return snapshots

    bot = serve(PRICES).run_to(1, time(9, 34))
    bot.fake.script("GET /v2/stocks/snapshots", spoil, times, skip=skip)
    assert bot.run_to(1).broker.positions() == LEGS and bot.trade.entered == bot.days[1]
