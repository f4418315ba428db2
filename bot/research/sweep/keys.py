"""Names for a scenario and a trial: digests of all that a result depends on."""

import hashlib
import json
from pathlib import Path

from bot.core.plugin_settings import GIVEN
from bot.core.settings import Settings
from bot.market.tables import as_path
from bot.research.scenario import Scenario
from bot.research.sweep.grid import UNUSED_IN_REPLAY
from bot.strategy.seams import plugins


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]


# Read once, as the code is: a later edit does not change what this process runs.
ENGINE = _digest(*map(Path.read_bytes, sorted(Path(__file__).parents[2].rglob("*.py"))))


def trial_key(settings: Settings) -> str:
    """The settings' digest, a dash, and that of the code and the files that they are run with."""
    values = settings.model_dump_json(exclude=set(UNUSED_IN_REPLAY))
    code = ENGINE + "".join(seam.digest(section) for seam, section in plugins(settings))
    paths = settings.clustering.sectors, settings.selection.pairs_file
    files = [path.read_bytes() for p in paths if p and (path := as_path(p)).is_file()]
    return f"{_digest(values.encode())}-{_digest(code.encode(), *files)}"


def can_resume(settings: Settings) -> bool:
    """No key tells what a class from Python does now: it may use any of a notebook's variables."""
    return not any(seam.name(section) in GIVEN for seam, section in plugins(settings))


def settings_part(key: str) -> str:
    return key.partition("-")[0]


def scenario_key(scenario: Scenario) -> str:
    simulated = scenario.prices
    frame = json.dumps(
        (scenario.start, simulated.days, list(simulated.columns), simulated.stocks), default=str
    )
    digest = hashlib.sha256(frame.encode())
    members = vars(simulated.membership).values() if simulated.membership else ()
    for array in (simulated.close, simulated.traded, simulated.history.volume, *members):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]
