"""The demo's world: a synthetic market or the user's prices, and a broker that remembers."""

import json
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from bot.brokers.simulated.context import simulated_context
from bot.core.errors import InputError
from bot.core.files import write_text
from bot.core.session import SESSIONS_A_YEAR, moment
from bot.core.settings import Settings
from bot.engine.context import Context
from bot.execution.ports import Clock
from bot.market.prices import Prices
from bot.market.readers import load_prices
from bot.market.synthetic import synthetic_market
from bot.research.scenario import Scenario, unattended
from bot.service.logs import make_logger
from bot.store.store import Store
from bot.strategy.strategy import Strategy

RECIPE = "demo.json"
BROKER_JOURNAL = "broker.jsonl"
SYNTHETIC = "SYNTHETIC: made-up stocks with planted pairs, which say nothing about real returns"
YEARS, SERVED_YEARS = 3, 21  # the first is warm-up
LINES_OF_A_KIND = 2  # in the log; a wide book makes thousands of trades


class Recipe(NamedTuple):
    """What a demo trades. Its state folder remembers this, so that it can resume."""

    prices: str | None = None  # None: the synthetic market
    membership: str | None = None
    start: str | None = None
    end: str | None = None
    seed: int = 0
    columns: str | None = None
    years: int = YEARS  # of the synthetic market

    def source(self) -> Prices:
        if self.prices:
            return load_prices(self.prices, columns=self.columns)
        return synthetic_market(self.seed, days=self.years * SESSIONS_A_YEAR).prices

    def scenario(self, settings: Settings) -> Scenario:
        index = settings.alpaca.benchmark
        scenario = Scenario.load(self.source(), self.start, self.end, self.membership, index=index)
        scenario.source["prices"] = Path(self.prices).name if self.prices else SYNTHETIC
        return scenario


def recipe_for(folder: Path, asked: Recipe) -> Recipe:
    """The folder's own recipe if it has one. Only its end may change, not its length."""
    if not (folder / RECIPE).exists():
        return asked
    stored = Recipe(**json.loads((folder / RECIPE).read_text(encoding="utf-8")))
    asked, plain = asked._replace(years=stored.years), Recipe(years=stored.years)
    if asked._replace(end=None) not in (plain, stored._replace(end=None)):
        raise InputError(f"the demo in {folder} runs on other prices; use another --state")
    return stored if asked == plain else stored._replace(end=asked.end)


def remember(folder: Path, recipe: Recipe) -> None:
    write_text(folder / RECIPE, json.dumps(recipe._asdict()))


def demo_context(scenario: Scenario, settings: Settings, store: Store, folder: Path) -> Context:
    """A context whose clock stands where the demo stopped."""
    strategy, journal = Strategy(unattended(settings)), store.journal
    now = moment(scenario.first_day(strategy.warm_up))
    if not journal.is_new():
        now = journal.last_activity() or journal.state().created
    store.db.skip_syncing()
    context = simulated_context(
        scenario.prices, strategy, store, now, make_logger(), folder / BROKER_JOURNAL
    )
    return replace(context, log=make_logger(context.clock, most_of_a_kind=LINES_OF_A_KIND))


class PacedClock:
    """A simulated clock that waits at a speed which can be watched. It never blocks."""

    def __init__(self, clock: Clock, sessions_a_minute: float) -> None:
        self._clock, self._asked = clock, time.monotonic()
        self._a_second = timedelta(days=365 / SESSIONS_A_YEAR * sessions_a_minute / 60)
        self._allowed = clock.now()

    def now(self) -> datetime:
        return self._clock.now()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)

    def skip_to(self, moment: datetime) -> None:
        """Only as far as real time has come: the daemon asks again at its next tick."""
        before, self._asked = self._asked, time.monotonic()
        self._allowed += self._a_second * (self._asked - before)
        self._clock.skip_to(min(moment, self._allowed))
