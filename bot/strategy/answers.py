"""Asking a rule about many pairs: a built-in one at once, and a user's pair by pair."""

import math
from typing import Any

import numpy as np

from bot.core.errors import InputError
from bot.core.sections import SignalSettings
from bot.stats.arrays import Floats, Integers
from bot.strategy.reading import Reading, Readings
from bot.strategy.rules import RULES, Rule
from bot.strategy.user_rules import rule_class


class Answers:
    """Where a user's rule fails, its answer is NaN, so that the other pairs are still decided."""

    def __init__(self, settings: SignalSettings) -> None:
        self.failure: InputError | None = None  # the first
        self.failed: set[int] = set()  # the rows that it failed on
        self._is_built_in = settings.rule in RULES
        self._rule: Rule | None = None
        self._readings: dict[int, Reading] = {}
        self.days, self.rolling = 0, False
        try:
            rule = rule_class(settings.rule)(settings)
            self.days, self.rolling, self._rule = rule.days(), bool(rule.rolling), rule
        except InputError as error:
            self.failure = error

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
        if not self._readings:
            self._readings = dict(zip(known.tolist(), readings.each(known), strict=True))
        method = getattr(self._rule, question)
        for row in (known if rows is None else rows).tolist():
            if row in self._readings and row not in self.failed:
                try:
                    answers[:, row] = method(self._readings[row])
                except InputError as error:
                    self.failure = self.failure or error
                    self.failed.add(row)
        return answers
