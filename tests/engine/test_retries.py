"""While an entry waits for a quote, the morning's signals go through the portfolio again."""

from datetime import time

import numpy as np

from bot.core.reasons import Reason
from tests.support.contexts import (
    WARM_UP,
    events,
    flat,
    pairs_context,
    prices_of,
    run_to,
    stretched,
)

PAIRS = ["AAA/BBB", "CCC/DDD"]


def without_quotes(context, unquoted):
    midpoints = context.market.midpoints
    context.market.midpoints = lambda symbols: midpoints(set(symbols) - unquoted)
    return context


def test_one_entry_that_waits_is_no_alert_that_nothing_can_open():
    rich = stretched([3, 3])
    prices = prices_of({"AAA": rich, "BBB": flat(2), "CCC": rich, "DDD": flat(2)})
    context = run_to(without_quotes(pairs_context(prices, PAIRS), {"CCC"}), 1, time(11))
    assert [trade.pair.name for trade in context.store.book.trades()] == ["AAA/BBB"]
    assert context.store.plans.outlook().waiting == {"CCC/DDD"}
    assert not events(context, "no_entries")


def test_a_loss_stop_that_only_a_late_quote_shows_goes_that_day():
    closes = {
        "AAA": stretched([3, 3, 3, 8]),
        "BBB": flat(4),
        "CCC": stretched([0, 0, 3, 3]),
        "DDD": flat(4),
    }
    opens = {symbol: np.array(values) for symbol, values in closes.items()}
    closes["AAA"][WARM_UP + 2] = np.nan
    settings = {"stops.max_loss": 0.05, "stops.retest_z": "off"}
    context = pairs_context(prices_of(closes, opens), PAIRS, settings)
    run_to(without_quotes(context, unquoted := {"CCC"}), 2)
    unquoted.add("AAA")
    assert run_to(context, 3, time(9, 40)).store.book.trade(1).is_held
    unquoted.remove("AAA")
    assert run_to(context, 3, time(10)).store.book.trade(1).exit_reason is Reason.LOSS_STOP
    assert context.store.plans.outlook().waiting == {"CCC/DDD"}
