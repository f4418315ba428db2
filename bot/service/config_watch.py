"""Noticing that a restart would run other settings than the daemon does."""

from dataclasses import dataclass

from bot.core.config import SECRETS, Source, differences
from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.core.symbols import some

WATCH_SECONDS = 2


@dataclass
class ConfigWatch:
    source: Source
    running: Settings
    notice: str | None = None

    def look(self) -> None:
        path = self.source.path
        if path.exists() and not path.is_file():  # a pipe is read only once
            return
        try:
            found = differences(self.running, self.source.read())
        except InputError as error:
            self.notice = f"a restart would fail: {error}"
            return
        changes = [
            name if name in SECRETS else f"{name}: {old} -> {new}"
            for name, (old, new) in found.items()
        ]
        differs = f"{path.name} differs from what is running ({some(changes)}); restart to apply it"
        self.notice = differs if changes else None
