"""Settings from a preset, a TOML file, the environment and `--set`; each overrides the last."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from bot.core.coherence import unused
from bot.core.errors import InputError
from bot.core.methods import Defaulted
from bot.core.plugin_settings import PLUGIN_KEYS
from bot.core.settings import Settings

ENVIRONMENT_PREFIX = "PAIRSBOT_"
MAX_CONFIG_CHARACTERS = 5_000_000
SECRETS = frozenset({"alerts.urls", "alerts.heartbeat_url", "dashboard.token"})

# A wheel carries config/ inside the package; a checkout has it beside the package.
_PACKAGE = Path(__file__).parents[1]
CONFIG_FOLDER = (
    _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parent / "config"
)
EXAMPLE = CONFIG_FOLDER / "example.toml"

Checked = TypeVar("Checked", bound=Defaulted)


def load_settings(
    config: str | Path | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """Read and check the settings. `overrides` are dotted: `{"signal.entry": 2.5}`."""
    environment = {
        name.removeprefix(ENVIRONMENT_PREFIX).lower().replace("__", "."): _parse(text)
        for name, text in os.environ.items()
        if name.startswith(ENVIRONMENT_PREFIX) and "__" in name
    }
    return _layered(
        {} if preset is None else _read_toml(preset_path(preset)),
        {} if config is None else _read_toml(Path(config)),
        environment,
        _dotted(overrides or {}),
    )


class Source(NamedTuple):
    """Where a command's settings come from, so that they can be read again."""

    config: Path | None
    default: Path  # stands in for `config`, if it is there
    preset: str | None
    overrides: Mapping[str, Any]

    @property
    def path(self) -> Path:
        return self.config or self.default

    def read(self) -> Settings:
        if self.config is None and self.default.is_dir():
            raise InputError(
                f"{self.default} is a folder, as Docker makes for a file that is not there: "
                "remove it, and run `pairsbot init`"
            )
        path = self.path if self.config or self.default.is_file() else None
        return load_settings(path, self.preset, self.overrides)


def as_settings(settings: Settings | Mapping[str, Any] | None) -> Settings:
    """What the Python API accepts: settings, a nested or dotted mapping, or nothing."""
    return (
        settings if isinstance(settings, Settings) else _validate(Settings, _dotted(settings or {}))
    )


def changed(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    return _layered(_dotted(settings.model_dump(exclude_unset=True)), _dotted(overrides))


def restored(stored: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """Stored settings with changes. A value at its default follows a change of method."""
    settings = as_settings(stored)
    chosen = {
        name: value
        for name, value in stored.items()
        if name == "portfolio.method" or attrgetter(name)(settings) != settings.default(name)
    }
    return _layered(chosen, _dotted(overrides))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`section.key=value` texts as overrides."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} sets nothing: write section.key=value")
        overrides[name.strip().lower()] = _parse(text)
    return overrides


def known_name(name: str) -> str:
    if name not in _NAMES and not as_parameter(name):
        raise InputError(f"unknown setting {name!r}; the nearest is {_nearest(name)}")
    return name


def as_parameter(name: str) -> tuple[str, str] | None:
    """The section and the key of a plug-in's own parameter, such as `signal.params.trail`."""
    section, _, key = name.partition(".params.")
    return (section, key) if section in PLUGIN_KEYS and key else None


def ignored(settings: Settings, overrides: Mapping[str, Any]) -> set[str]:
    """Those of the overrides that others among them leave without effect."""
    given = _dotted(overrides)
    values = _merged(_dotted(settings.model_dump(exclude_unset=True)), given)
    idle = {name for name, choice in unused(_validate(Defaulted, values)) if choice in given}
    return {name for name in overrides if ".".join(name.split(".")[:2]) in idle}


def public_values(settings: Settings) -> dict[str, Any]:
    """Dotted names and plain values, without the secrets: safe to store and to show."""
    values = _dotted(settings.model_dump(mode="json"))
    return {name: value for name, value in values.items() if name not in SECRETS}


def differences(before: Settings, after: Settings) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each setting that differs. Those of a secret are masked."""
    old, new = (_dotted(settings.model_dump(mode="json")) for settings in (before, after))
    return {
        name: (old[name], new[name])
        for name in old
        if attrgetter(name)(before) != attrgetter(name)(after)
    }


def preset_names() -> list[str]:
    return sorted(path.stem for path in CONFIG_FOLDER.glob("*.toml") if path != EXAMPLE)


def preset_path(name: str) -> Path:
    if name.lower() not in preset_names():
        raise InputError(f"unknown preset {name!r}; the presets are {', '.join(preset_names())}")
    return CONFIG_FOLDER / f"{name.lower()}.toml"


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_CHARACTERS)
        if len(text) < MAX_CONFIG_CHARACTERS:
            return _dotted(tomllib.loads(text))
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
    raise InputError(f"{path} is too long for a config file: {MAX_CONFIG_CHARACTERS:,} characters")


def _parse(text: str) -> Any:
    """Lists, tables and quoted text are TOML. The rest is for pydantic to read by its type."""
    text = text.strip()
    try:
        return (
            tomllib.loads(f"value = {text}")["value"] if text.startswith(tuple("[{\"'")) else text
        )
    except (ValueError, RecursionError):
        return text


def _dotted(nested: Mapping[str, Any]) -> dict[str, Any]:
    """Each name is section.key, so a plug-in's parameters are one value: a table."""
    named: list[tuple[str, Any]] = []
    for section, content in nested.items():
        if isinstance(content, Mapping) and "." not in section:
            named += [(f"{section}.{key}".lower(), value) for key, value in content.items()]
        else:
            named.append((section.lower(), content))
    return _merged(
        *(
            {f"{own[0]}.params": {own[1]: value}} if (own := as_parameter(name)) else {name: value}
            for name, value in named
        )
    )


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, and in a table of parameters, key by key."""
    values: dict[str, Any] = {}
    for name, value in (item for layer in layers for item in layer.items()):
        if isinstance(value, Mapping) and isinstance(earlier := values.get(name), Mapping):
            value = {**earlier, **value}
        values[name] = value
    return values


def _layered(*layers: Mapping[str, Any]) -> Settings:
    """Later layers win. A choice also lifts the earlier layers' settings that it has no use for."""
    values = _merged(*layers)
    level = {name: number for number, layer in enumerate(layers) for name in layer}
    for name, choice in unused(_validate(Defaulted, values)):
        if level.get(name, 0) < level.get(choice, 0):
            values.pop(name, None)
    return _validate(Settings, values)


def _validate(kind: type[Checked], values: Mapping[str, Any]) -> Checked:
    nested: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        section, key = known_name(name).split(".")
        nested.setdefault(section, {})[key] = value
    try:
        return kind.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        cause = first["msg"].removeprefix("Value error, ")
        given = f" = {values[name]!r:.60}" if name in values and name not in SECRETS else ""
        raise InputError(f"{name}{given}: {cause}" if name else cause) from None


def _nearest(name: str) -> str:
    same_key = [known for known in _NAMES if known.endswith(f".{name.rpartition('.')[2]}")]
    return get_close_matches(name[:100], same_key or _NAMES, n=1, cutoff=0)[0]


_NAMES = list(_dotted(Settings().model_dump()))
