"""The operator's finer controls, on a daemon that trades through the SDK."""

import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import time

import pytest

from bot.analytics.results import Results
from bot.core.decision import Choice
from bot.service.operator import ask
from tests.support.command import pairsbot, wait_for
from tests.support.contexts import flat, prices_of, stretched

# Each pair opens on day 1, closes on day 3, and has a signal again from day 4.
Z = [3, 3, -0.5, 4, 4, 4, 4, 4, 4]
PRICES = prices_of({"AAA": stretched(Z), "BBB": flat(9), "CCC": stretched(Z), "DDD": flat(9)})
TWO = {"selection.pairs": ["AAA/BBB", "CCC/DDD"], "stops.retest_z": "off"}


def entries(bot, pair):
    return [
        bot.days.index(t.entered) for t in bot.book.trades() if t.pair.name == pair and t.opened
    ]


def messages(bot, kind):
    return [event.message for event in bot.store.journal.events_of(kind)]


@pytest.mark.parametrize("name", ["bbb/aaa", "aaa", "BBB"])
def test_a_paused_pair_exits_and_stays_shut_across_restarts_and_resets(serve, name):
    bot = serve(PRICES, TWO | {"selection.reset_days": 5}).run_to(1)
    assert "spelling" not in bot.ask("pause", name).answer
    assert "still paused" in bot.ask("resume").answer
    bot.restart().run_to(4).restart().run_to(6)
    assert len(bot.store.plans.resets()) == 2 and bot.exits()["AAA/BBB"] == (3, "converged")
    assert (entries(bot, "AAA/BBB"), entries(bot, "CCC/DDD")) == ([1], [1, 4])
    assert bot.command("explain", "AAA/BBB", "--json").json["reason"] == "pair_paused"
    assert len(bot.status["paused_names"]) == 1 and not bot.status["paused"]
    assert messages(bot, "summary")[4].endswith("2 wanted, 1 opened, 1 skipped (1 pair paused)")

    assert bot.ask("resume", name).ok
    assert entries(bot.run_to(7), "AAA/BBB") == [1, 7]


def test_an_excluded_stock_exits_and_stays_shut_across_restarts_and_resets(serve):
    bot = serve(PRICES, TWO | {"selection.reset_days": 3}).run_to(1)
    bot.restart({"universe.exclude": "bbb"}).run_to(4).restart().run_to(7)
    assert bot.exits()["AAA/BBB"] == (3, "converged")
    assert (entries(bot, "AAA/BBB"), entries(bot, "CCC/DDD")) == ([1], [1, 4])
    assert "BBB is outside the universe: never" in bot.command("explain", "AAA/BBB").out


@pytest.mark.parametrize("is_excluded", [False, True])
def test_an_entry_that_waits_in_the_queue_is_given_up(serve, is_excluded):
    bot = serve(PRICES, TWO).run_to(1, time(9, 34))
    bot.clock.skip_to((due := bot.daemon.engine.next()).at)
    bot.daemon.engine.run(due)
    assert len(bot.book.unsettled()) == 2 and not bot.broker.positions()
    if is_excluded:
        bot.restart({"universe.exclude": ["AAA"]})
    else:
        bot.ask("pause", "AAA")
    assert set(bot.run_to(1).broker.positions()) == {"CCC", "DDD"}
    assert messages(bot, "summary")[-1].endswith("2 wanted, 1 opened, 1 unfilled")


def test_a_slip_in_a_name_is_pointed_out(serve):
    bot = serve(PRICES, TWO).run_to(0)
    bot.release()
    assert "check the spelling" in bot.command("pause", "AAB").out
    for command, cause in [("resume AAA", "these have: AAB"), ("pause A/A", "not a pair")]:
        outcome = bot.command(*command.split())
        assert outcome.status == 2 and cause in outcome.err


def test_the_skipped_counts_are_the_stored_decisions(serve):
    bot = serve(PRICES, TWO | {"sizing.leg": 0.1, "risk.max_symbol": 1, "risk.max_gross": 0.3})
    bot.run_to(5).ask("pause", "CCC")
    bot.run_to(7)
    decisions = [one for day in bot.days[:8] for one in bot.store.plans.decisions(day)]
    stored = Counter(one.reason for one in decisions if one.choice is Choice.SKIP)
    found = Results(bot.store)
    assert found.summary["skipped"] == stored == {"gross_limit": 4, "pair_paused": 2}
    assert (
        found.figures.entries.words
        == "8 wanted, 2 opened, 6 skipped (4 gross limit, 2 pair paused)"
    )


@pytest.mark.parametrize(
    "change",
    [
        "sizing.leg=0.05",
        "signal.entry=3.5",
        "universe.exclude=AAA",
        "account.capital=50000",
        "risk.max_gross=0.06",
    ],
)
def test_plan_set_shows_what_a_restart_then_does_and_changes_nothing(serve, change):
    def dump():
        with closing(sqlite3.connect(bot.folder / "state.db")) as db:
            return list(db.iterdump())

    bot = serve(PRICES, TWO).run_to(0)
    before, current = dump(), bot.command("plan", "--json").json
    command = ["plan", "--state", bot.folder, "--set", change]
    tried = pairsbot(*command, "--json", **bot.environment).json
    assert change.partition("=")[0] in pairsbot(*command, **bot.environment).out
    assert dump() == before and not bot.broker.records.reports
    assert tried["orders"] != current["orders"] and tried["effect"]["orders"]
    planned = {o["symbol"]: o["qty"] * (1 if o["side"] == "buy" else -1) for o in tried["orders"]}
    assert bot.restart(dict([change.split("=")])).run_to(1).broker.positions() == planned


def test_a_request_is_answered_if_the_daemon_ends_before_it_looks(serve):
    bot = serve(PRICES, TWO).run_to(0)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(ask, bot.folder, bot.context.settings, "pause")
        wait_for(bot.store.journal.open_requests)
        bot.release()
        assert answer.result().startswith("paused")
