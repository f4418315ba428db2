"""The manual's Python examples run, and its commands, settings and links exist."""

import re
import shlex
from pathlib import Path

import pytest

from bot.core.config import known_name
from bot.core.settings import Settings
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from tests.support.command import pairsbot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page != TUTORIAL],
    ids=lambda page: page.name,
)
def test_the_python_examples_run(page):
    prices = synthetic_market(stocks=12, days=280, pairs=2, breaking=0).prices
    for name in ("prices/all.csv", "spy.csv"):
        write_prices(prices, name)
    assert pairsbot("replay", "spy.csv", "--out", "all").status == 0
    for example in blocks(page, "python"):
        names = {}
        exec(example, names)
        assert len(names) > 1


def test_the_tutorial_ends_with_the_daemon_sending_the_winner_s_orders():
    making, plugins, notebook = blocks(TUTORIAL, "python")
    assert all(part.count("\n") < 30 for part in plugins.split("\nclass "))
    exec(making, {})
    Path("mine.py").write_text(plugins)
    Path("mine.toml").write_text(*blocks(TUTORIAL, "toml"))
    lines = [
        shlex.split(line, comments=True) for line in "".join(blocks(TUTORIAL, "sh")).splitlines()
    ]
    offline = [words[1:] for words in lines if not {"fetch", "run", "--state"} & set(words)]
    found = {words[0]: pairsbot(*words, "--json").json for words in offline}

    assert found["study"]["pair"] == found["scan"]["pairs"][0]["pair"] and found["study"]["trades"]
    assert len({one["orders_hash"] for one in found["compare"]["strategies"]}) == 3
    replayed = pairsbot("replay", "prices.parquet", "--config", "sweep/best.toml", "--json").json
    assert found["demo"]["orders_hash"] == replayed["orders_hash"] and replayed["trades"] > 10
    assert found["sweep"]["best"]["orders_hash"] == replayed["orders_hash"]
    exec(notebook, names := {})
    assert names["swept"].summary["best"] == found["sweep"]["best"]
    assert names["swept"].trials["orders_hash"].nunique() == 3


@each_page
def test_each_command_takes_the_options_that_it_is_shown_with(page):
    for line in re.findall(r"^pairsbot (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        words = shlex.split(line, comments=True)
        usage = pairsbot(*words[: 2 if words[0] == "data" else 1], "--help")
        assert usage.status == 0, line
        assert all(word in usage.out for word in words if word.startswith("--")), line


@each_page
def test_settings_and_links_exist(page):
    text, sections = page.read_text(encoding="utf-8"), "|".join(Settings.model_fields)
    for name in re.findall(rf"`((?:{sections})\.(?!md|py)[a-z_]+)", text):
        assert known_name(name)
    for target in re.findall(r"]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
