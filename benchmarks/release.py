"""This checkout beside release 0.1.0, which is taken from git and runs in this environment."""

import platform
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.kernels import em_work, simulated_spreads
from benchmarks.measure import CHECKOUT, Row, beside_peers, run
from benchmarks.replay import CLASSIC, WIDENED, replayed

RELEASE, COMMIT = "0.1.0", "2905e04"
AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
TIME_EM = """
import statistics, timeit, numpy as np, bot
spreads = np.load("spreads.npy")
np.save("fits.npy", bot.fit_spreads(spreads)[:4])
print(statistics.median(timeit.repeat(lambda: bot.fit_spreads(spreads), number=1, repeat=5)))
"""


def table(inputs: Inputs) -> str:
    release = _check_out(inputs.scratch / RELEASE)
    rows = [_em_row(inputs, release)] if platform.machine() in ("x86_64", "AMD64") else []
    for name, options in (("`classic`", ()), ("`classic`, widened", WIDENED)):
        ours, theirs = replayed(inputs, CLASSIC, *options), replayed(inputs, *options, code=release)
        is_same = ours.summary["orders_hash"] == theirs.summary["orders_hash"]
        trades = f"{ours.summary['trades']:,} trades against {theirs.summary['trades']:,}"
        note = "the same orders" if is_same else f"other orders: {trades}"
        rows.append(Row(f"`replay --out` of {name}", ours.seconds, note, RELEASE, theirs.seconds))
    return beside_peers(rows)


def _em_row(inputs: Inputs, release: Path) -> Row:
    spreads = simulated_spreads(inputs)
    np.save(inputs.scratch / "spreads.npy", spreads)

    def timed(code: Path) -> tuple[float, np.ndarray]:
        command = [sys.executable, "-c", TIME_EM]
        seconds = run(command, inputs.scratch, PYTHONPATH=str(code), **AVX2_ALONE).output
        return float(seconds), np.load(inputs.scratch / "fits.npy")

    (ours, our_fits), (theirs, their_fits) = timed(CHECKOUT), timed(release)
    note = f"compiled for AVX2 alone; A, B, C, D equal to {np.abs(our_fits - their_fits).max():.0e}"
    return Row(em_work(spreads), ours, note, RELEASE, theirs)


def _check_out(folder: Path) -> Path:
    command = ["git", "-C", str(CHECKOUT), "archive", COMMIT]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder
