"""Every command and public function, on a small synthetic input and on one ten times as large.

Each is a process of its own, start-up included. Cold is the small one with no compiled kernels.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import PAIRSBOT, Run, duration, markdown, run
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from bot.service.health import read_health

SEED = 4242  # used nowhere else
WARM_UP, DAYS, STOCKS, WIDE_STOCKS = 252, 150, 150, 300

# In this order each finds what it needs. `long` grows in days, and `wide` in stocks.
COMMANDS = [
    "--help",
    "init --config {case}.toml",
    "data check long.csv",
    "scan wide.parquet",
    "replay long.parquet --out replayed",
    "study ZZAA/ZZAB long.parquet",
    "compare long.parquet --with classic --with distance",
    "sweep long.parquet --grid signal.entry=1.5,2,2.5,3 --out {case}-sweep",
    "demo --prices long.parquet --state {case}",
    "status --state {case}",
    "plan --state {case}",
    "explain ZZAA/ZZAB --state {case}",
    "report --state {case}",
    "export --state {case} --out {case}-export",
    "drift --state {case}",
    "reconcile --state {case}",
    "backup --state {case}",
    "pause --state {case}",
    "resume --state {case}",
    "flatten --state {case}",
    "restore --state {case}",
]
ON_THE_FAKE_SERVER = [
    "doctor --state {case}-paper",
    "data fetch --start 2021-01-04 --out {case}-fetched.parquet",
    "run --state {case}-paper",
]
FUNCTIONS = {
    "bot.load_settings": "bot.load_settings()",
    "bot.load_prices": "bot.load_prices('long.csv')",
    "bot.engle_granger": "bot.engle_granger(pd.DataFrame(walks(252, round(400 * scale**0.5))))",
    "bot.fit_spreads": "bot.fit_spreads(walks(30, 50_000 * scale).T)",
    "bot.replay": "bot.replay('long.parquet').summary",
    "bot.scan": "bot.scan('wide.parquet')",
    "bot.study": "bot.study('ZZAA/ZZAB', 'long.parquet')",
    "bot.compare": "bot.compare('long.parquet', ['classic', 'distance'])",
    "bot.sweep": "bot.sweep('long.parquet', {'signal.entry': [1.5, 2, 2.5, 3]})",
    "bot.load_results": "bot.load_results('replayed').summary",
}
PRELUDE = """import bot, numpy as np, pandas as pd
walks = lambda *shape: np.random.default_rng({seed}).normal(size=shape).cumsum(axis=0)
scale = {scale}
"""


def breadth_table() -> str:
    results: dict[str, list[Run]] = {}
    with TemporaryDirectory() as name:
        for case, scale in (("cold", 1), ("small", 1), ("large", 10)):
            folder = Path(name) / case
            folder.mkdir()
            for work, result in _measure(folder, case, scale):
                results.setdefault(work, []).append(result)
    rows = [
        (
            f"`{work}`",
            *(duration(result.seconds) for result in (cold, small, large)),
            f"{small.peak / 1e6:,.0f} / {large.peak / 1e6:,.0f}",
        )
        for work, (cold, small, large) in results.items()
    ]
    return markdown(["Work", "Cold", "Small", "10x", "Peak MB, small / 10x"], rows)


def _measure(folder: Path, case: str, scale: int) -> Iterator[tuple[str, Run]]:
    long = synthetic_market(SEED, STOCKS, WARM_UP + DAYS * scale).prices
    write_prices(long, folder / "long.parquet")
    write_prices(synthetic_market(SEED, STOCKS, 1000 * scale).prices, folder / "long.csv")
    write_prices(synthetic_market(SEED, WIDE_STOCKS * scale, 300).prices, folder / "wide.parquet")

    def timed(command: list[str], **options: str) -> Run:
        def is_ready() -> bool:
            return read_health(folder / f"{case}-paper").next_job == "close"

        with TemporaryDirectory() as empty:
            cache = {"NUMBA_CACHE_DIR": empty} if case == "cold" else {}
            return run(command, folder, is_ready if "run" in command else None, **cache, **options)

    def commands(lines: list[str], **environment: str) -> Iterator[tuple[str, Run]]:
        for line in lines:
            words = line.format(case=case).split()
            work = " ".join(words[: 2 if words[0] == "data" else 1])
            yield work, timed([*PAIRSBOT, *words], **environment)

    yield from commands(COMMANDS)
    with _fake_server(WIDE_STOCKS * scale) as environment:
        yield from commands(ON_THE_FAKE_SERVER, **environment, PAIRSBOT_DASHBOARD__PORT="0")
    for work, call in FUNCTIONS.items():
        yield work, timed([sys.executable, "-c", PRELUDE.format(seed=SEED, scale=scale) + call])


@contextmanager
def _fake_server(stocks: int) -> Iterator[dict[str, str]]:
    options = f"--seed={SEED} --stocks={stocks} --days=320 --at=2022-03-01T19:00:00Z".split()
    command = [sys.executable, "-m", "tests.support.fake_alpaca", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.kill()
