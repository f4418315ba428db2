"""The Python names give what the commands do, and show themselves."""

import ast
from pathlib import Path

import plotly.graph_objects as go
import pytest

import bot
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from tests.support.command import pairsbot

PRICES = synthetic_market(3, stocks=12, days=260, pairs=4, breaking=0).prices
SHORT = {"selection.formation_days": 100}
SET = ("--set", "selection.formation_days=100")
GRID = {"costs.fill_bps": [0, 5.5], "stops.max_loss": [None, 0.02]}
CASES = {
    "replay": (lambda prices: bot.replay(prices, SHORT), []),
    "scan": (lambda prices: bot.scan(prices, SHORT, date="2021-09-01"), ["--date", "2021-09-01"]),
    "study ZZAA/ZZAB": (lambda prices: bot.study("ZZAA/ZZAB", prices, SHORT), []),
    "compare": (
        lambda prices: bot.compare(prices, {"current": SHORT, "default": SHORT}),
        ["--with", "default"],
    ),
    "sweep": (
        lambda prices: bot.sweep(prices, GRID, SHORT, jobs=1),
        ["--jobs", 1, "--grid", "costs.fill_bps=0,5.5", "--grid", "stops.max_loss=off,0.02"],
    ),
}


@pytest.mark.parametrize("command", CASES)
def test_a_result_has_its_command_s_json_and_text_and_its_page_s_charts(command):
    write_prices(PRICES, "prices.parquet")
    call, options = CASES[command]
    found, line = call("prices.parquet"), [*command.split(), "prices.parquet", *SET, *options]
    assert found.summary == pairsbot(*line, "--json").json
    assert repr(found).split()[:12] == pairsbot(*line).out.split()[:12]
    assert found.plot() == found.plot(found.charts[0])
    for name in found.charts:  # Plotly refuses a key or a colour that it does not know
        assert isinstance(figure := found.plot(name), go.Figure) and len(figure.data[0].y)
    with pytest.raises(bot.InputError, match=found.charts[0]):
        found.plot("nonsense")


def test_a_name_stays_text_in_a_figure():
    found = bot.compare(PRICES, {"<b>[red]": SHORT, "other": SHORT})
    first = found.plot().data[0]
    assert first.name == "&lt;b&gt;[red]" and "<b>[red]" in repr(found)
    assert first.y[-1] == pytest.approx(found.table.total_return.iloc[0], abs=1e-5)


def test_type_checkers_see_every_name():
    tree = ast.parse(Path(bot.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    seen = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert seen == {name: getattr(bot, name).__module__ for name in dir(bot)}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bot.sweep(PRICES, ["sizing.leg=1"]), "maps settings"),
        (lambda: bot.sweep(PRICES, {"sizing.leg": 0.01}), "a list of values"),
        (lambda: bot.sweep(PRICES, {"sizing.lag": [0.01]}), "sizing.leg"),
        (lambda: bot.sweep(PRICES, GRID, periods=1), "2 periods"),
        (lambda: bot.compare(PRICES, "default"), "not 1"),
        (lambda: bot.scan(PRICES, 5), "a preset, a file or a mapping"),
        (lambda: bot.study(("ZZAA", "ZZAB"), PRICES), "not a pair"),
        (lambda: bot.load_results("nowhere"), "no pairsbot database"),
    ],
)
def test_bad_input_raises_input_error(call, words):
    with pytest.raises(bot.InputError, match=words):
        call()
