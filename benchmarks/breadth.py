"""Every command and public function, on a small synthetic input and on one ten times as large.

A command is a process of its own, start-up included. A function is timed in this process, after a
first call. `research` has `study` and `compare`.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bot
from benchmarks.inputs import SEED, YEAR, Case, Inputs
from benchmarks.measure import (
    CHECKOUT,
    PAIRSBOT,
    Run,
    duration,
    markdown,
    median_seconds,
    megabytes,
    run,
)
from bot.core.config import preset_names
from bot.core.health import Health
from bot.service.health import read_health, write_heartbeat

PAIR = "ZZAA/ZZAB"
ENTRIES = [1.5, 2, 2.5, 3]

# In this order each finds what it needs. `state` is the demo's.
COMMANDS = {
    "--help": "",
    "init": "--config written.toml",
    "data check": "long.csv",
    "scan": "wide.parquet",
    "replay": "long.parquet --out replayed",
    "sweep": f"long.parquet --grid signal.entry={','.join(map(str, ENTRIES))} --out swept",
    "demo": "--prices long.parquet --state state",
    "status": "",
    "plan": "",
    "plan --set": "signal.entry=2.5",
    "explain": PAIR,
    "report": "",
    "report --start": "{halfway}",
    "export": "--out exported",
    "export --out book.xlsx": "",
    "drift": "",
    "reconcile": "",
    "backup": "",
    "pause": "",
    "resume": "",
    "flatten": "",
    "restore": "",
    "health": "--state beating",
}
ON_THE_FAKE_SERVER = {
    "doctor": "--state paper",
    "data fetch": "--start 2021-01-04 --out fetched.parquet",
    "run": "--state paper",  # until its first decisions
}


def table(inputs: Inputs) -> str:
    warm_up(inputs)
    small, large = (dict(_commands(case)) for case in inputs.cases)
    rows = [
        (f"`{work}`", duration(one.seconds), duration(ten.seconds), megabytes(ten.peak))
        for (work, one), ten in zip(small.items(), large.values(), strict=True)
    ]
    small, large = map(functions, inputs.cases)
    for (work, one), ten in zip(small.items(), large.values(), strict=True):
        one()
        times = (duration(median_seconds(call, repeats=1)) for call in (one, ten))
        rows.append((f"`bot.{work}`", *times, ""))
    with TemporaryDirectory() as empty:
        demo = ["demo", *(["--prices=long.parquet"] if inputs.is_tiny else [])]
        cold = run([*PAIRSBOT, *demo], inputs.cases[0].folder, NUMBA_CACHE_DIR=empty)
    return (
        markdown(["Work", "Small", "10x", "Peak memory, 10x"], rows)
        + f"\n\nWith no kernel compiled yet, `pairsbot demo` took {duration(cold.seconds)}."
    )


def warm_up(inputs: Inputs) -> None:
    """Compile the kernels of both portfolio methods."""
    commanded(inputs.cases[0], "compare long.parquet --with default --with classic")


@cache
def commanded(case: Case, line: str) -> Run:
    return run([*PAIRSBOT, *line.split()], case.folder)


def functions(case: Case) -> dict[str, Callable[[], object]]:
    rng, long, folder = np.random.default_rng(SEED), case.folder / "long.parquet", case.folder
    stocks, series = round(3 * case.stocks * case.scale**0.5), 500 * case.days * case.scale
    logs = pd.DataFrame(rng.normal(size=(YEAR, stocks)).cumsum(axis=0))
    spreads = rng.normal(size=(series, 30)).cumsum(axis=1)
    return {
        "load_settings": lambda: bot.load_settings(folder / "written.toml"),
        "load_prices": lambda: bot.load_prices(folder / "long.csv"),
        "engle_granger": lambda: bot.engle_granger(logs),
        "fit_spreads": lambda: bot.fit_spreads(spreads),
        "scan": lambda: bot.scan(folder / "wide.parquet").summary,
        "replay": lambda: bot.replay(long).summary,
        "sweep": lambda: bot.sweep(long, {"signal.entry": ENTRIES}).summary,
        "load_results": lambda: bot.load_results(folder / "replayed").summary,
    }


def _commands(case: Case) -> Iterator[tuple[str, Run]]:
    days = bot.load_prices(case.folder / "long.parquet").close.index[YEAR:]
    (case.folder / "beating").mkdir()
    for work, rest in COMMANDS.items():
        write_heartbeat(case.folder / "beating", Health(True, None))
        yield work, commanded(case, f"{work} {rest}".format(halfway=days[len(days) // 2].date()))
    for name in preset_names():
        yield f"replay --preset {name}", commanded(case, f"replay long.parquet --preset {name}")

    def has_decided() -> bool:
        return read_health(case.folder / "paper").next_job == "close"

    for work, rest in ON_THE_FAKE_SERVER.items():
        with _fake_server(case.wide_stocks) as environment:  # each has the rate limit to itself
            command = [*PAIRSBOT, *f"{work} {rest}".split()]
            yield work, run(command, case.folder, has_decided, **environment)


@contextmanager
def _fake_server(stocks: int) -> Iterator[dict[str, str]]:
    options = f"--seed={SEED} --stocks={stocks} --days=320 --at=2022-03-01T19:00:00Z".split()
    command = [sys.executable, "-m", "tests.support.fake_alpaca", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=CHECKOUT) as server:
        try:
            yield json.loads(server.stdout.readline()) | {"PAIRSBOT_DASHBOARD__PORT": "0"}
        finally:
            server.kill()
