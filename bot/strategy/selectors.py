"""Selectors: the formation window in, pairs out, best first."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bot.core.errors import InputError
from bot.core.plugins import Seam
from bot.core.sections import SelectionSettings
from bot.core.symbols import some
from bot.market.history import History
from bot.stats.arrays import Floats
from bot.stats.johansen import critical_value, johansen_tests
from bot.strategy.clusters import Clusters, Indices
from bot.strategy.universe import Universe

NUMBERS = ["hedge_ratio", "deviation"]  # the columns that a selector may add to y and x


class Formation:
    """What a selector knows: the universe over the formation window, up to the last close.

    It holds copies, so nothing in it leads to a later day.
    """

    def __init__(self, day: date, history: History, universe: Universe, clusters: Clusters) -> None:
        order = np.argsort(universe.symbols)
        symbols, length = pd.Index(universe.symbols)[order], len(universe.closes)
        days = pd.DatetimeIndex(list(history.days[-length:]), name="date")
        volumes = history.volume[-length:, [history.columns[symbol] for symbol in symbols]]
        #: The session being decided.
        self.day = day
        #: Days x symbols, in alphabetical order. A gap has the close before it.
        self.close = pd.DataFrame(universe.closes[:, order], days, symbols, copy=False)
        self.volume = pd.DataFrame(volumes, days, symbols, copy=False)
        #: Each symbol's cluster; -1 is none.
        self.clusters = pd.Series(clusters.labels[order], symbols)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every two symbols that share a cluster, as the columns y and x."""
        legs = Clusters(self.clusters.to_numpy(), np.empty((0, 2))).pairs()
        y, x = (pd.Categorical.from_codes(leg, self.clusters.index) for leg in legs)
        return pd.DataFrame({"y": y, "x": x})


class Selector:
    """Takes the place of the test and the ranking. The filters and the caps still follow."""

    def __init__(self, settings: SelectionSettings) -> None:
        self.settings = settings

    def select(self, formation: Formation) -> pd.DataFrame | Iterable[str | tuple[str, str]]:
        """Pairs, best first: as ("KO", "PEP") or "KO/PEP", or a frame with the columns y and x."""
        raise InputError("a selector must define it")


class Distance(Selector):
    """Gatev, Goetzmann and Rouwenhorst (2006): the least squared gap between cumulative returns."""

    def select(self, formation: Formation) -> pd.DataFrame:
        closes, (y, x) = formation.close.to_numpy(), _legs(formation)
        growth = closes / closes[0] - 1
        means, products = growth.mean(axis=0), growth.T @ growth / len(growth)
        distance = products[y, y] + products[x, x] - 2 * products[y, x]
        variance = np.maximum(distance - (means[y] - means[x]) ** 2, 0)
        pairs = formation.pairs.assign(deviation=np.sqrt(variance))
        return pairs.iloc[np.argsort(distance, kind="stable")]


class Johansen(Selector):
    """The pairs that pass the trace test at `max_pvalue`, the highest statistic first."""

    def select(self, formation: Formation) -> pd.DataFrame:
        closes = formation.close.to_numpy().T
        logs = johansen_tests(np.log(closes), *_legs(formation))
        tests = logs if self.settings.log_prices else johansen_tests(closes, *_legs(formation))
        trace = tests.trace
        passes = (trace > critical_value(self.settings.max_pvalue)) & (logs.hedge_ratio > 0)
        pairs = formation.pairs.assign(hedge_ratio=logs.hedge_ratio)[passes]
        return pairs.iloc[np.argsort(-trace[passes], kind="stable")]


def _legs(formation: Formation) -> tuple[Indices, Indices]:
    y, x = (formation.pairs[leg].cat.codes.to_numpy().astype(np.intp) for leg in "yx")
    return y, x


class Offer(NamedTuple):
    """Pairs as places in the universe, best first and once each."""

    first: Indices
    second: Indices
    hedge_ratio: Floats | None = None
    deviation: Floats | None = None
    listed: int | None = None  # of a file's pairs, with those outside the universe


def listed_offer(pairs: list[tuple[str, str]], universe: Universe) -> Offer:
    place = {symbol: n for n, symbol in enumerate(universe.symbols)}
    found = [(place[y], place[x]) for y, x in pairs if y in place and x in place]
    first, second = np.array(found, np.intp).reshape(-1, 2).T
    return Offer(first, second, listed=len(pairs))


def selected_offer(
    day: date, history: History, universe: Universe, clusters: Clusters, settings: SelectionSettings
) -> Offer:
    selector = SELECTORS.make(settings)
    if len(universe.symbols) < 2:
        return Offer(*np.empty((2, 0), np.intp))
    pairs = _as_frame(selector.select(Formation(day, history, universe, clusters)))

    def refuse(is_wrong: Any, fault: str) -> None:
        if (wrong := pairs[is_wrong].head(1000)).size:
            names = some([f"{y}/{x}" for y, x in zip(wrong.y, wrong.x, strict=True)], 3)
            raise SELECTORS.error(settings, f"select() gave {names!r:.200} on {day}, {fault}")

    first, second = (pd.Index(universe.symbols).get_indexer(pd.Index(pairs[leg])) for leg in "yx")
    refuse((first < 0) | (second < 0), "with a symbol that formation.close lacks")
    refuse(first == second, "but a pair is two different symbols")
    keys = np.minimum(first, second) * len(universe.symbols) + np.maximum(first, second)
    once, numbers = ~pd.Index(keys).duplicated(), {}
    for name in pairs.columns.intersection(NUMBERS):
        values = pd.to_numeric(pairs[name], errors="coerce").to_numpy(float, na_value=np.nan)
        refuse(~np.isfinite(values), f"with a {name} that is not a number")
        numbers[name] = values[once]
    return Offer(first[once], second[once], **numbers)


def _as_frame(answer: Any) -> pd.DataFrame:
    if isinstance(answer, pd.DataFrame):
        if list(answer.columns).count("y") != 1 or list(answer.columns).count("x") != 1:
            raise InputError("a frame of pairs needs the columns y and x")
        return answer
    if isinstance(answer, str | Mapping | set | frozenset) or not isinstance(answer, Iterable):
        raise InputError(f"return pairs in a list, best first, not {type(answer).__name__}")
    pairs = [pair.split("/") if isinstance(pair, str) else pair for pair in answer]
    for pair in pairs:
        is_two = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if not (is_two and all(isinstance(symbol, str) for symbol in pair)):
            raise InputError(f"a pair is two symbols, such as ('KO', 'PEP'), not {pair!r}")
    return pd.DataFrame(pairs, columns=["y", "x"], dtype=object)


SELECTORS = Seam(
    "selection", Selector, {"distance": Distance, "johansen": Johansen}, {"select": _as_frame}
)
