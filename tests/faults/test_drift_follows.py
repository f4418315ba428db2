"""What the operator did is no drift: the replay is given it too."""

from datetime import time

import pytest

from bot.research.drift import drift
from tests.faults.test_controls import PRICES, TWO
from tests.support.command import pairsbot


@pytest.mark.parametrize("hour", [time(6), time(9), time(12), time(23)])
@pytest.mark.parametrize(
    "change", [{"signal.entry": 3.5}, {"sizing.leg": 0.05}, {"universe.exclude": ["AAA"]}]
)
def test_a_change_of_settings(serve, change, hour):
    bot = serve(PRICES, TWO).run_to(1, hour).restart(change).run_to(6)
    found = drift(bot.store, PRICES)
    assert (found.drifted, found.settings_changed) == (False, [bot.days[1]]) and found.pnl


def test_a_late_start_trades_the_day_on_its_new_settings(serve):
    bot = serve(PRICES, TWO).run_to(0)
    bot.clock.skip_to(bot.at(1, time(10)))
    bot.restart({"sizing.leg": 0.05}).run_to(6)
    assert not drift(bot.store, PRICES).drifted


@pytest.mark.parametrize("hour", [time(9), time(9, 35), time(14), time(16, 10)])
@pytest.mark.parametrize("command", ["flatten", "flatten AAA/BBB", "pause CCC"])
def test_a_command_is_followed_and_named(serve, command, hour):
    bot = serve(PRICES, TWO).run_to(2, hour)
    assert bot.ask(*command.split()).ok
    bot.run_to(5).ask("resume")
    found = drift(bot.run_to(7).store, PRICES)
    assert not found.drifted
    assert [(a.date, a.command) for a in found.actions] == [
        (bot.days[2], command),
        (bot.days[5], "resume"),
    ]


def test_a_deposit_and_a_cap_on_capital(serve):
    bot = serve(PRICES, TWO).run_to(0)
    bot.fake.deposit(100_000)
    bot.run_to(3).restart({"account.capital": 60_000}).run_to(6)
    found = drift(bot.store, PRICES)
    assert len({round(t.leg_value, -9) for t in bot.book.trades()}) == 2
    assert not found.drifted


def test_the_command_names_a_flatten_and_set_changes_the_replay(serve):
    bot = serve(PRICES, TWO).run_to(2)
    bot.ask("flatten", "AAA/BBB")
    command = ["drift", "--state", bot.run_to(5).folder]
    shown = pairsbot(*command, **bot.environment).out
    assert f"flatten AAA/BBB on {bot.days[2]}" in shown and "No drift" in shown
    other = pairsbot(*command, "--set=signal.entry=3.5", "--json", **bot.environment).json
    assert other["decisions"][0]["replay"] == "wait: inside_band"
