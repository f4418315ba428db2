"""Work that trials have in common, done once in each process."""

import hashlib
from collections.abc import Callable, Collection, Hashable
from datetime import date
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from bot.core.pair import Reset, Screening
from bot.core.sections import TradeParameters
from bot.core.settings import Settings
from bot.market.history import History
from bot.strategy.answers import Answers
from bot.strategy.clusters import Clusters
from bot.strategy.reading import NUMBERS, Basket, Readings
from bot.strategy.strategy import Strategy
from bot.strategy.universe import Universe

SHELF_BYTES = 250_000_000
ENTRY_BYTES = 300  # about what Python spends on one small record

# A screening explains a reset to a reader, and a trial has none.
NO_SCREENING = Screening({}, [], [], [], b"", [])

Kept = TypeVar("Kept")


class Shelf:
    """Keeps results until it is full.

    Every trial walks through history in the same order, so dropping the oldest entry to make
    room would drop each one just before it is needed again.
    """

    def __init__(self) -> None:
        self.items: dict[Hashable, Any] = {}
        self.room = SHELF_BYTES

    def keep(self, key: Hashable, value: object, size: int) -> None:
        if size <= self.room:
            self.room -= size
            self.items[key] = value

    def get(self, key: Hashable, make: Callable[[], Kept], size: Callable[[Kept], int]) -> Kept:
        if key in self.items:
            return cast(Kept, self.items[key])
        value = make()
        self.keep(key, value, size(value))
        return value


@lru_cache(maxsize=3)
def _shelf(*topic: str) -> Shelf:
    """Room for one trial's three shelves. Trials come sorted, so an old topic is over."""
    return Shelf()


def topics(settings: Settings) -> tuple[str, str, str]:
    """What clusters, resets and fits depend on. Sorting by it puts alike trials side by side."""
    selection = settings.selection
    grouping = settings.model_dump_json(include={"universe", "clustering"})
    return (
        f"{grouping} {selection.formation_days} {selection.seed} {selection.pairs}",
        f"{grouping} {selection.model_dump_json()} {settings.spread.model_dump_json()}",
        f"{grouping} {selection.formation_days} {settings.spread.model_dump_json()}",
    )


class SharingStrategy(Strategy):
    """Gives the answers of `Strategy`. `sweep_id` stands for the prices and all other files."""

    def __init__(self, settings: Settings, sweep_id: str) -> None:
        super().__init__(settings)
        self._clusters, self._resets, self._fits = (
            _shelf(sweep_id, topic) for topic in topics(settings)
        )

    def universe(self, history: History, candidates: Collection[str]) -> Universe:
        universe = super().universe
        return self._clusters.get(
            history.days[-1],
            lambda: universe(history, candidates),
            lambda found: found.closes.nbytes,
        )

    def select(self, history: History, universe: Universe, day: date) -> tuple[Reset, Screening]:
        select = super().select
        reset = self._resets.get(
            day,
            lambda: select(history, universe, day)[0],
            lambda reset: ENTRY_BYTES * (len(reset.pairs) + 5),
        )
        return reset, NO_SCREENING

    def group(self, universe: Universe) -> Clusters:
        group, content = super().group, " ".join(universe.symbols).encode()
        return self._clusters.get(
            hashlib.sha256(content + universe.closes.tobytes()).digest(),
            lambda: group(universe),
            lambda clusters: ENTRY_BYTES + clusters.labels.nbytes + clusters.points.nbytes,
        )

    def read(
        self, history: History, basket: Basket, parameters: TradeParameters, rule: Answers
    ) -> Readings:
        """Kept pair by pair, since trials watch the same pairs but hold different ones."""
        if not basket.pairs:
            return super().read(history, basket, parameters, rule)
        morning = (history.days[-1], rule.days, rule.rolling, parameters.costs.fill_bps)
        rows = {pair: self._fits.items.get((morning, pair)) for pair in basket.pairs}
        if missing := [pair for pair, row in rows.items() if row is None]:
            new = super().read(history, Basket(missing, history.columns), parameters, rule)
            table = np.column_stack([*(getattr(new, name) for name in NUMBERS), new.spreads])
            for pair, row in zip(missing, table, strict=True):
                rows[pair] = row
                self._fits.keep((morning, pair), row, ENTRY_BYTES + row.nbytes)
        table = np.array([rows[pair] for pair in basket.pairs])
        spreads = table[:, len(NUMBERS) :].copy()
        spreads.flags.writeable = False
        numbers = dict(zip(NUMBERS, table[:, : len(NUMBERS)].T.copy(), strict=True))
        return Readings(basket, spreads, **numbers)
