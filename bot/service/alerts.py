"""Sending the outbox through Apprise, on threads that trading never waits for.

The addresses are secrets: they appear in no log, error or database row.
"""

import hashlib
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import apprise
import requests
from structlog.typing import FilteringBoundLogger

from bot.core.errors import InputError
from bot.core.records import Event
from bot.core.sections import AlertSettings
from bot.core.session import NEW_YORK
from bot.core.settings import Settings
from bot.core.symbols import some
from bot.core.words import counted
from bot.service.daemon import Companion
from bot.service.health import read_health
from bot.store.store import Store, visit

ROUND_SECONDS = 10  # what happens within one round goes out as one message
LONGEST_PAUSE_SECONDS = 600
HEARTBEAT_SECONDS = 300
LINES_A_MESSAGE = 20
MOST_ROUNDS_HELD = 20 * 60 // ROUND_SECONDS  # for a morning's last trades to fill
# The routine news of a morning, by kind, and how a count of it reads
OF_TRADES = {
    "opened": "{:,} opened",
    "closed": "{:,} closed",
    "stop": "{:,} stopped out",
    "abandoned": "{:,} abandoned",
}

logging.getLogger("apprise").disabled = True  # its messages quote addresses


def alert_jobs(folder: Path, settings: Settings, log: FilteringBoundLogger) -> list[Companion]:
    """A job for each receiver, so that a dead one delays no other, and one for the monitor."""
    name, alerts = settings.account.name, settings.alerts
    couriers = [Courier(folder, name, receiver, log) for receiver in receivers(alerts)]
    with visit(folder) as store:
        store.journal.set_receivers({courier.receiver.digest for courier in couriers})
    jobs: list[Companion] = [(courier.deliver, ROUND_SECONDS) for courier in couriers]
    if alerts.heartbeat_url is not None:
        url = alerts.heartbeat_url.get_secret_value()
        jobs.append((lambda: ping_monitor(folder, url, log), HEARTBEAT_SECONDS))
    return jobs


class Receiver:
    def __init__(self, number: int, url: str) -> None:
        self.name = f"address {number} of alerts.urls"
        self.digest = hashlib.pbkdf2_hmac("sha256", url.encode(), b"pairsbot", 100_000).hex()
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise InputError(f"{self.name} is not one that Apprise knows, such as ntfys://my-topic")

    def send(self, title: str, body: str, is_warning: bool = False) -> bool:
        kind = apprise.NotifyType.WARNING if is_warning else apprise.NotifyType.INFO
        # Declared as text, the body is escaped for services that would read it as markup.
        return bool(self._apprise.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT))


def receivers(settings: AlertSettings) -> list[Receiver]:
    urls = dict.fromkeys(url.get_secret_value() for url in settings.urls)
    return [Receiver(number, url) for number, url in enumerate(urls, 1)]


class Courier:
    """Brings one receiver its alerts. They leave the outbox only once it has taken them."""

    def __init__(
        self, folder: Path, name: str, receiver: Receiver, log: FilteringBoundLogger
    ) -> None:
        self.folder, self.name, self.receiver, self.log = folder, name, receiver, log
        self._failures, self._not_before = 0, 0.0
        self._last_sent = 0  # on a full disk the outbox cannot be told
        self._rounds_held = 0

    def deliver(self) -> None:
        if time.monotonic() < self._not_before:
            return
        with visit(self.folder) as store:
            outbox = store.journal.unsent(self.receiver.digest)
            unsent = [event for number, event in outbox.items() if number > self._last_sent]
            if not outbox or self._awaits_more_trades(store, unsent):
                return
            if not unsent or self.receiver.send(*compose(self.name, unsent)):
                self._failures, self._last_sent, self._rounds_held = 0, max(outbox), 0
                with suppress(sqlite3.OperationalError):
                    store.journal.mark_sent(self.receiver.digest, self._last_sent)
                return
            with suppress(sqlite3.OperationalError):
                store.journal.mark_failing(self.receiver.digest)
        pause = min(ROUND_SECONDS * 2**self._failures, LONGEST_PAUSE_SECONDS)
        self._failures, self._not_before = self._failures + 1, time.monotonic() + pause
        alerts = counted(len(unsent), "alert")
        self.log.warning(f"{alerts} did not reach {self.receiver.name}, to be sent again")

    def _awaits_more_trades(self, store: Store, unsent: Sequence[Event]) -> bool:
        """A morning's trades go out together, once they are done. Any other news goes at once."""
        self._rounds_held += 1
        return (
            self._rounds_held <= MOST_ROUNDS_HELD
            and all(event.kind in OF_TRADES for event in unsent)
            and bool(store.book.unsettled())
        )


def compose(name: str, events: Sequence[Event]) -> tuple[str, str, bool]:
    """One message for any number of events. Of too many, warnings and the latest are shown."""
    warnings = [event for event in events if event.level == "warning"]
    others = [event for event in events if event.level != "warning"]
    counts = Counter(event.kind for event in warnings or others)
    kinds = [OF_TRADES.get(kind, kind.replace("_", " ")).format(n) for kind, n in counts.items()]
    if len(events) > LINES_A_MESSAGE:
        others = _trades_together(others)
    shown = warnings[-LINES_A_MESSAGE:]
    shown += others[max(0, len(others) - (LINES_A_MESSAGE - len(shown))) :]
    lines = [f"{event.at.astimezone(NEW_YORK):%a %H:%M} {event.message}" for event in shown]
    if earlier := len(warnings) + len(others) - len(shown):
        lines.append(f"and {counted(earlier, 'earlier one')}: see `pairsbot status`")
    title = f"{name}{' needs attention' if warnings else ''}: {', '.join(kinds)}"
    return title, "\n".join(lines), bool(warnings)


def _trades_together(events: Sequence[Event]) -> list[Event]:
    """One event for each kind of trade news, in the place of its latest."""
    for kind, heading in OF_TRADES.items():
        alike = [event for event in events if event.kind == kind]
        if len(alike) > 1:
            pairs = some([event.subject for event in alike])
            merged = alike[-1].replace(message=f"{heading.format(len(alike))}: {pairs}")
            events = [*(event for event in events if event.kind != kind), merged]
    return sorted(events, key=lambda event: event.at)


def ping_monitor(folder: Path, url: str, log: FilteringBoundLogger) -> None:
    """Silence is the signal: an unhealthy daemon does not call."""
    if read_health(folder).problem is None:
        try:
            requests.get(url, timeout=10).raise_for_status()
        except (requests.RequestException, ValueError) as error:
            log.warning(f"alerts.heartbeat_url could not be reached ({type(error).__name__})")
