"""The trials of a sweep: every combination of the given values, or a seeded sample of them."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bot.core.config import (
    as_parameter,
    as_settings,
    changed,
    ignored,
    known_name,
    parse_assignments,
)
from bot.core.errors import InputError
from bot.core.plugin_settings import PLUGIN_KEYS
from bot.core.plugins import fresh_plugins
from bot.core.settings import Settings
from bot.research.scenario import unattended
from bot.strategy.seams import check_plugins, plugins

MAX_TRIALS = 10_000
UNUSED_IN_REPLAY = ("alpaca", "alerts", "dashboard", "backups")
NO_USE = "n/a"  # a trial's value for a setting that its other choices leave without effect

Grid = Mapping[str, Sequence[str]]  # setting -> its values, as typed


class Trial(NamedTuple):
    values: dict[str, str]
    settings: Settings | None  # None if they are refused
    refusal: str = ""


def parse_grid(texts: Iterable[str]) -> Grid:
    """Read `section.key=a,b,c` texts."""
    parts = (text.partition("=") for text in texts)
    return checked_grid((name, listed.split(",")) for name, _, listed in parts)


def checked_grid(axes: Iterable[tuple[str, Sequence[str]]]) -> Grid:
    grid: dict[str, list[str]] = {}
    for name, listed in axes:
        if not (values := [value.strip() for value in listed if value.strip()]):
            raise InputError(f"--grid {name!r:.60} lists no values: write section.key=a,b,c")
        name = known_name(name.strip().lower())
        if name in grid:
            raise InputError(f"--grid names {name} twice; list all of its values in one")
        if name.partition(".")[0] in UNUSED_IN_REPLAY:
            raise InputError(f"{name} has no effect on a replay, so it cannot be swept")
        grid[name] = list(dict.fromkeys(values))
    if not grid:
        raise InputError("nothing to sweep: give --grid section.key=a,b,c")
    return grid


@fresh_plugins()
def plan_trials(base: Settings, grid: Grid, sample: int | None, seed: int) -> list[Trial]:
    """In the grid's order, the last setting changing fastest. Equal settings are tried once."""
    trials: dict[object, Trial] = {}
    for index in _indices(math.prod(map(len, grid.values())), sample, seed):
        trial = _trial(base, _combination(grid, index))
        trials.setdefault(trial.settings or index, trial)
    planned = list(trials.values())
    if not any(trial.settings for trial in planned):
        raise InputError(f"every trial is refused; the first: {planned[0].refusal}")
    for name in grid:
        if all(trial.values[name] == NO_USE for trial in planned):
            raise InputError(f"{name} has no effect in any trial")
    return planned


def _indices(size: int, sample: int | None, seed: int) -> Sequence[int]:
    if sample is None and size > MAX_TRIALS:
        count = f"{size:,}" if size < 10**15 else f"about 1e{math.log10(size):.0f}"
        raise InputError(
            f"the grid has {count} trials, and the limit is {MAX_TRIALS:,}; "
            "list fewer values, or draw some with --sample"
        )
    if sample is not None and not 1 <= sample <= MAX_TRIALS:
        raise InputError(f"--sample must be from 1 to {MAX_TRIALS:,}, not {sample:,}")
    if sample is None or sample >= size:
        return range(size)
    # One at a time, so that a larger sample holds a smaller one, and the grid is never built.
    draw, drawn = random.Random(seed), set[int]()
    while len(drawn) < sample:
        drawn.add(draw.randrange(size))
    return sorted(drawn)


def _combination(grid: Grid, index: int) -> dict[str, str]:
    values = {}
    for name in reversed(list(grid)):
        index, position = divmod(index, len(grid[name]))
        values[name] = grid[name][position]
    return {name: values[name] for name in grid}


def _trial(base: Settings, values: dict[str, str]) -> Trial:
    try:
        values = values | dict.fromkeys(ignored(base, overrides(values)), NO_USE)
        settings = unattended(applied(base, values))
        check_plugins(settings)
    except InputError as error:
        return Trial(values, None, str(error))
    for name in values:
        if (own := as_parameter(name)) and own[1] not in getattr(settings, own[0]).params:
            values[name] = NO_USE
    return Trial(values, settings)


def applied(base: Settings, values: Mapping[str, str]) -> Settings:
    """A plug-in that the grid names gets only the parameters that it has."""
    settings = changed(base, overrides(values))
    given = settings.model_dump(exclude_unset=True)
    for seam, section in plugins(settings):
        if section.params and f"{seam.section}.{PLUGIN_KEYS[seam.section]}" in values:
            known = seam.parameters(section)
            given[seam.section]["params"] = {k: v for k, v in section.params.items() if k in known}
    return as_settings(given)


def overrides(values: Mapping[str, str]) -> dict[str, Any]:
    """A trial's values, read as `--set` reads them."""
    return parse_assignments(f"{name}={value}" for name, value in values.items() if value != NO_USE)
