"""The whole `replay` command, beside release 0.1.0 and backtrader doing nothing with its bars."""

import json
import subprocess
import tarfile
import time
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import backtrader
import pandas as pd

import bot
from benchmarks.measure import PAIRSBOT, Row, Run, run

RELEASE, RELEASE_COMMIT = "0.1.0", "2905e04"
CLASSIC = ["--preset=classic"]
WIDE = [
    "--set=clustering.method=kmeans",
    "--set=clustering.k=12",
    "--set=selection.max_pvalue=0.1",
    "--set=selection.max_pairs=1000",
    "--set=selection.max_per_symbol=off",
    "--set=sizing.leg=0.005",
    "--set=signal.entry=2.5",
]


def replay_rows(prices_path: Path, membership_path: Path | None) -> list[Row]:
    command = [*PAIRSBOT, "replay", prices_path, "--json", "--out", "out"]
    command += ["--membership", membership_path] if membership_path else []
    prices = bot.load_prices(prices_path)
    peer = ("backtrader, empty strategy", _backtrader_seconds(prices))
    warm_up = f"--start={prices.close.index[-30].date()}"  # a first run compiles the kernels

    def timed(options: list[str], **environment: str) -> tuple[Run, str]:
        with TemporaryDirectory() as folder:
            run([*command, *options, warm_up], folder, **environment)
            result = run([*command, *options], folder, **environment)
            database, report = (Path(folder, "out", name) for name in ("state.db", "report.html"))
            sizes = [result.peak, database.stat().st_size, report.stat().st_size]
        memory, stored, page = (f"{size / 1e6:,.1f} MB" for size in sizes)
        trades = json.loads(result.output)["trades"]
        return result, f"{trades:,} trades; peak {memory}, database {stored}, report {page}"

    default, note = timed([])
    rows = [Row("`replay --out`, the default", default.seconds, note, *peer)]
    with TemporaryDirectory() as release:
        _check_out_release(release)
        for name, options in (("`classic`", []), ("`classic`, widened", WIDE)):
            ours, note = timed(CLASSIC + options)
            theirs, _ = timed(options, PYTHONPATH=release)
            hashes = {json.loads(one.output)["orders_hash"] for one in (ours, theirs)}
            note += "; the same orders" if len(hashes) == 1 else "; other orders"
            rows.append(Row(name, ours.seconds, note, RELEASE, theirs.seconds))
    return [*rows, Row("`classic`, widened", ours.seconds, "", *peer)]


def _check_out_release(folder: str) -> None:
    command = ["git", "-C", str(Path(__file__).parents[1]), "archive", RELEASE_COMMIT]
    archive = subprocess.run(command, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def _backtrader_seconds(prices: bot.Prices) -> float:
    """Through its fastest pandas feed, with no observers, and without reading the file."""
    cerebro = backtrader.Cerebro(stdstats=False)
    for symbol in prices.close:
        fields = {name: getattr(prices, name)[symbol] for name in ("open", "close", "volume")}
        frame = pd.DataFrame(fields).dropna(subset="close")
        columns = {"open": 1, "close": 2, "volume": 3, "high": -1, "low": -1, "openinterest": -1}
        cerebro.adddata(backtrader.feeds.PandasDirectData(dataname=frame, **columns))
    cerebro.addstrategy(backtrader.Strategy)
    start = time.perf_counter()
    cerebro.run()
    return time.perf_counter() - start
