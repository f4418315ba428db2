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
from bot.market.holidays import next_session_day
from bot.market.lists import read_sectors
from bot.market.pair_lists import read_pairs
from bot.stats.arrays import Floats
from bot.strategy.answers import Answers
from bot.strategy.clusters import Clusters, cluster, one_cluster
from bot.strategy.forecast import ForecastReader, ForecastReading, watch
from bot.strategy.reading import BandReader, Basket, Read, Reader, leg_closes
from bot.strategy.seams import check_plugins
from bot.strategy.selection import select_pairs
from bot.strategy.selectors import Offer, listed_offer, selected_offer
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
        """Raises if a plug-in or the pairs cannot be loaded. A daemon with trades runs anyway."""
        check_plugins(self.settings)
        if path := self.settings.selection.pairs_file:
            read_pairs(path)
        if failure := Answers(self.parameters.signal).failure:
            raise failure
        return self

    def is_reset_due(self, last: Reset | None, history: History, day: date) -> bool:
        return (
            last is None
            or last.fingerprint != self.fingerprint
            or last.funnel["universe"] < 2  # the data failed us: try again
            or history.days_since(last.day) >= self.settings.selection.reset_days
            or self._has_new_list(last, day)
        )

    def _has_new_list(self, last: Reset, day: date) -> bool:
        """The file of pairs has reached another date, or was edited."""
        if (path := self.settings.selection.pairs_file) is None:
            return False
        try:
            listed = read_pairs(path)
        except InputError:
            return True  # the reset will say why
        pairs = set(listed.on(day))
        is_edited = len(pairs) != last.funnel["tested"] or not pairs.issuperset(last.ranks)
        return is_edited or pairs != set(listed.on(last.day))

    def universe(self, history: History, candidates: Collection[str]) -> Universe:
        days = self.settings.selection.formation_days
        universe = choose_universe(history, candidates, days, self.settings.universe)
        return by_volatility(universe) if self.parameters.is_joint else universe

    def select(self, history: History, universe: Universe, day: date) -> tuple[Reset, Screening]:
        settings, clusters = self.settings, self.group(universe)
        offer: Offer | None = None
        if path := settings.selection.pairs_file:
            offer = listed_offer(read_pairs(path).on(day), universe)
        elif settings.selection.selector:
            offer = selected_offer(day, history, universe, clusters, settings.selection)
        reset, screening = select_pairs(day, history.days[-1], universe, clusters, settings, offer)
        if self.parameters.is_joint and len(universe.symbols) >= 2:
            reset = reset.replace(model=fit_model(day, history, universe, reset.pairs, settings))
        return reset, screening

    def group(self, universe: Universe) -> Clusters:
        selection = self.settings.selection
        if selection.is_listed:
            return one_cluster(len(universe.symbols))
        return cluster(universe, self.settings.clustering, self.sectors, selection.seed)

    def read(self, history: History, basket: Basket, reader: Reader[Read]) -> Read:
        """This morning's reading. A replay overrides it, to read many mornings in one call."""
        return reader(history, basket, 1)[0]

    def signals(
        self, history: History, reset: Reset | None, held: Sequence[Trade], day: date | None = None
    ) -> Opinion:
        """Each trade is read under its own parameters. Most share today's, and so one batch."""
        day = day or next_session_day(history.days[-1])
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
            trades = [trade for group in current for trade in group]
            basket = self.basket(history, watched, [trade.pair for trade in trades])
            scores.append(self._score(day, history, basket, self.parameters, trades))
            exits += [scores[0].exits(group) for group in current]
            entries, current = scores[0].entries(watched), []
        for group in earlier + current:
            basket = Basket([trade.pair for trade in group], history.columns)
            scores.append(self._score(day, history, basket, group[0].parameters, group))
            exits.append(scores[-1].exits(group))
        if self.settings.sizing.sizer and watched:
            entries.numbers["volatility"] = self._volatility(history, watched)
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

    def _volatility(self, history: History, watched: Sequence[Pair]) -> Floats:
        basket, days = self.basket(history, watched, []), self.settings.spread.fit_days
        y, x = leg_closes(history, basket, days)[:, : len(watched)]
        return np.asarray(np.diff(np.log(y / x)).std(axis=1))

    def _score(
        self,
        day: date,
        history: History,
        basket: Basket,
        parameters: TradeParameters,
        held: Sequence[Trade],
    ) -> Scores:
        rule = Answers(parameters.signal)
        reader = BandReader(
            parameters.spread,
            parameters.costs.per_fill,
            max(parameters.spread.fit_days, rule.days),
            rule.rolling,
        )
        readings = rule.prepare(day, history, self.read(history, basket, reader), held)
        return Scores(history, readings, rule, parameters)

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
