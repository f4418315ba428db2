"""Whatever a plug-in or the file of pairs does, the daemon says so and its exits go."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from bot.core import plugin_timeout
from tests.faults.books import DUE, DUE_BLIND, PRICES, SETTINGS, exits, first_quick, moody_rule
from tests.support.command import wait_for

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


@pytest.fixture
def impatient(monkeypatch):
    for section in plugin_timeout.SECONDS:
        monkeypatch.setitem(plugin_timeout.SECONDS, section, 0.5)
    with plugin_timeout.plugin_timeouts():
        yield


def test_a_rule_that_never_returns_is_ended_and_the_stops_go(serve, tmp_path, impatient):
    before = set(threading.enumerate())
    rule, switch = moody_rule(tmp_path, failure="while True: pass")
    bot = serve(PRICES, SETTINGS | {"signal.rule": rule}).run_to(2)
    (worker,) = (one for one in set(threading.enumerate()) - before if one.name == "plug-in")
    switch.touch()
    assert exits(bot.run_to(5)) == DUE_BLIND and bot.warnings() == [(3, "rule")]
    assert "took over 0.5 seconds" in bot.attention
    wait_for(lambda: not worker.is_alive(), seconds=5)


@pytest.mark.parametrize("name", first_quick("Sizer", "Selector"))
@pytest.mark.parametrize("where", first_quick("in a call", "as it loads"))
def test_a_plugin_that_waits_for_ever_holds_up_no_exit(serve, mine, impatient, name, where):
    bot, waiting = serve(PRICES, SETTINGS).run_to(2), "__import__('time').sleep(1e6)"
    text = mine.read_text()
    mine.write_text(
        text + waiting if where == "as it loads" else text.replace("is_failing() e", f"{waiting} e")
    )
    own = f"{mine}:{name}"
    bot.restart(
        {"sizing.sizer": own} if name == "Sizer" else UNLISTED | {"selection.selector": own}
    )
    assert exits(bot.run_to(5)) == DUE and "took over 0.5 seconds" in bot.attention


def test_the_dashboard_s_call_of_a_plugin_takes_none_of_the_engine_s_time(impatient):
    both_inside = threading.Barrier(2)
    call = partial(plugin_timeout.in_time, "sizing", "called twice")
    call(both_inside.reset)  # a first call, as when it is loaded
    with ThreadPoolExecutor(1) as dashboard:
        other = dashboard.submit(call, both_inside.wait, 5)
        assert {call(both_inside.wait, 5), other.result()} == {0, 1}


def test_plan_answers_though_the_sizer_does_not(serve, mine, monkeypatch):
    bot = serve(PRICES, SETTINGS).run_to(3)
    mine.write_text(mine.read_text() + "__import__('time').sleep(1e6)")
    monkeypatch.setitem(plugin_timeout.SECONDS, "sizing", 0.1)
    stored = bot.store.journal.state().settings | {"sizing.sizer": f"{mine}:Sizer"}
    bot.store.journal.update(settings=stored)
    assert "took over 0.1 seconds" in str(bot.command("plan", "--json").json["notes"])


def test_the_file_of_pairs_may_vanish_and_be_edited(serve, tmp_path):
    path = tmp_path / "pairs.txt"
    path.write_text("AAA/BBB\nCCC/DDD\nEEE/FFF\n")
    settings = UNLISTED | {"selection.pairs_file": path, "selection.reset_days": 63}
    bot = serve(PRICES, settings).run_to(2)
    path.unlink()
    assert exits(bot.run_to(5)) == DUE and bot.warnings() == [(3, "reset_failed")]
    path.write_text("AAA/BBB\nCCC/DDD\nGGG/HHH\n")
    assert "GGG/HHH" in bot.run_to(6).exits()
