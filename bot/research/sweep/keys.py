"""Names for a scenario and a trial: digests of all that a result depends on."""

import hashlib
import json
from pathlib import Path

from bot.core.settings import Settings
from bot.research.scenario import Scenario
from bot.research.sweep.grid import UNUSED_IN_REPLAY
from bot.strategy.user_rules import loaded_rule


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]


# Read once, as the code is: a later edit does not change what this process runs.
ENGINE = _digest(*map(Path.read_bytes, sorted(Path(__file__).parents[2].rglob("*.py"))))


def trial_key(settings: Settings) -> str:
    """The settings' digest, a dash, and that of the code and the files that they are run with."""
    values = settings.model_dump_json(exclude=set(UNUSED_IN_REPLAY))
    code = ENGINE + loaded_rule(settings.signal.rule).digest
    path = settings.clustering.sectors
    sectors = path.read_bytes() if path and path.is_file() else b""
    return f"{_digest(values.encode())}-{_digest(code.encode(), sectors)}"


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
