"""Each broker and data call fails alone, in each way, for three days on which exits are due."""

from datetime import time

import pytest

from bot.core.broker import CorporateAction
from bot.core.money import money
from tests.faults.books import DUE, DUE_BLIND, PRICES, SETTINGS, exits
from tests.support.fake_alpaca.fates import Fate, Fates
from tests.support.fake_alpaca.faults import CALLS, SPOILT, call_of
from tests.support.fake_alpaca.stories import day_of
from tests.support.invariants import check_all, check_days

pytestmark = pytest.mark.usefixtures("rare_retries")

DIVIDEND = CorporateAction("FFF", "dividend", day_of(PRICES, 4), cash=0.05)
# The clock is in test_restarts, and the list of assets in test_exits: this book needs neither.
NAMES = [call for call in CALLS if call not in ("clock", "assets")]
# These replies are what a quiet account gets too, or the order's own list makes up for them.
UNKNOWABLE = {("activities", "empty"), ("actions", "empty"), ("orders", "empty")}
UNKNOWABLE |= {("submit", spoilt) for spoilt in ("no_body", "empty", "malformed")}
CASES = [
    pytest.param(call, spoilt, marks=() if (row - column) % len(SPOILT) == 0 else pytest.mark.slow)
    for row, call in enumerate(NAMES)
    for column, spoilt in enumerate(SPOILT)
]


def test_with_nothing_down_the_exits_are_on_these_days_and_nothing_is_said(serve):
    bot = serve(PRICES, SETTINGS, [DIVIDEND]).run_to(7)
    assert exits(bot) == DUE and bot.warnings() == []
    assert bot.book.trades()[3].entered == bot.days[4]


@pytest.mark.parametrize(("call", "spoilt"), CASES)
def test_one_call_is_down_for_three_days(serve, call, spoilt):
    bot = serve(PRICES, SETTINGS, [DIVIDEND]).run_to(2)
    shares = bot.broker.positions()["FFF"]
    # An order is looked up only if it does not fill at once, and cancelled only after minutes.
    Fates(bot.fake, lambda _: Fate(fills_after=280 if call == "cancel" else 5))
    bot.down(call, spoilt, 3, 5)
    cannot_send = call == "submit" and spoilt in ("error", "refusal")

    bot.run_to(5, time(15))
    failed = [r for r in bot.fake.requests() if r.at >= bot.at(3) and call_of(r) == call]
    assert failed
    is_told = (call, spoilt) not in UNKNOWABLE and call != "cancel"
    is_true_by_now = (call, spoilt) == ("positions", "empty")
    assert bool(bot.attention) == (is_told and not is_true_by_now)
    assert bot.is_healthy == (not bot.book.active() or not (cannot_send or call == "adjusted_bars"))

    bot.run_to(7)
    expected = DUE_BLIND if call == "adjusted_bars" else DUE
    if cannot_send:
        expected = {pair: (6, reason) for pair, (_, reason) in DUE.items()}
    assert exits(bot) == expected
    if cannot_send:  # once for each trade, on the day that it was due
        assert [day for day, kind in bot.warnings() if kind == "exit_stuck"] == [3, 4, 5]
    elif is_true_by_now:  # it seemed to be back, until a new trade opened
        assert bot.warnings() == [(3, "reconcile"), (5, "reconcile")]
    else:
        first_needed = bot.days.index(failed[0].at.date())
        assert [day for day, _ in bot.warnings()] == [first_needed] * is_told, bot.warnings()

    check_all(bot.store, bot.broker)
    check_days(bot.store, bot.broker)
    assert bot.book.totals().dividends == money(shares * DIVIDEND.cash)
    assert [day.day for day in bot.store.journal.days()] == bot.days[:8]
    assert bot.is_healthy and not bot.attention
