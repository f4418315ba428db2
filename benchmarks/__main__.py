"""`make bench`: every figure of docs/benchmarks.md, each beside its peer in the same run."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import breadth, kernels, pages, release, replay, research, selection, sweep
from benchmarks.inputs import FILES, Inputs
from benchmarks.measure import CHECKOUT, duration

PARTS = {
    "kernels": kernels.table,
    "selection": selection.table,
    "replay": replay.table,
    "scaling": replay.scaling_table,
    "pages": pages.table,
    "research": research.table,
    "breadth": breadth.table,
    "sweep": sweep.table,
    "release": release.table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument(
        "--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help=f"holds {FILES}"
    )
    parser.add_argument("--tiny", action="store_true", help="only try that the parts work")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; there are {', '.join(PARTS)}")
    with TemporaryDirectory() as scratch:
        inputs = Inputs(options.data.resolve(), Path(scratch), options.tiny)
        print(f"Prices: {inputs.origin}", flush=True)
        for part in options.parts:
            started = time.perf_counter()
            table = PARTS[part](inputs)
            print(f"\n## {part} ({duration(time.perf_counter() - started)})\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
