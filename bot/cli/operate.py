"""The operator's commands. They work beside a running daemon, and without one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options
from bot.cli.options import DEFAULT_CONFIG, say
from bot.core.errors import InputError

if TYPE_CHECKING:
    from bot.core.settings import Settings

KEYS_FILE = Path(".env")
KEYS_TEMPLATE = """\
# The keys of an Alpaca PAPER account. Keep this file private.
APCA_API_KEY_ID=
APCA_API_SECRET_KEY=
"""

PairOrStock = Annotated[
    str | None, typer.Argument(help="A/B or a symbol; leave it out for the whole bot.")
]


def init(
    config: Annotated[Path, typer.Option(help="The file to write.")] = DEFAULT_CONFIG,
    preset: options.Preset = None,
    *,
    as_json: bool,
) -> None:
    """Write a commented config, and a .env file for the keys. Nothing is overwritten."""
    from bot.core.config import preset_path
    from bot.core.manual import example_config

    content = preset_path(preset).read_text(encoding="utf-8") if preset else example_config()
    if config.exists():
        raise InputError(f"{config} is there already; edit it, or name another with --config")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(content, encoding="utf-8")
    if not KEYS_FILE.exists():
        KEYS_FILE.touch(mode=0o600)
        KEYS_FILE.write_text(KEYS_TEMPLATE, encoding="utf-8")
    say(f"wrote {config}; put your paper keys in {KEYS_FILE}, then run `pairsbot doctor`", as_json)


def pause(name: PairOrStock = None, *, state: Path, config: "Settings", as_json: bool) -> None:
    """Open no more trades, or none in one pair or stock. Exits and stops go on."""
    say(_ask(state, config, "pause", name), as_json)


def resume(name: PairOrStock = None, *, state: Path, config: "Settings", as_json: bool) -> None:
    """End the bot's pause or drawdown halt, or the pause of one pair or stock."""
    say(_ask(state, config, "resume", name), as_json)


def flatten(
    pair: Annotated[str | None, typer.Argument(help="A/B; leave it out for all.")] = None,
    *,
    state: Path,
    config: "Settings",
    as_json: bool,
) -> None:
    """Close every trade and pause, or close one pair and rest it until the next reset."""
    say(_ask(state, config, "flatten", pair), as_json)


def reconcile(
    accept: Annotated[
        str | None,
        typer.Option(metavar="SYMBOL", help="Book the broker's position, and close its trades."),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take in pairsbot orders that this database lacks.")
    ] = False,
    *,
    state: Path,
    config: "Settings",
    as_json: bool,
) -> None:
    """Compare the book with the broker."""
    if accept and adopt:
        raise InputError("give --adopt first, and then --accept if a mismatch is left")
    action = "adopt" if adopt else "accept" if accept else "reconcile"
    say(_ask(state, config, action, accept), as_json)


def backup(*, state: Path, as_json: bool) -> None:
    """Copy the database to the state folder's backups/."""
    from bot.service.operator import back_up_now

    say(f"backed up to {back_up_now(state)}", as_json)


def restore(
    backup: Annotated[Path | None, typer.Argument(help="A backup; by default the latest.")] = None,
    *,
    state: Path,
    config: "Settings",
    as_json: bool,
) -> None:
    """With the daemon stopped: go back to a backup, take in newer orders, and pause."""
    from bot.service.operator import restore_and_adopt

    say(restore_and_adopt(state, config, backup), as_json)


def _ask(state: Path, settings: "Settings", action: str, argument: str | None = None) -> str:
    from bot.service.operator import ask

    return ask(state, settings, action, argument)
