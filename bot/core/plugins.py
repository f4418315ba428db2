"""Loading a selector, a rule or a sizer, so that whatever goes wrong in it is one line."""

import inspect
import pkgutil
import runpy
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bot.core.errors import InputError
from bot.core.plugin_settings import GIVEN, PLUGIN_KEYS
from bot.core.plugin_source import refresh
from bot.core.plugin_timeout import Overdue, in_time

Base = TypeVar("Base")

_OURS = Path(__file__).parents[1]
_LENIENT = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)


class PluginError(InputError):
    """It names the plug-in already."""


@dataclass
class _Loaded:
    kind: type
    digest: str  # of the user's source, as it was loaded
    ready: dict[str, type] = field(default_factory=dict)  # by the parameters that are set on it


_KEPT: dict[tuple[str, str], _Loaded] = {}  # for the life of the process, as a daemon needs
_FRESH: ContextVar[dict[tuple[str, str], _Loaded]] = ContextVar("plugins")
_LOADING = threading.RLock()


@contextmanager
def fresh_plugins() -> Iterator[None]:
    """Within the outermost of these blocks, each plug-in is loaded once more from its files."""
    token = _FRESH.set(_FRESH.get({}))
    try:
        yield
    finally:
        _FRESH.reset(token)


@dataclass(frozen=True)
class Seam(Generic[Base]):
    """A stage that can be replaced. Each method takes the section of the settings that names it."""

    section: str
    base: type[Base]
    built_in: Mapping[str, type[Base]]
    # Each method that is called, and how a user's answer is read into plain values.
    answers: Mapping[str, Callable[[Any], Any]]

    def name(self, settings: Any) -> str | None:
        name: str | None = getattr(settings, PLUGIN_KEYS[self.section])
        return name

    def make(self, settings: Any) -> Base:
        """A new instance, with the config's parameters in place of the class's defaults."""
        loaded, key = self._loaded(settings), repr(settings.params)
        if key not in loaded.ready:
            members = {} if self.name(settings) in self.built_in else self._guards(settings)
            members |= self._values(settings)
            loaded.ready[key] = type(loaded.kind.__name__, (loaded.kind,), members)
        plugin: Base = loaded.ready[key](settings)
        return plugin

    def digest(self, settings: Any) -> str:
        return self._loaded(settings).digest if self.name(settings) else ""

    def parameters(self, settings: Any) -> dict[str, str]:
        """The class's own public attributes that hold data, by the config's lower-case names."""
        if self.name(settings) is None:
            return {}
        kind = self._loaded(settings).kind
        annotated = [name for parent in kind.__mro__ for name in inspect.get_annotations(parent)]
        return {
            name.lower(): name
            for name in sorted({*dir(kind), *annotated} - {*dir(self.base), "settings"})
            if not name.startswith("_")
            and not callable(value := inspect.getattr_static(kind, name, None))
            and not hasattr(value, "__get__")
        }

    def error(self, settings: Any, fault: str) -> PluginError:
        setting = f"{self.section}.{PLUGIN_KEYS[self.section]}"
        return PluginError(f"{setting} = {self.name(settings)!r}: {fault}")

    def _loaded(self, settings: Any) -> _Loaded:
        loaded, key = _FRESH.get(_KEPT), (self.section, str(self.name(settings)))
        if key not in loaded:
            with _LOADING:
                loaded[key] = self._in_time(settings, self._load, key[1], settings)
        return loaded[key]

    def _in_time(self, settings: Any, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return in_time(self.section, str(self.name(settings)), work, *arguments)
        except Overdue as error:
            raise self.error(settings, str(error)) from None

    def _load(self, name: str, settings: Any) -> _Loaded:
        if name in self.built_in:
            return _Loaded(self.built_in[name], "")
        source, _, class_name = name.rpartition(":")
        class_name, is_numbered, _ = class_name.partition("#")
        found: object
        if name in GIVEN:
            found, digest = GIVEN[name].kind, ""
        elif is_numbered and source == "__main__":
            raise self.error(settings, "it was defined in a notebook or a script; put it in a file")
        else:
            try:
                digest = refresh(source)
                found = (
                    runpy.run_path(source).get(class_name)
                    if source.endswith(".py")
                    else pkgutil.resolve_name(f"{source}:{class_name}")
                )
            except (Exception, SystemExit) as error:  # the user's own code may raise anything
                raise self.error(settings, f"it cannot be loaded: {error!r}") from error
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise self.error(settings, f"{source} has no such subclass of bot.{self.base.__name__}")
        return _Loaded(found, digest)

    def _values(self, settings: Any) -> dict[str, Any]:
        kind, known, values = self._loaded(settings).kind, self.parameters(settings), {}
        for key, value in settings.params.items():
            setting = f"{self.section}.params.{key}"
            if key not in known:
                has = ", ".join(known) or "none"
                raise self.error(settings, f"{setting} is not among its parameters ({has})")
            try:
                values[known[key]] = _converted(kind, known[key], value)
            except ValidationError as error:
                cause = error.errors()[0]["msg"]
                raise self.error(settings, f"{setting} = {value!r:.60}: {cause}") from None
            except Exception as error:  # an annotation is the user's code too
                raise self.error(settings, f"the type of {key} is unusable: {error!r}") from error
        return values

    def _guards(self, settings: Any) -> dict[str, Any]:
        kind = self._loaded(settings).kind

        def guarded(name: str, read: Callable[[Any], Any]) -> Callable[..., Any]:
            method = getattr(kind, name)

            def call(*arguments: Any) -> Any:
                try:
                    return read(method(*arguments))
                except PluginError:
                    raise
                except (Exception, SystemExit) as error:
                    raise self.error(settings, f"{name}() {_fault(error)}") from error

            return lambda *arguments: self._in_time(settings, call, *arguments)

        answers = {"__init__": lambda answer: None, **self.answers}
        return {name: guarded(name, read) for name, read in answers.items()}


def _fault(error: BaseException) -> str:
    """The first frame that is not ours is the user's. Without one, it was the answer."""
    frames = traceback.extract_tb(error.__traceback__)
    cause = " ".join((str(error) if isinstance(error, InputError) else repr(error)).split())
    for frame in frames:
        if not Path(frame.filename).is_relative_to(_OURS):
            return f"failed on line {frame.lineno}: {cause:.300}"
    return f"gave an unusable answer: {cause:.300}"


def _converted(kind: type, name: str, value: Any) -> Any:
    """To the parameter's annotated type, or else to that of its default."""
    default = getattr(kind, name, None)
    plain = Any if default is None else int | float if type(default) is int else type(default)
    adapter: TypeAdapter[Any] = TypeAdapter(
        get_type_hints(kind, include_extras=True).get(name, plain), config=_LENIENT
    )
    if value == "off":
        with suppress(ValidationError):
            return adapter.validate_python(None)
    return adapter.validate_python(value)
