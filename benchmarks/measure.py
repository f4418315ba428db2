"""What the benchmarks share: ways to time things, and tables of the results."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil
from threadpoolctl import threadpool_limits

CHECKOUT = Path(__file__).parents[1]
PAIRSBOT = [sys.executable, "-m", "bot"]
# This checkout's code, and with bytecode, as an installed copy has it.
OURS = {"PYTHONPATH": str(CHECKOUT), "PYTHONDONTWRITEBYTECODE": ""}


class Row(NamedTuple):
    work: str
    seconds: float
    note: str
    peer: str | None = None
    peer_seconds: float | None = None


class Run(NamedTuple):
    seconds: float
    peak: int  # the most bytes that its processes held together, sampled every 10 ms
    output: str


def run(
    command: Sequence[object],
    folder: Path,
    until: Callable[[], bool] | None = None,
    **environment: str,
) -> Run:
    """Time a whole command. It is stopped once `until` holds."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        peak, started = 0, time.perf_counter()
        process = psutil.Popen(
            [*map(str, command)],
            stdout=output,
            stderr=errors,
            cwd=folder,
            env=os.environ | OURS | environment,
        )
        family, looks = [process], count(1)
        while process.poll() is None and not (until and until()):
            with suppress(psutil.Error):  # one ended between the listing and the question
                if next(looks) % 100 == 0:  # finding children is slow enough to disturb the timing
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        if process.poll() is None:
            process.terminate()
        if process.wait():
            errors.seek(0)
            raise subprocess.SubprocessError(f"{command} failed: {errors.read()[-2000:]}")
        output.seek(0)
        return Run(seconds, peak, output.read())


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def seconds_each(peer: Callable[[Any], float], inputs: Sequence[Any]) -> tuple[float, list[float]]:
    """A peer's mean time for one input, and its answers."""
    # On matrices this small, BLAS threads could only slow the peer down.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        peer(inputs[0])
        start = time.perf_counter()
        results = [peer(item) for item in inputs]
        return (time.perf_counter() - start) / len(inputs), results


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{int(seconds < 100)}f} s"
    )


def ratio(more: float, less: float) -> str:
    times = more / less
    return f"{times:,.{0 if times >= 100 else 1 if times >= 1 else 2}f}x"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.2g} MB"


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def beside_peers(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> tuple[str, ...]:
        peer = ("", "")
        if (theirs := row.peer_seconds) is not None:
            peer = (f"{row.peer}: {duration(theirs)}", ratio(theirs, row.seconds))
        return row.work, duration(row.seconds), *peer, row.note

    return markdown(["Work", "pairsbot", "Peer", "Ratio", "Method"], map(cells, rows))
