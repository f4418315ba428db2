"""The daemon on a state folder, through the SDK and the fake, with the test turning the clock."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import time, timedelta
from types import SimpleNamespace

from bot.brokers.alpaca.context import source
from bot.core.config import as_settings
from bot.core.session import moment
from bot.service.daemon import RETRY, Daemon
from bot.service.health import write_heartbeat
from bot.store.store import own
from tests.support.command import pairsbot
from tests.support.contexts import SCRIPTED
from tests.support.fake_alpaca.server import KEYS
from tests.support.raw_market import raw_alpaca


class Service:
    def __init__(self, fake, store, folder, settings):
        self.fake, self.store, self.folder, self.settings = fake, store, folder, settings
        self.broker, self.clock, self.book = fake.broker, fake.clock, store.book
        self.days = fake.data.prices.days[settings["selection.formation_days"] :]
        self.restart()

    def restart(self, changes=None):
        """A new process: it keeps only what is in the folder."""
        self.settings = self.settings | (changes or {})
        self.store.db.cache.clear()
        context = self.fake.context(as_settings(self.settings), self.store, self.folder)
        # As the real clock, it leaves the waiting to the scheduler.
        real = SimpleNamespace(now=self.clock.now, sleep=self.clock.sleep, skip_to=lambda _: None)
        self.context = replace(context, clock=real)
        self.daemon = Daemon(self.context, self.folder, "paper", source(context.settings))
        return self

    def at(self, number, hour=time(0)):
        return moment(self.days[number], hour)

    def run_to(self, number, hour=time(23)):
        """Run up to that New York time on a trading day; 0 is the first."""
        end, daemon = self.at(number, hour), self.daemon
        while True:
            daemon.tick()
            if daemon._fatal:
                raise daemon._fatal
            if (now := self.clock.now()) >= end:
                return self
            is_idle = daemon.upcoming and daemon.upcoming.at > now and not daemon._trouble
            self.clock.skip_to(min(daemon.upcoming.at if is_idle else now + RETRY, end))

    def down(self, call, fault, first, last):
        """One call fails through these trading days."""
        self.fake.down(call, fault, self.at(first), self.at(last) + timedelta(days=1))

    def ask(self, action, argument=None):
        request = self.store.journal.add_request(action, argument)
        self.daemon.tick()
        return self.store.journal.request(request)

    def command(self, *arguments):
        write_heartbeat(self.folder, self.daemon.health())
        return pairsbot(*arguments, "--state", self.folder)

    @property
    def is_healthy(self):
        return self.command("health").status == 0

    @property
    def status(self):
        return self.command("status", "--json").json

    @property
    def attention(self):
        return "\n".join(self.status["attention"])

    @property
    def environment(self):
        """What points a command at the fake."""
        return {"PAIRSBOT_ALPACA__URL": self.fake.url, "PAIRSBOT_DASHBOARD__ENABLED": "0", **KEYS}

    @property
    def trade(self):
        (trade,) = self.book.trades()
        return trade

    def warnings(self):
        """The alerts that ask for attention, as (trading day, kind)."""
        events = [event for event in self.store.journal.events() if event.level == "warning"]
        return [(sum(day < event.day for day in self.days), event.kind) for event in events]

    def exits(self):
        """Each pair's first trade: the trading day on which it ended, and why."""
        return {
            trade.pair.name: (trade.exited and self.days.index(trade.exited), trade.exit_reason)
            for trade in reversed(self.book.trades())
        }


@contextmanager
def service(folder, prices, settings=None, actions=(), **options):
    """At midnight before its first trading day. `options` are `raw_alpaca`'s."""
    settings = {**SCRIPTED, "selection.pairs": ["AAA/BBB"], **(settings or {})}
    now = moment(prices.close.index[settings["selection.formation_days"]].date())
    with (
        raw_alpaca(prices, actions, now, as_settings(settings), **options) as fake,
        ExitStack() as owning,
    ):
        store = owning.enter_context(own(folder / "state"))
        store.db.connection.execute("PRAGMA synchronous = OFF")
        started = Service(fake, store, folder / "state", settings)
        started.release = owning.close  # so that another process can have the folder
        yield started
