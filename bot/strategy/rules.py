"""Signal rules. A rule says where a spread should be, and how far from there to enter and leave."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from bot.core.errors import InputError
from bot.core.plugins import Seam
from bot.core.sections import SignalSettings
from bot.stats.hedge_filter import HedgePath, filter_hedge_ratios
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

    def allows(self, reading: Reading) -> bool:
        """Whether a pair that is beyond `entry` may open."""
        return True

    def stop(self, reading: Reading) -> bool:
        """Whether `reading.trade` must close now. The pair then rests until the next reset."""
        return False

    def hedge_ratio(self, reading: Reading) -> float:
        """The dollars of x for each dollar of y, under `sizing.by_hedge_ratio`."""
        return 1.0


class Distance(Rule):
    """Gatev, Goetzmann and Rouwenhorst: how far the prices have parted since the reset."""

    def band(self, reading: Many) -> Many:
        return reading.anchor_spread, reading.pair.deviation

    def level(self, reading: Many) -> Many:
        return reading.spread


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


class Kalman(RollingRule):
    """log y against its prediction from log x, by a line whose slope and level drift.

    Only the proportions of the three deviations matter: the window's errors set their scale.
    """

    ratio_drift: NonNegativeFloat = 0.01
    level_drift: NonNegativeFloat = 0.001
    noise: PositiveFloat = 0.02

    def days(self) -> int:
        return self.settings.window

    def band(self, reading: Many) -> Many:
        _, error, variance = self._path(reading)
        scale = (error**2 / variance)[:, 1:].mean(axis=1)  # the first error is 0 by construction
        centre = reading.spread - error[:, -1] * reading.per_return
        return centre, np.sqrt(variance[:, -1] * scale) * reading.per_return

    def hedge_ratio(self, reading: Many) -> Many:
        return self._path(reading).ratio[:, -1]

    def _path(self, reading: Many) -> HedgePath:
        y, x = np.log(reading.prices[..., -self.settings.window :])
        return filter_hedge_ratios(y, x, self.ratio_drift, self.level_drift, self.noise)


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


def _two_numbers(answer: Any) -> tuple[float, float]:
    centre, width = answer
    return float(centre), float(width)


def _truth(answer: Any) -> bool:
    if not isinstance(answer, bool | np.bool_):
        raise InputError(f"return True or False, not {answer!r}")
    return bool(answer)


def _ratio(answer: Any) -> float:
    if not math.isfinite(ratio := float(answer)):
        raise InputError(f"{ratio} is no hedge ratio")
    return ratio


# numpy's numbers cannot be stored as they are.
_ANSWERS: dict[str, Callable[[Any], Any]] = {
    "days": int,
    "band": _two_numbers,
    "level": float,
    "entry": float,
    "exit": float,
    "max_days": lambda answer: None if answer is None else int(answer),
    "allows": _truth,
    "stop": _truth,
    "hedge_ratio": _ratio,
}
_BUILT_IN: dict[str, type[Rule]] = {
    "band": Rule,
    "zscore": ZScore,
    "innovation": Innovation,
    "forecast": Forecast,
    "passage": Passage,
    "kalman": Kalman,
    "bertram": Bertram,
    "zeng_lee": ZengLee,
    "distance": Distance,
}
RULES = Seam("signal", Rule, _BUILT_IN, _ANSWERS)
