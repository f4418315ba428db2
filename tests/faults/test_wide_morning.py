"""300 entries and 10 exits in one morning, with each request taking its time."""

from bisect import bisect_left
from collections import Counter
from datetime import time, timedelta
from itertools import product
from string import ascii_uppercase

import pytest

from bot.execution import queue
from bot.store.store import visit
from tests.support.contexts import flat, prices_of, stretched
from tests.support.fake_alpaca.fates import Fate, Fates
from tests.support.invariants import check_all

ENTRIES, EXITS, EQUITY, LEG = 300, 10, 1_000_000, 0.0025
LATENCY, MINUTE = 0.1, timedelta(minutes=1)
NAMES = ["".join(letters) for letters in product(ascii_uppercase, repeat=2)]


def wide_book(is_shared):
    """The first pairs open on day 1 and leave on day 2, when all the others open."""
    closes, pairs = {}, []
    for n, name in enumerate(NAMES[: EXITS + ENTRIES]):
        side = -1 if n % 3 == 0 else 1
        z = [3, -0.5, 0, 0] if n < EXITS else [0, 3 * side, 3 * side, 3 * side]
        other = n % 25 if is_shared else n
        closes[f"Y{name}"] = stretched(z, 20 + n % 17)
        closes[f"X{NAMES[other]}"] = flat(4, 15.0 + other % 13)
        pairs.append(f"Y{name}/X{NAMES[other]}")
    return prices_of(closes), {
        "selection.pairs": pairs,
        "selection.max_pairs": 400,
        "selection.max_per_symbol": "off",
        "universe.size": 1000,
        "account.cash": EQUITY,
        "sizing.leg": LEG,
    }


def uneven(ticket):
    """Sales fill at once and purchases slowly, which is the worst for the hedge."""
    return Fate(fills_after=45 if ticket.shares > 0 else 0)


@pytest.mark.parametrize(
    ("is_shared", "fate"),
    [
        pytest.param(False, None, id="instant", marks=pytest.mark.slow),
        pytest.param(False, uneven, id="slow", marks=pytest.mark.slow),
        pytest.param(True, None, id="shared", marks=pytest.mark.slow),
        pytest.param(True, uneven, id="shared and slow"),
    ],
)
def test_a_wide_morning(serve, monkeypatch, is_shared, fate):
    # The promise is a share of equity. A small one makes it bind before the count of trades does.
    monkeypatch.setattr(queue, "UNHEDGED_SHARE", share := queue.UNHEDGED_SHARE / 4)
    bot = serve(*wide_book(is_shared)).run_to(2, time(9, 34))
    fake, broker, journal = bot.fake, bot.broker, bot.store.journal
    leaving = list(bot.book.active())
    assert len(leaving) == EXITS
    if fate:
        Fates(fake, fate)
    quoted, quote_ages, exposures, asked = {}, [], [], {}

    def observe(request, _):
        if request.path.endswith("snapshots"):
            quoted.update(dict.fromkeys(request.query["symbols"].split(","), request.at))
        if request.method == "POST":
            quote_ages.append(request.at - quoted[request.body["symbol"]])
        exposures.append(sum(n * broker.mark(s) for s, n in broker.positions().items()))
        bot.clock.sleep(LATENCY)

    def command():
        with visit(bot.folder) as store:
            asked[store.journal.add_request("resume")] = bot.clock.now()

    fake.observers.append(observe)
    for seconds in (70, 90, 110):
        bot.clock.after(seconds, command)
    bot.run_to(2, time(12))

    trades = bot.book.trades()
    assert Counter(trade.stage for trade in trades) == {"closed": EXITS, "open": ENTRIES}
    times = [request.at for request, _ in fake.log if not request.is_for_data]
    busiest = max(bisect_left(times, at + MINUTE) - n for n, at in enumerate(times))
    assert busiest < 200 and 429 not in {status for _, status in fake.log}
    assert max(quote_ages) < MINUTE
    orders = bot.store.orders.between(bot.days[2])
    exits = [o.created for o in orders if any(one.trade_id in leaving for one in o.allocations)]
    assert max(exits) < bot.at(2, time(9, 35)) + MINUTE * (2 if fate else 1)
    answered = [event.at for event in journal.events_of("operator")]
    waits = [answer - at for answer, at in zip(answered, asked.values(), strict=True)]
    assert len(waits) == 3 and max(waits) < MINUTE / 2
    furthest = max(abs(exposure - exposures[-1]) for exposure in exposures)
    assert furthest <= (share + LEG * 1.05) * EQUITY
    print(f"{busiest=} {max(quote_ages)=} {max(exits)=} {max(waits)=} {furthest=} {times[-1]=}")
    check_all(bot.run_to(2).store, broker)
