"""The benchmarks leave out no command and no public function."""

import inspect

import bot
from benchmarks import breadth
from benchmarks.inputs import Case
from bot.cli.main import app, data

BESIDE_THEIR_PEERS = {"study", "compare"}  # in benchmarks/research.py


def test_each_command_is_timed():
    commands = {one.callback.__name__ for one in app.registered_commands}
    commands |= {f"data {one.callback.__name__}" for one in data.registered_commands}
    timed = {*breadth.COMMANDS, *breadth.ON_THE_FAKE_SERVER}
    assert commands - timed == BESIDE_THEIR_PEERS


def test_each_function_is_timed(tmp_path):
    functions = {name for name in bot.__all__ if inspect.isfunction(getattr(bot, name))}
    assert functions - set(breadth.functions(Case(tmp_path, 1, 2, 1))) == BESIDE_THEIR_PEERS
