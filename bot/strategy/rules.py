"""Signal rules. A rule says where a spread should be, and how far from there to enter and leave."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from bot.core.sections import SignalSettings
from bot.stats.reversion import Thresholds, bertram, passage_mode, zeng_lee
from bot.strategy.reading import Reading

# The built-in rules answer for all pairs at once: they get `Readings`, and give arrays.
Many: TypeAlias = Any


class Rule:
    """The default rule, `band`, and the base of all others. Override what differs.

    z = (level - centre) / width. A trade opens when abs(z) passes `entry`, and closes when the
    observed spread is back within `exit` widths of the centre.
    """

    #: False if the band is fixed at the reset, true if it moves with the latest closes.
    rolling = False

    def __init__(self, settings: SignalSettings) -> None:
        self.settings = settings

    def days(self) -> int:
        """The closes needed in `reading.spreads`, if more than the model is fitted on."""
        return 0

    def band(self, reading: Reading) -> tuple[float, float]:
        """The centre and the width. NaN for either means no opinion today."""
        return reading.pair.mean, reading.pair.deviation

    def level(self, reading: Reading) -> float:
        return reading.state

    def entry(self, reading: Reading) -> float:
        return self.settings.entry

    def exit(self, reading: Reading) -> float:
        return self.entry(reading) / 2 if self.settings.exit is None else self.settings.exit

    def max_days(self, reading: Reading) -> int | None:
        """The time limit of a trade that opens on this reading."""
        return self.settings.max_days


class RollingRule(Rule):
    """The observed spread against a band that is drawn again each morning."""

    rolling = True

    def level(self, reading: Many) -> Many:
        return reading.spread


class ZScore(RollingRule):
    """Galita and Zhang: the rolling mean and deviation."""

    def days(self) -> int:
        return self.settings.window

    def band(self, reading: Many) -> Many:
        window = reading.spreads[:, -self.settings.window :]
        return window.mean(axis=1), window.std(axis=1)


class Innovation(RollingRule):
    """Elliott's first rule: the spread against its prediction from the day before."""

    def band(self, reading: Many) -> Many:
        return reading.prediction, reading.innovation_deviation


class Forecast(RollingRule):
    """Elliott's second rule: the spread against the prediction for tomorrow."""

    def band(self, reading: Many) -> Many:
        return reading.A + reading.B * reading.state, reading.innovation_deviation


class Passage(RollingRule):
    """Elliott's third rule: enter far from the model's mean, leave after the likeliest time."""

    def band(self, reading: Many) -> Many:
        speed = _speed(reading)
        return reading.A / speed, reading.C / np.sqrt(2 * speed)

    def exit(self, reading: Many) -> Many:
        return -math.inf if self.settings.entry else super().exit(reading)

    def max_days(self, reading: Many) -> Many:
        if not self.settings.entry:
            return self.settings.max_days
        days = np.round(passage_mode(self.settings.entry) / _speed(reading))
        return days.clip(1, self.settings.max_days)


class ZengLee(Rule):
    """The entry that earns most per unit of time, for trades that leave at the mean."""

    def entry(self, reading: Many) -> Many:
        return _best_entries(zeng_lee, reading)

    def exit(self, reading: Many) -> Many:
        return 0.0


class Bertram(Rule):
    """The same, for trades that run from one side of the band to the other."""

    def entry(self, reading: Many) -> Many:
        return _best_entries(bertram, reading)

    def exit(self, reading: Many) -> Many:
        return -self.entry(reading)


def _speed(reading: Many) -> Many:
    return np.where(reading.B < 1, 1 - reading.B, np.nan)


def _best_entries(optimum: Callable[..., Thresholds], reading: Many) -> Many:
    bands = zip(reading.pair.deviation.tolist(), reading.round_trip.tolist(), strict=True)
    return np.array([_best_entry(optimum, deviation, cost) for deviation, cost in bands])


@lru_cache(maxsize=4096)
def _best_entry(optimum: Callable[..., Thresholds], deviation: float, cost: float) -> float:
    """It depends on the band and the cost but not on the speed, so any speed will do."""
    if math.isnan(cost):
        return math.nan
    return float(optimum(1.0, deviation * math.sqrt(2), cost).entry)


RULES: dict[str, type[Rule]] = {
    "band": Rule,
    "zscore": ZScore,
    "innovation": Innovation,
    "forecast": Forecast,
    "passage": Passage,
    "bertram": Bertram,
    "zeng_lee": ZengLee,
}
