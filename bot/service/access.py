"""Who may see the dashboard: the token, and the names that it answers to."""

import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from bot.core.errors import InputError
from bot.core.sections import DashboardSettings


@dataclass(frozen=True, repr=False)
class Access:
    token: str | None
    names: frozenset[str]

    @classmethod
    def of(cls, settings: DashboardSettings, folder: Path) -> Self:
        """Refuses settings that would let another machine in without a token."""
        token = settings.token.get_secret_value().strip() if settings.token else None
        if not token and settings.token_file is not None:
            token = _token_in(folder / settings.token_file)
        if not token and (settings.names or not _is_loopback(settings.host)):
            cause = "dashboard.names" if settings.names else f"dashboard.host = {settings.host!r}"
            raise InputError(
                f"{cause} lets other machines in, so it needs a token: "
                "set PAIRSBOT_DASHBOARD__TOKEN or dashboard.token_file"
            )
        names = {"localhost", settings.host, *settings.names}
        return cls(token or None, frozenset(name.lower() for name in names))

    def knows(self, host_header: str) -> bool:
        """A web page can point a name of its own at us. It cannot do that with a bare address."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            return name in self.names or ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return False

    def admits(self, offered: str | None) -> bool:
        if self.token is None:
            return True
        return secrets.compare_digest((offered or "").encode(), self.token.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _token_in(path: Path) -> str:
    """A missing or blank file gets a new token, which only its owner may read."""
    try:
        token = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        if not token:
            token = secrets.token_urlsafe(24)
            path.touch(mode=0o600)
            path.chmod(0o600)
            path.write_text(f"{token}\n", encoding="utf-8")
        return token
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"cannot use dashboard.token_file {path}: {cause}") from None
