"""Recent prices of the held stocks, for the dashboard. They pass through a small file.

The job has a thread and a connection of its own, so trading never waits for it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from bot.analytics.book import RecentPrices
from bot.core.errors import Unavailable
from bot.core.files import write_text
from bot.core.records import Job
from bot.core.session import exchange_date
from bot.execution.ports import Clock, MarketData
from bot.store.queries import last_settled, snapshot

QUOTES = "quotes.json"
LOOK_SECONDS = 5
QUOTE_SECONDS = 60


def refresh_quotes(folder: Path, market: MarketData, clock: Clock) -> None:
    """Between the morning's orders and the close. After a failure, the last ones show their age."""
    with snapshot(folder) as store:
        run = None if store.journal.is_new() else last_settled(store, Job.EXECUTE)
        if run is None or run.day <= store.journal.state().closed_through:
            return
        held = set(store.book.held())
    with suppress(Unavailable, OSError):
        now, last = clock.now(), read_quotes(folder)
        is_due = last is None or abs((now - last.at).total_seconds()) >= QUOTE_SECONDS
        if held and is_due and exchange_date(now) == run.day and (prices := market.midpoints(held)):
            write_text(folder / QUOTES, msgspec.json.encode(RecentPrices(now, prices)).decode())


def read_quotes(folder: Path) -> RecentPrices | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / QUOTES).read_bytes(), type=RecentPrices)
    return None
