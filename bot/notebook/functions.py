"""What the research commands do. `prices` are anything that `load_prices` takes."""

import datetime
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bot.analytics.period import period
from bot.core.config import as_settings
from bot.core.errors import InputError
from bot.core.plugin_settings import name_of
from bot.core.session import as_date
from bot.core.settings import Settings
from bot.market.columns import Columns
from bot.market.readers import Source, load_prices
from bot.notebook.results import Comparison, Results, Scan, Study, Sweep
from bot.research import compare as comparing
from bot.research import replay as replaying
from bot.research import scan as scanning
from bot.research import study as studying
from bot.research.scenario import Scenario
from bot.research.sweep import search
from bot.research.sweep.grid import checked_grid, plan_trials
from bot.store.queries import copy_of
from bot.views.web.comparison_page import comparison_page
from bot.views.web.report import page_path, write_page
from bot.views.web.study_page import study_page

Day = datetime.date | str | None
Folder = str | Path | None
Members = str | Path | pd.DataFrame | None
AnySettings = Settings | Mapping[str, Any] | None
Choice = AnySettings | str | Path  # text is a preset, or a config file


def replay(
    prices: Source,
    settings: Choice = None,
    *,
    start: Day = None,
    end: Day = None,
    membership: Members = None,
    benchmark: "Source | None" = None,
    columns: Columns = None,
    out: Folder = None,
    progress: replaying.Progress | None = None,
) -> Results:
    """Trade history through the engine. Days before `start` warm up.

    result = replay("prices.parquet", {"sizing.leg": 0.01}, start="2010-01-01")
    result.summary["sharpe"], result.equity, result.trades, result.orders, result.plot()
    """
    found = replaying.replay(
        prices,
        _settings(settings),
        start=start,
        end=end,
        membership=membership,
        benchmark=benchmark,
        columns=columns,
        out=out,
        progress=progress,
    )
    return Results(found.store)


def load_results(state: str | Path, start: Day = None, end: Day = None) -> Results:
    """A daemon's state folder or a replay's output, as it is now; or a period of it."""
    results = Results(copy_of(Path(state).expanduser()), *period(start, end))
    _ = results.span  # a period without a close is refused here, and not at the first look
    return results


def scan(
    prices: Source,
    settings: Choice = None,
    *,
    date: Day = None,
    membership: Members = None,
    columns: Columns = None,
) -> Scan:
    """The reset on the morning of `date`: by default, the one after the last close."""
    chosen, day = _settings(settings), as_date(date)
    index = chosen.alpaca.benchmark
    scenario = Scenario.load(prices, membership=membership, columns=columns, index=index)
    return Scan(scanning.scan(scenario, chosen, day))


def study(
    pair: str,
    prices: Source,
    settings: Choice = None,
    *,
    start: Day = None,
    end: Day = None,
    membership: Members = None,
    columns: Columns = None,
    out: Folder = None,
) -> Study:
    """Any pair in depth, such as "KO/PEP". `out` is where to write its page.

    The pair is replayed only once something about its trades is asked for.
    """
    path = None if out is None else page_path(Path(out), "study.html")
    found = studying.study(pair, prices, _settings(settings), start, end, membership, columns)
    shown = Study(found.prices, found.settings, found.replay)
    if path:
        write_page(study_page(shown), path)
    return shown


def compare(
    prices: Source,
    strategies: Mapping[str, Choice] | Iterable[Choice],
    *,
    start: Day = None,
    end: Day = None,
    membership: Members = None,
    benchmark: "Source | None" = None,
    columns: Columns = None,
    state: Folder = None,
    out: Folder = None,
) -> Comparison:
    """Replay presets, config files or settings, listed or by name, and set them side by side.

    With `state`, that account comes first, and the others trade its days and its universes.

        compare(prices, ["classic", "distance"])
        compare(prices, {"usual": None, "small": {"sizing.leg": 0.002}})
    """
    path = None if out is None else page_path(Path(out), "compare.html")
    chosen = comparing.distinct((name, _settings(one)) for name, one in _named(strategies))
    if state is None:
        runs = comparing.replay_each(prices, chosen, start, end, membership, benchmark, columns)
    else:
        comparing.refuse_own_scenario(membership, benchmark)
        runs = comparing.replay_beside(
            copy_of(Path(state).expanduser()),
            lambda *_: load_prices(prices, columns=columns),
            chosen,
            *period(start, end),
        )
    found = Comparison(
        {name: Results(run.store, run.first, run.last) for name, run in runs.items()}
    )
    if path:
        write_page(comparison_page(found), path)
    return found


def sweep(
    prices: Source,
    grid: Mapping[str, Iterable[Any]],
    settings: Choice = None,
    *,
    sample: int | None = None,
    seed: int = 0,
    periods: int = 8,
    jobs: int | None = None,
    dask: str | None = None,
    start: Day = None,
    end: Day = None,
    membership: Members = None,
    benchmark: "Source | None" = None,
    columns: Columns = None,
    out: Folder = None,
) -> Sweep:
    """Replay each combination of the grid's values, and say how much of the best is luck.

    sweep(prices, {"signal.entry": [1.5, 2], "signal.max_days": [20, None]}, "classic")
    """
    if not isinstance(grid, Mapping):
        raise InputError('the grid maps settings to their values: {"signal.entry": [1.5, 2]}')
    if periods < 2 or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs at least 2 periods and 1 job")
    base = _settings(settings)
    texts = checked_grid((name, _as_typed(name, values)) for name, values in grid.items())
    index = base.alpaca.benchmark
    found = search.sweep(
        lambda: Scenario.load(prices, start, end, membership, benchmark, columns, index),
        base,
        plan_trials(base, texts, sample, seed),
        periods=periods,
        jobs=jobs,
        dask=dask,
        out=None if out is None else Path(out),
    )
    return Sweep(found)


def _settings(choice: Choice) -> Settings:
    if isinstance(choice, str | Path):
        return comparing.named_settings(choice)
    if not isinstance(choice, Settings | Mapping | None):
        raise InputError(f"settings are a preset, a file or a mapping, not {choice!r:.60}")
    return as_settings(choice)


def _named(strategies: Mapping[str, Choice] | Iterable[Choice]) -> list[tuple[str, Choice]]:
    if isinstance(strategies, Mapping):
        return [(str(name), one) for name, one in strategies.items()]
    listed = [strategies] if isinstance(strategies, str | Path | Settings) else strategies
    return [
        (str(one) if isinstance(one, str | Path) else f"strategy {number}", one)
        for number, one in enumerate(listed, 1)
    ]


def _as_typed(name: str, values: Iterable[Any]) -> list[str]:
    """Values as `--grid` spells them."""

    def spelled(value: object) -> str:
        if isinstance(value, type):
            return name_of(value)
        if isinstance(value, bool | list | tuple):
            return json.dumps(value, default=str)
        return "off" if value is None else str(value)

    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"the grid's {name} needs a list of values, not {values!r:.60}")
    return [spelled(value) for value in values]
