"""A sweep's folder: the finished trials, from which it resumes, and the files for the user."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tomli_w
from filelock import FileLock, Timeout

from bot.core.config import public_values
from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.research.output import check_writable
from bot.research.scenario import Scenario
from bot.research.sweep.grid import UNUSED_IN_REPLAY
from bot.research.sweep.keys import scenario_key, settings_part
from bot.research.sweep.validation import Earlier
from bot.research.sweep.workers import Track
from bot.store.store import DATABASE

TRIALS, WALK_FORWARD, CONFIG, REPORT = "trials.csv", "walk_forward.csv", "best.toml", "report.html"
WORK = ".sweep"


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Take `folder` for one sweep, and give the place for its work. Others' files are refused."""
    check_writable(folder)
    work = folder / WORK
    foreign = (DATABASE,) if work.is_dir() else (DATABASE, TRIALS, WALK_FORWARD, CONFIG, REPORT)
    for name in foreign:
        if (folder / name).exists():
            raise InputError(f"{folder / name} is not from a sweep; choose another --out")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is writing to {folder}") from None
    with lock:
        yield work


class Tracks:
    """Finished trials, a file each, named by all that they depend on. So none is ever stale."""

    def __init__(self, work: Path, scenario: Scenario) -> None:
        self.folder = work / scenario_key(scenario)
        self.folder.mkdir(exist_ok=True)

    def earlier(self, current: Mapping[str, Track]) -> list[Earlier]:
        """Every other trial in the sweep's folder, whatever code and prices it ran on.

        The same settings with the same returns are one trial, however often they were run.
        """
        seen = {(settings_part(key), track.returns.tobytes()) for key, track in current.items()}
        found = []
        paths = self.folder.parent.glob("*/*.npz")
        for path in sorted(paths, key=lambda path: (path.parent != self.folder, path)):
            # A file that a kill cut short holds a result that nobody saw.
            with suppress(Exception), path.open("rb") as file, np.load(file) as saved:
                trial = Earlier(saved["returns"], saved["closing_cost"], path.parent == self.folder)
                if (identity := (settings_part(path.stem), trial.returns.tobytes())) not in seen:
                    seen.add(identity)
                    found.append(trial)
        return found

    def load(self, key: str) -> Track | None:
        try:
            with np.load(self.folder / f"{key}.npz") as saved:
                returns, costs, trades, orders_hash, coverage = (saved[n] for n in Track._fields)
        except Exception:  # missing, or cut short by a kill: the trial is run again
            return None
        return Track(returns, costs, int(trades), str(orders_hash), float(coverage))

    def save(self, key: str, track: Track) -> None:
        np.savez(self.folder / f"{key}.npz", **track._asdict())


def config_text(settings: Settings, comment: str) -> str:
    """No secrets, and all that shapes trading, so that a later change of defaults is not felt."""
    sections: dict[str, dict[str, object]] = {}
    for name, value in public_values(settings).items():
        section, key = name.split(".")
        # Unless it was given, auto_resume stays unset: off for `run`, and on for `replay`.
        is_pinned = section not in UNUSED_IN_REPLAY and name != "risk.auto_resume"
        if is_pinned or key in getattr(settings, section).model_fields_set:
            sections.setdefault(section, {})[key] = "off" if value is None else value
    return f"# {comment}\n\n{tomli_w.dumps(sections)}"
