"""Checking a set-up before the daemon is left alone with it. Each finding says how to fix it."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from dotenv import dotenv_values

from bot.brokers.alpaca.keys import KEY_ID, SECRET_KEY, read_keys
from bot.core.errors import InputError, PairsbotError, Unavailable
from bot.core.settings import Settings
from bot.core.words import counted
from bot.engine.startup import refuse_other_mode
from bot.service.access import Access
from bot.service.alerts import receivers
from bot.service.doctor_alpaca import Note, check_alpaca
from bot.service.health import read_health
from bot.store.store import DATABASE, visit
from bot.store.store import connect as open_database
from bot.strategy.strategy import Strategy

KEYS_FILE = Path(".env")
MIN_FREE_BYTES = 500_000_000


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "problem"]  # the bot works in spite of a note
    message: str


def examine(read: Callable[[], Settings], folder: Path, test_alerts: bool = False) -> list[Finding]:
    """Every check that can be made. Those that rest on one that failed are left out."""
    findings: list[Finding] = []

    def passes(name: str, look: Callable[[], str]) -> bool:
        try:
            found = look()
            findings.append(Finding(name, "note" if isinstance(found, Note) else "ok", str(found)))
        except Unavailable as error:
            advice = "" if isinstance(error, InputError) else "; check the network and try again"
            findings.append(Finding(name, "problem", f"{error}{advice}"))
        except PairsbotError as error:
            findings.append(Finding(name, "problem", str(error)))
        return findings[-1].status != "problem"

    has_config = passes("config", lambda: _config(read()))
    has_state = passes("state", lambda: _state(folder))
    passes("disk", lambda: _disk(folder))
    has_keys = passes("keys", _keys)
    if not has_config:
        return findings
    settings = read()
    if has_keys:
        check_alpaca(passes, settings, folder, has_state)
    passes("dashboard", lambda: _dashboard(settings, folder))
    passes("alerts", lambda: _alerts(settings, test_alerts))
    return findings


def _config(settings: Settings) -> str:
    Strategy(settings).check()  # it loads the sectors file and the user's plug-ins
    return "the settings are valid"


def _state(folder: Path) -> str:
    try:
        tempfile.TemporaryFile(dir=_nearest_existing(folder)).close()
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; "
            "give this user the folder, or name another with --state"
        ) from error
    if not (folder / DATABASE).exists():
        return f"{folder} can be written; the first run makes the database"
    open_database(folder / DATABASE, thorough=True).connection.close()
    with visit(folder) as store:
        refuse_other_mode(store, "paper")
    return f"{folder / DATABASE} is whole"


def _disk(folder: Path) -> str:
    free = shutil.disk_usage(_nearest_existing(folder)).free
    if free < MIN_FREE_BYTES:
        raise InputError(
            f"only {free / 1e6:.0f} MB are free for {folder}: "
            f"clear {MIN_FREE_BYTES / 1e6:.0f} MB for the database and its backups"
        )
    return f"{free / 1e9:.1f} GB are free"


def _nearest_existing(folder: Path) -> Path:
    return next(filter(os.path.exists, (folder, *folder.absolute().parents)))


def _keys() -> str:
    try:
        read_keys()
    except InputError as error:
        raise InputError("; ".join([str(error), *_misplaced_keys()])) from None
    if misplaced := list(_misplaced_keys()):
        return Note("; ".join(misplaced))
    return f"{KEY_ID} and {SECRET_KEY} are set"


def _misplaced_keys() -> Iterator[str]:
    in_file = dotenv_values(KEYS_FILE, encoding="utf-8-sig", interpolate=False)
    for name in (KEY_ID, SECRET_KEY):
        if in_file.get(name) and in_file[name] != os.environ.get(name, in_file[name]):
            yield f"{name} in the environment hides the one in .env: unset it to use that"
    if not (os.environ.get(KEY_ID) and os.environ.get(SECRET_KEY)):
        if Path(".env.txt").is_file():
            yield "rename .env.txt to .env"
        if any(name.startswith("ALPACA_") for name in os.environ):
            yield f"ALPACA_... variables are not read: name them {KEY_ID} and {SECRET_KEY}"


def _dashboard(settings: Settings, folder: Path) -> str:
    host, port = settings.dashboard.host, settings.dashboard.port
    if not settings.dashboard.enabled:
        return "it is turned off"
    token_file = settings.dashboard.token_file
    if token_file is None or (folder / token_file).exists():  # else the first run makes a token
        Access.of(settings.dashboard, folder)
    if read_health(folder).running:
        return "the running daemon serves it"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error}): change dashboard.port or dashboard.host"
        ) from error
    return f"{host}:{port} is free"


def _alerts(settings: Settings, send_test: bool) -> str:
    if not settings.alerts.urls:
        return Note("none is set, so trouble shows only in the log: set PAIRSBOT_ALERTS__URLS")
    for receiver in receivers(settings.alerts):
        if send_test and not receiver.send(settings.account.name, "A test from `pairsbot doctor`."):
            raise InputError(f"{receiver.name} did not take a message: check it, and the network")
    outcome = "each got a test message" if send_test else "--test-alerts sends each a message"
    return f"{counted(len(settings.alerts.urls), 'address')} can be read; {outcome}"
