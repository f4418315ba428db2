"""The strategy as the engine sees it: a reset now and then, and signals each morning."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from bot.core.decision import Choice, Decisions
from bot.core.errors import InputError
from bot.core.forecast import Forecast
from bot.core.pair import Pair, Reset, Screening
from bot.core.reasons import Reason
from bot.core.sections import TradeParameters
from bot.core.settings import Settings
from bot.core.trade import Trade
from bot.market.history import History
from bot.market.lists import read_sectors
from bot.strategy.answers import Answers
from bot.strategy.clusters import Clusters, cluster, one_cluster
from bot.strategy.forecast import ForecastReader, ForecastReading, watch
from bot.strategy.reading import BandReader, Basket, Read, Reader
from bot.strategy.selection import select_pairs
from bot.strategy.signals import Scores, joint_exits
from bot.strategy.stock_model import by_volatility, fit_model
from bot.strategy.universe import Universe, choose_universe


class Opinion(NamedTuple):
    held: Decisions
    watched: Decisions
    failure: InputError | None  # of a user's rule
    forecast: Forecast | None


class Strategy:
    """Each answer depends on the settings and on its arguments alone."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.parameters = settings.parameters
        self.fingerprint = settings.fingerprint
        path = settings.clustering.sectors
        self.sectors = read_sectors(path) if path else {}
        self.warm_up = days_needed(self.parameters)
        self._basket: tuple[Sequence[Pair], Basket] | None = None

    def check(self) -> "Strategy":
        """Raises if the rule cannot be loaded. A daemon with trades to look after runs anyway."""
        if failure := Answers(self.parameters.signal).failure:
            raise failure
        return self

    def is_reset_due(self, last: Reset | None, history: History) -> bool:
        return (
            last is None
            or last.fingerprint != self.fingerprint
            or last.funnel["universe"] < 2  # the data failed us: try again
            or history.days_since(last.day) >= self.settings.selection.reset_days
        )

    def universe(self, history: History, candidates: Collection[str]) -> Universe:
        days = self.settings.selection.formation_days
        universe = choose_universe(history, candidates, days, self.settings.universe)
        return by_volatility(universe) if self.parameters.is_joint else universe

    def select(self, history: History, universe: Universe, day: date) -> tuple[Reset, Screening]:
        settings, clusters = self.settings, self.group(universe)
        reset, screening = select_pairs(day, history.days[-1], universe, clusters, settings)
        if self.parameters.is_joint and len(universe.symbols) >= 2:
            reset = reset.replace(model=fit_model(day, history, universe, reset.pairs, settings))
        return reset, screening

    def group(self, universe: Universe) -> Clusters:
        selection = self.settings.selection
        if selection.pairs:
            return one_cluster(len(universe.symbols))
        return cluster(universe, self.settings.clustering, self.sectors, selection.seed)

    def read(self, history: History, basket: Basket, reader: Reader[Read]) -> Read:
        """This morning's reading. A replay overrides it, to read many mornings in one call."""
        return reader(history, basket, 1)[0]

    def signals(self, history: History, reset: Reset | None, held: Sequence[Trade]) -> Opinion:
        """Each trade is read under its own parameters. Most share today's, and so one batch."""
        joint: list[Trade] = []
        groups: dict[int, list[Trade]] = {}
        for trade in held:
            if trade.parameters.is_joint:
                joint.append(trade)
            else:
                groups.setdefault(id(trade.parameters), []).append(trade)
        current = [g for g in groups.values() if g[0].parameters == self.parameters]
        earlier = [g for g in groups.values() if not any(g is same for same in current)]
        watched, reading = reset.pairs if reset else (), self._forecast(history, reset, joint)

        scores, exits = [], [joint_exits(joint, history)] if joint else []
        if reading and reset and reset.is_joint:
            entries = watch(watched, reading)
        elif self.parameters.is_joint:  # the reset that these settings call for has failed
            entries = Decisions.blank(watched, Choice.WAIT, Reason.SETTINGS_CHANGED)
        else:
            basket = self.basket(history, watched, [t.pair for group in current for t in group])
            scores.append(self._score(history, basket, self.parameters))
            exits += [scores[0].exits(group) for group in current]
            entries, current = scores[0].entries(watched), []
        for group in earlier + current:
            basket = Basket([trade.pair for trade in group], history.columns)
            scores.append(self._score(history, basket, group[0].parameters))
            exits.append(scores[-1].exits(group))
        failure = next((one.rule.failure for one in scores if one.rule.failure), None)
        held_signals = exits[0] if len(exits) == 1 else _joined(exits)
        return Opinion(held_signals, entries, failure, reading.forecast if reading else None)

    def _forecast(
        self, history: History, reset: Reset | None, joint: Sequence[Trade]
    ) -> ForecastReading | None:
        if reset is None or reset.model is None or not (self.parameters.is_joint or joint):
            return None
        if self.parameters.is_joint and reset.is_joint:
            reader = ForecastReader.of(reset.model, self.parameters)
            return self.read(history, self.basket(history, reset.pairs, []), reader)
        reader = ForecastReader.of(reset.model, joint[0].parameters if joint else self.parameters)
        return reader(history, Basket([], history.columns), 1)[0]

    def _score(self, history: History, basket: Basket, parameters: TradeParameters) -> Scores:
        rule = Answers(parameters.signal)
        reader = BandReader(
            parameters.spread,
            parameters.costs.per_fill,
            max(parameters.spread.fit_days, rule.days),
            rule.rolling,
        )
        return Scores(history, self.read(history, basket, reader), rule, parameters)

    def basket(self, history: History, watched: Sequence[Pair], held: list[Pair]) -> Basket:
        """The watched pairs, then the held ones from earlier resets. It lasts while it serves."""
        if self._basket and self._basket[0] is watched:
            basket = self._basket[1]
            if basket.history_columns is history.columns and all(p in basket.rows for p in held):
                return basket
        known = set(watched)
        basket = Basket([*watched, *(p for p in held if p not in known)], history.columns)
        self._basket = (watched, basket)
        return basket


def days_needed(parameters: TradeParameters) -> int:
    """The sessions of history that a reset and a reading need."""
    days = (
        parameters.spread.fit_days + 1 if parameters.is_joint else Answers(parameters.signal).days
    )
    return max(parameters.selection.formation_days, days)


def _joined(parts: Sequence[Decisions]) -> Decisions:
    pairs = [pair for part in parts for pair in part.pairs]
    whole, start = Decisions.blank(pairs, Choice.HOLD, Reason.NOT_CONVERGED), 0
    for part in parts:
        rows = np.arange(start, start := start + len(part.pairs))
        whole.codes[rows], whole.sides[rows] = part.codes, part.sides
        whole.trade_ids[rows] = part.trade_ids
        whole.note(rows, **part.numbers)
    return whole
