"""Signal rules. A rule says where a spread should be, and how far from there to enter and leave."""

import math
import pkgutil
import runpy
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

from bot.core.errors import InputError
from bot.core.settings import SignalSettings
from bot.stats.reversion import Thresholds, bertram, passage_mode, zeng_lee
from bot.strategy.reading import Reading
from bot.strategy.rule_source import refresh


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

    def level(self, reading: Reading) -> float:
        return reading.spread


class ZScore(RollingRule):
    """Galita and Zhang: the rolling mean and deviation."""

    def days(self) -> int:
        return self.settings.window

    def band(self, reading: Reading) -> tuple[float, float]:
        window = reading.spreads[-self.settings.window :]
        centre = float(window.sum()) / len(window)
        deviations = window - centre
        return centre, math.sqrt(deviations.dot(deviations) / len(window))


class Innovation(RollingRule):
    """Elliott's first rule: the spread against its prediction from the day before."""

    def band(self, reading: Reading) -> tuple[float, float]:
        return reading.prediction, reading.innovation_deviation


class Forecast(RollingRule):
    """Elliott's second rule: the spread against the prediction for tomorrow."""

    def band(self, reading: Reading) -> tuple[float, float]:
        return reading.A + reading.B * reading.state, reading.innovation_deviation


class Passage(RollingRule):
    """Elliott's third rule: enter far from the model's mean, leave after the likeliest time."""

    def band(self, reading: Reading) -> tuple[float, float]:
        speed = 1 - reading.B
        if speed <= 0:
            return math.nan, math.nan
        return reading.A / speed, reading.C / math.sqrt(2 * speed)

    def exit(self, reading: Reading) -> float:
        return -math.inf if self.settings.entry else super().exit(reading)

    def max_days(self, reading: Reading) -> int | None:
        if not self.settings.entry:
            return self.settings.max_days
        days = max(1, round(passage_mode(self.settings.entry) / (1 - reading.B)))
        return min(days, self.settings.max_days or days)


class ZengLee(Rule):
    """The entry that earns most per unit of time, for trades that leave at the mean."""

    def entry(self, reading: Reading) -> float:
        return _best_entry(zeng_lee, reading.pair.deviation, reading.round_trip)

    def exit(self, reading: Reading) -> float:
        return 0.0


class Bertram(Rule):
    """The same, for trades that run from one side of the band to the other."""

    def entry(self, reading: Reading) -> float:
        return _best_entry(bertram, reading.pair.deviation, reading.round_trip)

    def exit(self, reading: Reading) -> float:
        return -self.entry(reading)


@lru_cache(maxsize=4096)
def _best_entry(optimum: Callable[..., Thresholds], deviation: float, cost: float) -> float:
    """It depends on the band and the cost but not on the speed, so any speed will do."""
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


class LoadedRule(NamedTuple):
    kind: type[Rule]
    digest: str  # of the user's source, as it was loaded


_KEPT: dict[str, LoadedRule] = {}  # for the life of the process, as a daemon needs
_FRESH: ContextVar[dict[str, LoadedRule]] = ContextVar("rules")
_LOADING = threading.RLock()


@contextmanager
def fresh_rules() -> Iterator[None]:
    """Within the outermost of these blocks, each user's rule is loaded once more from its files."""
    token = _FRESH.set(_FRESH.get({}))
    try:
        yield
    finally:
        _FRESH.reset(token)


def rule_class(name: str) -> type[Rule]:
    """A built-in rule, or a user's: `file.py:Class` or `package.module:Class`."""
    return loaded_rule(name).kind


def loaded_rule(name: str) -> LoadedRule:
    loaded = _FRESH.get(_KEPT)
    if name not in loaded:
        with _LOADING:
            loaded[name] = _load(name)
    return loaded[name]


def _load(name: str) -> LoadedRule:
    source, _, class_name = name.rpartition(":")
    if not source:
        return LoadedRule(RULES[name], "")
    try:
        digest, is_file = refresh(source), source.endswith(".py")
        found = runpy.run_path(source).get(class_name) if is_file else pkgutil.resolve_name(name)
    except Exception as error:  # the user's own code may raise anything
        raise InputError(f"signal.rule = {name!r} cannot be loaded: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Rule)):
        raise InputError(f"signal.rule = {name!r}: {source} has no such subclass of bot.Rule")
    guards = {method: _guarded(name, getattr(found, method), read) for method, read in ANSWERS}
    return LoadedRule(type(class_name, (found,), guards), digest)


def _two_numbers(answer: Any) -> tuple[float, float]:
    centre, width = answer
    return float(centre), float(width)


# How each answer of a user's rule is read: numpy's numbers cannot be stored as they are.
ANSWERS: list[tuple[str, Callable[[Any], Any]]] = [
    ("__init__", lambda answer: None),
    ("days", int),
    ("band", _two_numbers),
    ("level", float),
    ("entry", float),
    ("exit", float),
    ("max_days", lambda answer: None if answer is None else int(answer)),
]


def _guarded(name: str, method: Callable[..., Any], read: Callable[[Any], Any]) -> Any:
    """A user's method, whose failure is one line that points into their code."""

    def call(*arguments: Any) -> Any:
        try:
            return read(method(*arguments))
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename != __file__]
            fault = f"failed on line {own[0].lineno}" if own else "gave an unusable answer"
            raise InputError(
                f"signal.rule = {name!r}: {method.__name__}() {fault}: {error!r}"
            ) from error

    return call
