"""The options that commands share, and the two ways in which they answer.

A command asks for shared options by a keyword-only parameter with one of the names in `SHARED`.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.core.record import plain

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bot.core.config import Source
    from bot.core.settings import Settings

DEFAULT_CONFIG = Path("pairsbot.toml")
DEFAULT_STATE = Path("state")

Config = Annotated[
    Path | None,
    typer.Option(envvar="PAIRSBOT_CONFIG", help="A TOML file; pairsbot.toml if there is one."),
]
Preset = Annotated[str | None, typer.Option(help="Start from a preset, such as galita-zhang.")]
Symbols = Annotated[str | None, typer.Option(help="Only these: A,B,... or a file.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting. Repeatable."),
]
State = Annotated[Path, typer.Option(envvar="PAIRSBOT_STATE", help="The state folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

PriceFiles = Annotated[list[Path], typer.Argument(help="Price files, or folders of them.")]
Start = Annotated[str | None, typer.Option(help="First day to trade. Earlier data is warm-up.")]
End = Annotated[str | None, typer.Option(help="Last day to trade.")]
From = Annotated[str | None, typer.Option("--start", help="First day to include.")]
Until = Annotated[str | None, typer.Option("--end", help="Last day to include.")]
Membership = Annotated[Path | None, typer.Option(help="Who was in the index when.")]
Benchmark = Annotated[
    str | None, typer.Option(help="A symbol in the prices, or a file; SPY if they have it.")
]
Page = Annotated[Path | None, typer.Option(help="Also write a page: an .html file or a folder.")]
Columns = Annotated[
    str | None,
    typer.Option(metavar="ROLE=NAME,...", help="What a header leaves in doubt: date=day,close=px."),
]


def overrides(symbols: str | None, assignments: list[str] | None) -> dict[str, Any]:
    from bot.core.config import parse_assignments

    changes = parse_assignments(assignments or [])
    if symbols is not None:
        from bot.market.lists import read_symbols

        changes["universe.symbols"] = read_symbols(symbols)
    return changes


def _source(
    config: Config = None, preset: Preset = None, symbols: Symbols = None, assignments: Set = None
) -> "Source":
    from bot.core.config import Source

    return Source(config, DEFAULT_CONFIG, preset, overrides(symbols, assignments))


def own_settings(
    config: Config = None, preset: Preset = None, symbols: Symbols = None, assignments: Set = None
) -> "Settings":
    return _source(config, preset, symbols, assignments).read()


def _config(config: Config = None, assignments: Set = None) -> "Settings":
    return own_settings(config, assignments=assignments)


def _state(state: State = DEFAULT_STATE) -> Path:
    return state


def _as_json(as_json: Json = False) -> bool:
    return as_json


# Each value is made by a function whose own parameters are the options.
SHARED: dict[str, Callable[..., object]] = {
    "settings": own_settings,
    "source": _source,  # for a command that reads them itself
    "config": _config,  # the settings, for a command that chooses no pairs
    "state": _state,
    "as_json": _as_json,
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with every option in its signature."""
    declared = signature(command).parameters.values()
    own = [one for one in declared if one.kind is not Parameter.KEYWORD_ONLY]
    shared = {
        one.name: signature(SHARED[one.name]).parameters for one in declared if one not in own
    }

    @wraps(command)
    def run(**given: object) -> None:
        made = {name: SHARED[name](*(given.pop(key) for key in shared[name])) for name in shared}
        command(**given, **made)

    options = [*own, *(option for group in shared.values() for option in group.values())]
    run.__dict__["__signature__"] = Signature(options)
    run.__annotations__ = {option.name: option.annotation for option in options}
    return run


def answer(value: Any, as_json: bool, view: "Callable[[Any], RenderableType]") -> None:
    """Print a command's result on stdout. Everything else goes to stderr."""
    if as_json:
        print(_json(value))
    else:
        from rich.console import Console

        Console(width=None if sys.stdout.isatty() else 160, highlight=False).print(view(value))


def say(message: str, as_json: bool, value: Any = None) -> None:
    """Answer in one line. As JSON that is `value`, or else the message."""
    print(_json(value or {"message": message}) if as_json else one_line(message))


def _json(value: Any) -> str:
    return json.dumps(plain(value), default=str, allow_nan=False)


def one_line(message: object) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(message)).split())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the steps done and the steps in all."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
