"""Is the daemon well? It writes a small file every few seconds, which anyone can read."""

import json
import time
from contextlib import suppress
from pathlib import Path

from bot.core.files import write_text
from bot.core.health import Health

HEARTBEAT = "heartbeat.json"
BEAT_SECONDS = 2
SILENT_AFTER_SECONDS = 60
NOT_RUNNING = Health(False, "the daemon is not running")


def write_heartbeat(folder: Path, health: Health) -> None:
    with suppress(OSError):  # on a full disk the file goes stale, which tells the same story
        write_text(folder / HEARTBEAT, json.dumps({"at": time.time(), **health._asdict()}))


def clear_heartbeat(folder: Path) -> None:
    with suppress(OSError):
        (folder / HEARTBEAT).unlink()


def read_health(folder: Path) -> Health:
    try:
        beat = json.loads((folder / HEARTBEAT).read_text(encoding="utf-8"))
        silence = time.time() - beat.pop("at")
    except (OSError, ValueError):
        return NOT_RUNNING
    if silence > SILENT_AFTER_SECONDS:
        return Health(False, f"the daemon has shown no sign of life for {silence / 60:.0f} minutes")
    return Health(**beat)
