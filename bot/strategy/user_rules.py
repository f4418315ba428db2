"""Loading a user's rule, so that whatever goes wrong in it is one line that points into it."""

import pkgutil
import runpy
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from bot.core.errors import InputError
from bot.strategy.rule_source import refresh
from bot.strategy.rules import RULES, Rule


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
    except (Exception, SystemExit) as error:  # the user's own code may raise anything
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
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename != __file__]
            fault = f"failed on line {own[0].lineno}" if own else "gave an unusable answer"
            raise InputError(
                f"signal.rule = {name!r}: {method.__name__}() {fault}: {error!r}"
            ) from error

    return call
