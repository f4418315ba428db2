"""Asking a rule about many pairs: a built-in one at once, and a user's pair by pair."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from bot.core.errors import InputError
from bot.core.sections import SignalSettings
from bot.core.trade import Trade
from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.strategy.reading import NUMBERS, OpenTrade, Reading, Readings, last_closes, leg_closes
from bot.strategy.rules import RULES, Kalman, Rule


class Answers:
    """Where a user's rule fails, its answer is NaN, so that the other pairs are still decided."""

    def __init__(self, settings: SignalSettings) -> None:
        self.failure: InputError | None = None  # the first
        self.failed: set[int] = set()  # the rows that it failed on
        self._is_built_in = settings.rule in RULES.built_in
        self._rule: Rule | None = None
        self._readings: dict[int, Reading] = {}
        self.days, self.rolling = 0, False
        try:
            rule = RULES.make(settings)
            self.days, self.rolling, self._rule = rule.days(), bool(rule.rolling), rule
        except InputError as error:
            self.failure = error

    def prepare(
        self, day: date, history: History, readings: Readings, held: Sequence[Trade]
    ) -> Readings:
        """Gather what else the rule is shown, from this morning's history alone."""
        if not self._is_built_in:
            self._readings = _each(day, history, readings, held)
        elif isinstance(self._rule, Kalman):
            return replace(readings, prices=leg_closes(history, readings.pair, self.days))
        return readings

    def band(self, readings: Readings) -> tuple[Floats, Floats]:
        if self._is_built_in:
            centre, width = self._at_once("band", readings)
        else:
            centre, width = self._one_by_one("band", readings, None, 2)
        return centre, width

    def ask(self, question: str, readings: Readings, rows: Integers | None = None) -> Floats:
        """An entry for each pair. Only those in `rows` need have an answer."""
        if not self._is_built_in:
            return np.asarray(self._one_by_one(question, readings, rows, 1)[0])
        answer = self._at_once(question, readings)
        if isinstance(answer, np.ndarray):
            return answer
        same = np.empty(len(readings.spread))
        same.fill(math.nan if answer is None else answer)
        return same

    def _at_once(self, question: str, readings: Readings) -> Any:
        return getattr(self._rule, question)(readings)

    def _one_by_one(
        self, question: str, readings: Readings, rows: Integers | None, values: int
    ) -> Floats:
        answers = np.full((values, len(readings.spread)), np.nan)
        known = np.flatnonzero(~np.isnan(readings.spread))
        if self._rule is None:
            self.failed.update(known.tolist())
            return answers
        method = getattr(self._rule, question)
        for row in (known if rows is None else rows).tolist():
            if row in self._readings and (row not in self.failed or question == "stop"):
                try:
                    answers[:, row] = method(self._readings[row])
                except InputError as error:
                    self.failure = self.failure or error
                    self.failed.add(row)
        return answers


def _each(
    day: date, history: History, readings: Readings, held: Sequence[Trade]
) -> dict[int, Reading]:
    """By row, for the pairs that have prices. Every array is a copy that ends at the last close."""
    rows, basket = np.flatnonzero(~np.isnan(readings.spread)), readings.pair
    if not len(rows):
        return {}
    columns = {name: getattr(readings, name)[rows] for name in NUMBERS}
    columns["stale_days"] = columns["stale_days"].astype(int)
    columns["jumped"] = columns["jumped"].astype(bool)
    numbers = zip(*(column.tolist() for column in columns.values()), strict=True)
    days = readings.spreads.shape[1]
    series = np.array(
        [
            readings.spreads[rows],
            *leg_closes(history, basket, days)[:, rows],
            *history.volume[-days:].T[basket.columns[rows].T],
        ]
    )
    series.flags.writeable = False  # one reading serves all of the rule's methods
    trades = {basket.rows[trade.pair]: trade for trade in held}
    return {
        row: Reading._make(
            (basket.pairs[row], spreads, *values, day, *legs, _shown(trades.get(row), history))
        )
        for row, values, spreads, *legs in zip(rows.tolist(), numbers, *series, strict=True)
    }


def _shown(trade: Trade | None, history: History) -> OpenTrade | None:
    if trade is None:
        return None
    age = history.days_since(trade.entered)
    columns = np.array([history.columns[symbol] for symbol in trade.pair.key])
    y, x = last_closes(history, columns, min(age + 1, len(history.days))).closes[0]
    ratio = trade.pair.hedge_ratio if trade.parameters.sizing.by_hedge_ratio else 1.0
    gains = trade.side * (y / y[0] - 1 - ratio * (x / x[0] - 1)) * 2 / (1 + ratio)
    return OpenTrade(trade.side, trade.entered, age, trade.entry_z, gains)
