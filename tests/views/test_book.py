"""The book at a glance, against the simulated account."""

from datetime import time

import pytest

from bot.analytics.book import glance
from bot.analytics.status import status
from bot.analytics.valuation import RecentPrices
from bot.core.health import Health
from bot.core.words import number
from bot.service.quotes import read_quotes, refresh_quotes
from bot.store.queries import snapshot
from bot.store.store import own
from bot.views.web import live, sections
from tests.analytics.test_status import look_ahead
from tests.support.contexts import (
    WARM_UP,
    flat,
    pairs_context,
    prices_of,
    run_to,
    scripted_context,
    stretched,
)

WELL = Health(True, None)


def gapping(settings=None, **options):
    """AAA/BBB. Each day, AAA opens 2% above its last close."""
    closes = {"AAA": stretched([3, 3, 3.2, 3.4, 3.4]), "BBB": flat(5)}
    opens = {"AAA": prices_of(closes).open["AAA"].to_numpy() * 1.02, "BBB": closes["BBB"]}
    return pairs_context(prices_of(closes, opens), ["AAA/BBB"], settings, **options)


def seen(store, recent=None):
    return glance(store, status(store, WELL), recent)


def test_a_trade_that_has_just_opened_has_lost_only_its_costs():
    store = run_to(gapping(), 1, time(10)).store
    found = seen(store)
    assert found.trades[0].pnl == pytest.approx(-store.book.trade(1).cost / 1e6, abs=0.01)
    assert status(store, WELL).pnl == pytest.approx(found.trades[0].pnl)
    assert found.session_pnl == pytest.approx(found.trades[0].pnl) and len(found.opened) == 1


def test_quotes_value_the_book_as_the_account_does_until_the_close(tmp_path):
    with own(tmp_path) as store:
        context = run_to(gapping(store=store, mode="paper"), 2, time(10))
        refresh_quotes(tmp_path, context.market, context.clock)
        found = seen(store, read_quotes(tmp_path))
        assert found.quoted_at == context.clock.now() and not found.unquoted
        assert found.equity == pytest.approx(context.broker.account().equity / 1e6, abs=0.1)
        assert abs(found.equity - seen(store).equity) > 10

        absurd = RecentPrices(found.quoted_at, {"AAA": 500.0})
        assert (seen(store, absurd).equity, seen(store, absurd).unquoted) == (seen(store).equity, 2)
        run_to(context, 2)
        assert seen(store, read_quotes(tmp_path)).quoted_at is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"signal.max_days": 3}, "from its time limit"),
        ({"stops.retest_z": 3.6}, "from its retest"),
        ({"stops.max_loss": 0.013}, "its loss stop"),
        ({}, None),
    ],
)
def test_a_trade_near_a_stop_is_named(settings, words):
    store = run_to(scripted_context([3, 3, 3.5, 3.5], {"stops.retest_z": 9} | settings), 2).store
    assert [words in one.why for one in seen(store).near_stops] == [True] * bool(words)


def test_stocks_and_clusters_add_up_to_the_last_close(wide_folder):
    with snapshot(wide_folder) as store:
        found, last = seen(store), store.journal.last_day()
    assert sum(one.long for one in found.stocks) == pytest.approx(last.long_value / 1e6)
    assert sum(one.short for one in found.stocks) == pytest.approx(last.short_value / 1e6)
    assert sum(one.trades for one in found.stocks) == 2 * last.open_trades > 0


def test_on_the_eve_of_a_reset_selection_shows_the_coming_one():
    context = look_ahead(run_to(gapping({"selection.reset_days": 3}), 2), 3)
    coming = context.market.prices.days[WARM_UP + 3]
    assert sections.selection(context.store)["day"] == coming
    assert f"the reset of {coming} is still to come" in live.selection_page(context.store)
    assert not sections.selection(context.store, context.store.plans.last_reset().day)["is_coming"]


def test_what_rounds_to_zero_has_no_minus_sign():
    assert [number(-1e-5, "+.1%"), number(-1e-5, ".2f"), number(-3, "d")] == ["+0.0%", "0.00", "-3"]
