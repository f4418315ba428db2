"""Whatever a plug-in or the file of pairs does, the daemon says so and its exits go."""

import pytest

from tests.faults.books import DUE, PRICES, SETTINGS, exits, moody_rule

pytestmark = pytest.mark.usefixtures("rare_retries")

SOURCE = """
from pathlib import Path

import bot

def is_failing():
    return Path(__file__).with_suffix(".fails").exists()

class Selector(bot.Selector):
    def select(self, formation):
        return ["AAA/NOPE"] if is_failing() else {pairs}

class Sizer(bot.Sizer):
    def size(self, entries, book):
        return {{e.name: float("nan") if is_failing() else e.dollars for e in entries}}
"""
UNLISTED = SETTINGS | {"selection.pairs": []}


@pytest.fixture
def mine(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(SOURCE.format(pairs=SETTINGS["selection.pairs"]))
    return path


def test_a_selector_that_fails_leaves_the_old_pairs(serve, mine):
    bot = serve(PRICES, UNLISTED | {"selection.selector": f"{mine}:Selector"}).run_to(2)
    mine.with_suffix(".fails").touch()
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(3, "reset_failed")]  # the eve
    assert "AAA/NOPE" in bot.attention
    mine.with_suffix(".fails").unlink()
    assert bot.run_to(6).store.plans.last_reset().day == bot.days[6]


def test_a_sizer_that_fails_opens_nothing(serve, mine):
    bot = serve(PRICES, SETTINGS | {"sizing.sizer": f"{mine}:Sizer"}).run_to(2)
    mine.with_suffix(".fails").touch()
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(4, "sizer")]
    assert "GGG/HHH" not in bot.exits() and "has nan" in bot.attention
    mine.with_suffix(".fails").unlink()
    assert "GGG/HHH" in bot.run_to(6).exits() and "sizer" not in bot.attention


@pytest.mark.parametrize(
    ("setting", "day", "kind"),
    [("selection.selector", 2, "reset_failed"), ("sizing.sizer", 3, "sizer")],
)
def test_a_restart_without_the_plugins_file(serve, setting, day, kind):
    bot = serve(PRICES, SETTINGS).run_to(2)
    bot.restart((UNLISTED if kind == "reset_failed" else {}) | {setting: "gone.py:Mine"})
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(day, kind)]
    assert "gone.py" in bot.attention
    assert ("gone.py" in str(bot.command("plan", "--json").json["notes"])) == (kind == "sizer")


def test_a_rule_whose_stop_fails_still_converges(serve, tmp_path):
    rule, switch = moody_rule(tmp_path, "stop")
    bot = serve(PRICES, SETTINGS | {"signal.rule": rule}).run_to(2)
    switch.touch()
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(3, "rule")]


def test_the_file_of_pairs_may_vanish_and_be_edited(serve, tmp_path):
    path = tmp_path / "pairs.txt"
    path.write_text("AAA/BBB\nCCC/DDD\nEEE/FFF\n")
    settings = UNLISTED | {"selection.pairs_file": path, "selection.reset_days": 63}
    bot = serve(PRICES, settings).run_to(2)
    path.unlink()
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(3, "reset_failed")]
    path.write_text("AAA/BBB\nCCC/DDD\nGGG/HHH\n")
    assert "GGG/HHH" in bot.run_to(6).exits()
