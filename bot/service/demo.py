"""The demo's world: a synthetic market or the user's prices, and a broker that remembers."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bot.brokers.simulated.context import simulated_context
from bot.core.errors import InputError
from bot.core.files import write_text
from bot.core.session import moment
from bot.core.settings import Settings
from bot.engine.context import Context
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


class Recipe(NamedTuple):
    """What a demo trades. Its state folder remembers this, so that it can resume."""

    prices: str | None = None  # None: the synthetic market
    membership: str | None = None
    start: str | None = None
    end: str | None = None
    seed: int = 0
    columns: str | None = None

    def source(self) -> Prices:
        if self.prices:
            return load_prices(self.prices, columns=self.columns)
        return synthetic_market(self.seed).prices

    def scenario(self, settings: Settings) -> Scenario:
        index = settings.alpaca.benchmark
        scenario = Scenario.load(self.source(), self.start, self.end, self.membership, index=index)
        scenario.source["prices"] = Path(self.prices).name if self.prices else SYNTHETIC
        return scenario


def recipe_for(folder: Path, asked: Recipe) -> Recipe:
    """The folder's own recipe if it has one. Only its end may change."""
    if not (folder / RECIPE).exists():
        return asked
    stored = Recipe(**json.loads((folder / RECIPE).read_text(encoding="utf-8")))
    if asked._replace(end=None) not in (Recipe(), stored._replace(end=None)):
        raise InputError(f"the demo in {folder} runs on other prices; use another --state")
    return stored if asked == Recipe() else stored._replace(end=asked.end)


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
    return replace(context, log=make_logger(context.clock))
