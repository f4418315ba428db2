"""Work that trials have in common, done once in each process."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, TypeVar, cast

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.pair import Pair, Reset, Screening
from bot.core.settings import Settings
from bot.market.history import History
from bot.research.read_ahead import ReadingAhead
from bot.strategy.clusters import Clusters
from bot.strategy.forecast import ForecastReader
from bot.strategy.reading import Basket, Read, Reader
from bot.strategy.universe import Universe

SHELF_BYTES = 250_000_000
READING_BYTES, FORECAST_BYTES = 500, 80  # of one pair on one morning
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
    resets = settings.fingerprint
    return (
        f"{grouping} {selection.formation_days} {selection.seed} {selection.is_listed}",
        resets,
        f"fits of {resets}",
    )


class SharingStrategy(ReadingAhead):
    """Gives the answers of `Strategy`. `sweep_id` stands for the prices and all other files."""

    def __init__(self, settings: Settings, prices: SimulatedPrices, sweep_id: str) -> None:
        super().__init__(settings, prices)
        self._clusters, self._resets, self._fits = (
            _shelf(sweep_id, topic) for topic in topics(settings)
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

    def basket(self, history: History, watched: Sequence[Pair], held: list[Pair]) -> Basket:
        """Trials watch the same pairs but hold different ones. One basket grows to serve all."""
        if not watched or history.columns is not self.whole.columns:
            return super().basket(history, watched, held)
        key = ("basket", watched[0].anchor)
        basket: Basket | None = self._resets.items.get(key)
        if basket is None or not all(pair in basket.rows for pair in held):
            known = basket.pairs if basket else watched
            basket = Basket(list(dict.fromkeys([*known, *held])), history.columns)
            self._resets.items[key] = basket
        return basket

    def read(self, history: History, basket: Basket, reader: Reader[Read]) -> Read:
        key = (history.days[-1], reader)
        kept: tuple[Basket, Read] | None = self._fits.items.get(key)
        if kept is None or kept[0] is not basket:
            fresh = (basket, super().read(history, basket, reader))
            each = FORECAST_BYTES if isinstance(reader, ForecastReader) else READING_BYTES
            self._fits.keep(key, fresh, 0 if kept else each * (len(basket.pairs) + 10))
            return fresh[1]
        return kept[1]
