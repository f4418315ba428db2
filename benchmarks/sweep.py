"""A sweep over thresholds beside the same trials as separate `replay` commands."""

import json
from itertools import product

import joblib
import pandas as pd

from benchmarks.inputs import YEAR, Inputs
from benchmarks.measure import PAIRSBOT, Row, beside_peers, megabytes, run
from benchmarks.replay import CLASSIC, FIRST_DAYS, replayed

GRID = {
    "signal.entry": [1.2, 1.4, 1.6, 1.8, 2.0, 2.2, 2.4, 2.6, 2.8, 3.0],
    "signal.exit": [-0.8, -0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
}
YEARS, REPLAYS = 4, 5


def table(inputs: Inputs) -> str:
    """The replays are a sample, spread evenly over the grid, and their time is scaled up."""
    replayed(inputs, CLASSIC, inputs.last(FIRST_DAYS))  # compiles the kernels
    common, folder = [*inputs.index, CLASSIC, inputs.last(YEARS * YEAR), "--json"], inputs.scratch
    grid = [f"--grid={name}={','.join(map(str, values))}" for name, values in GRID.items()]
    seconds, peak, output = run([*PAIRSBOT, "sweep", *common, *grid, "--out=sweep"], folder)
    summary, trials = json.loads(output), list(product(*GRID.values()))
    assert not summary["failed"], summary["notes"]
    hashes, apart = pd.read_csv(folder / "sweep" / "trials.csv")["orders_hash"], 0.0
    for index in (n * (len(trials) - 1) // (REPLAYS - 1) for n in range(REPLAYS)):
        values = [f"--set={n}={value}" for n, value in zip(GRID, trials[index], strict=True)]
        replay = run([*PAIRSBOT, "replay", *common, *values], folder)
        assert json.loads(replay.output)["orders_hash"] == hashes[index], f"{values}: other orders"
        apart += replay.seconds * len(trials) / REPLAYS
    work = f"`sweep` of `classic`: {len(trials)} thresholds, the last {summary['days']:,} days"
    note = (
        f"{joblib.cpu_count()} workers, {megabytes(peak)} in all; "
        f"peer scaled from {REPLAYS} replays, each with its trial's orders"
    )
    return beside_peers([Row(work, seconds, note, "separate replays", apart)])
