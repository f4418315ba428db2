"""How the settings hold a plug-in: its name, and its own parameters."""

import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, WrapValidator
from pydantic_core import to_jsonable_python

# The sections that have `params`, and the setting in each that names the plug-in.
PLUGIN_KEYS = {"selection": "selector", "signal": "rule", "sizing": "sizer"}


class GivenClass(str):
    """The name of a class that Python handed over. It takes the class along to a sweep's workers.

    It reads `source:Class#1`. The number tells a notebook's versions of one class apart, and a
    process that was never given the class looks for it in `source`.
    """

    kind: type

    def __reduce__(self) -> tuple[Any, ...]:
        return _remember, (str(self), self.kind)


GIVEN: dict[str, GivenClass] = {}


def _remember(name: str, kind: type) -> GivenClass:
    GIVEN[name] = given = GivenClass(name)
    given.kind = kind
    return given


def name_of(kind: type) -> GivenClass:
    for given in GIVEN.values():
        if given.kind is kind:
            return given
    module = sys.modules.get(kind.__module__)
    is_lone_file = kind.__module__ != "__main__" and getattr(module, "__package__", None) == ""
    source = getattr(module, "__file__", None) if is_lone_file else None
    stem = f"{source or kind.__module__}:{kind.__name__}#"
    return _remember(f"{stem}{1 + sum(name.startswith(stem) for name in GIVEN)}", kind)


def plugin_name(*built_in: str) -> WrapValidator:
    """Takes one of these names, `file.py:Class`, `package.module:Class` or a class."""

    def read(value: Any, _: Any) -> str:
        if isinstance(value, type):
            return name_of(value)
        if not isinstance(value, str):
            raise ValueError("give a name, or in Python the class itself and not an instance")
        name = value.strip() if ":" in value else value.strip().lower()
        if ":" not in name and name not in built_in:
            names = f"{', '.join(built_in)}, or " if built_in else ""
            raise ValueError(f"use {names}file.py:Class for your own")
        return GIVEN.get(name, name)

    return WrapValidator(read)


class _Frozen(dict[str, Any]):
    """Settings are hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


def _plain(value: Any) -> Any:
    """As both JSON and TOML hold it, so that a trade's stored settings equal today's."""
    if hasattr(value, "tolist"):  # numpy's and pandas' own
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return "off" if value is None else to_jsonable_python(value)


def _typed(value: Any) -> Any:
    """`--set` gives text, where a config file gives a number or a truth value."""
    if isinstance(value, str):
        with suppress(ValueError):
            if isinstance(number := json.loads(value), int | float):
                return number
    return value


def _params(values: dict[str, Any]) -> _Frozen:
    return _Frozen(sorted({k.lower(): _plain(_typed(v)) for k, v in values.items()}.items()))


Params = Annotated[dict[str, Any], AfterValidator(_params)]
NO_PARAMS = _Frozen()
