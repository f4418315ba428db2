"""The `pairsbot` command. Exit status: 0 done, 1 failed, 2 bad input."""

import gc
import sqlite3
import sys

import typer
from dotenv import load_dotenv

from bot.cli import alpaca, compare, history, inspect, operate, service, sweep
from bot.cli.options import one_line, with_shared_options
from bot.core.errors import InputError, PairsbotError

app = typer.Typer(
    help="Trade pairs of US stocks in an Alpaca paper account, or replay them on history.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"max_content_width": 120, "help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
data = typer.Typer(help="Download price history, or check it.", no_args_is_help=True)

for command in (
    service.demo,
    operate.init,
    alpaca.doctor,
    service.run,
    service.health,
    inspect.status,
    inspect.plan,
    inspect.explain,
    inspect.report,
    inspect.export,
    compare.drift,
    history.replay,
    history.scan,
    history.study,
    compare.compare,
    sweep.sweep,
    operate.pause,
    operate.resume,
    operate.flatten,
    operate.reconcile,
    operate.backup,
    operate.restore,
):
    app.command()(with_shared_options(command))
data.command()(with_shared_options(alpaca.fetch))
data.command()(with_shared_options(history.check))
app.add_typer(data, name="data")


def main() -> None:
    gc.set_threshold(50_000)  # we make many small values and few cycles: collect less often
    try:
        _load_environment()
        app(prog_name="pairsbot")
    except (PairsbotError, OSError, sqlite3.Error, MemoryError) as error:
        print(f"pairsbot: {_describe(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or leaving would take a last walk through every library's objects


def _load_environment() -> None:
    try:
        load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    except ValueError:
        raise InputError(".env cannot be read: save it as UTF-8 text") from None


def _describe(error: Exception) -> str:
    if isinstance(error, sqlite3.Error):
        return f"the database failed: {error}; if it is damaged, run `pairsbot restore`"
    return one_line(error) or "out of memory"
