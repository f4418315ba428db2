"""The controls, the words and the screens, under the joint portfolio."""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from datetime import time

import pytest

import bot
from bot.analytics.explain import explain
from bot.analytics.results import Results
from bot.core.config import as_settings
from bot.core.decision import Choice
from bot.core.reasons import Reason
from bot.engine.startup import start
from bot.market.synthetic import synthetic_market
from bot.research.drift import drift
from bot.store.queries import snapshot
from bot.strategy.strategy import Strategy
from tests.support.command import pairsbot
from tests.support.contexts import ask, run_to, started_context, trading_day

PRICES = synthetic_market(1, stocks=48, days=200, pairs=16).prices
WIDE = {"selection.formation_days": 120, "selection.max_pvalue": 0.3, "signal.entry": 1.0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("joint")
    bot.replay(PRICES, WIDE, out=out)
    return out


def restarted(context, changes):
    settings = as_settings(WIDE | changes)
    context = replace(context, settings=settings, strategy=Strategy(settings))
    context.market.costs = settings.costs
    start(context, "replay", {})
    return context


def decisions(store):
    return {day.day: store.plans.decisions(day.day) for day in store.journal.days()}


@pytest.mark.parametrize("is_excluded", [False, True])
def test_a_barred_stock_opens_nothing_and_its_trades_end(folder, is_excluded):
    context = run_to(started_context(PRICES, WIDE), 10)
    day, held = trading_day(context, 10), context.store.book.held()
    with snapshot(folder) as free:
        later = Counter(s for t in free.book.trades() if t.entered > day for s in t.pair.key)
    stock = next(symbol for symbol, _ in later.most_common() if symbol in held)
    changes = {"universe.exclude": [stock]} if is_excluded else {}
    if not is_excluded:
        ask(context, "pause", stock)
    store = run_to(restarted(context, changes), 79).store

    own = [trade for trade in store.book.trades() if stock in trade.pair.key]
    assert all(trade.entered <= day for trade in own)
    assert any(trade.exited and trade.exited > day for trade in own)
    skips = Counter(d.reason for on in decisions(store).values() for d in on if d.choice == "skip")
    assert Results(store).summary["skipped"] == skips
    assert is_excluded or skips[Reason.PAIR_PAUSED]


def test_drift_follows_a_busy_operator():
    context = run_to(started_context(PRICES, WIDE), 8, time(12))
    pair = next(iter(context.store.book.active().values())).pair
    ask(context, "flatten", pair.name)
    context = restarted(run_to(context, 15, time(9)), {"portfolio.risk": 0.02, "costs.fill_bps": 9})
    ask(run_to(context, 20), "pause", pair.y)
    context = restarted(run_to(context, 30), {"portfolio.method": "independent"})
    ask(run_to(context, 40, time(11)), "flatten")
    ask(run_to(context, 45), "resume")
    found = drift(run_to(restarted(context, {}), 60).store, PRICES)
    assert (found.drifted, len(found.actions), len(found.settings_changed)) == (False, 4, 3)


def test_explain_s_numbers_bear_out_each_decision(folder):
    seen = set()
    with snapshot(folder) as store:
        for day, made in list(decisions(store).items())[::8]:
            for d in {(d.reason, d.overlapped is None): d for d in made if d.gain}.values():
                (step,) = explain(store, d.pair, day).steps
                words = r"gain (\S+) bp a day, (less|plus) (\S+) .* makes (\S+); .*? is ([^;]+)"
                gain, sign, risk, net, hurdle = re.search(words, step.evidence).groups()
                risk = float(risk) if sign == "less" else -float(risk)
                assert float(gain) - risk == pytest.approx(float(net), abs=0.011)
                if d.choice is not Choice.SKIP and net != hurdle:
                    assert (float(net) > float(hurdle)) == (d.choice in (Choice.ENTER, Choice.HOLD))
                seen.add(d.reason)
                if named := re.search(r"already (long|short) (\w+), in (\w+)/(\w+)", step.evidence):
                    way, stock, y, x = named.groups()
                    trade = max(
                        (t for t in store.book.trades_of(y, x) if t.entered <= day),
                        key=lambda t: t.id,
                    )
                    assert trade.long_and_short[way == "short"].symbol == stock in d.key
                    assert (trade.exited or day.max) > day and "passed over" in step.sentence
                    seen.add("a trade")
    assert seen >= {"worth_opening", "worth_keeping", "not_worth_keeping", "not_worth", "a trade"}


def test_status_fits_a_screen_and_json_has_every_trade(folder):
    shown = pairsbot("status", "--state", folder).out.splitlines()
    found = pairsbot("status", "--state", folder, "--json").json
    assert len(found["open_trades"]) + len(found["watched"]) > 100 and len(shown) <= 35
    assert any(f"10 of {len(found['open_trades'])}" in line for line in shown)


def test_plan_set_reads_prices_only_for_a_change_that_needs_them(folder, tmp_path):
    def entries(*options):
        found = pairsbot("plan", "--state", folder, "--json", *options).json
        return [d["pair"] for d in found["decisions"] if d["choice"] == "enter"]

    bold = ["--set=portfolio.risk=0.1", "--set=sizing.leg=0.005"]
    assert entries(*bold) and not entries(*bold, "--set=signal.entry=100")
    stock = entries(*bold)[0].partition("/")[0]
    change = [*bold, f"--set=universe.exclude={stock}"]
    assert "needs prices" in pairsbot("plan", "--state", folder, *change).err
    PRICES.close.to_csv(tmp_path / "prices.csv")
    without = entries(*change, tmp_path / "prices.csv")
    assert without and not any(stock in pair for pair in without)


def test_looking_imports_no_heavy_library(folder):
    commands = [
        ["status"],
        ["plan"],
        ["plan", "--set=portfolio.risk=0.05"],
        ["explain", "ZZAA/ZZAB"],
    ]
    script = (
        "import sys; from bot.cli.main import app\n"
        f"for one in {commands}: app([*one, '--state', sys.argv[1]], standalone_mode=False)\n"
        "sys.exit(sorted({'pandas', 'numba', 'scipy'} & sys.modules.keys()) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_demo_s_output_fits_a_screen(tmp_path):
    PRICES.close.to_csv(tmp_path / "prices.csv")
    options = [f"--set={name}={value}" for name, value in WIDE.items()]
    status, out, err = pairsbot(
        "demo", "--prices", tmp_path / "prices.csv", "--end=2021-08-15", *options
    )
    assert status == 0 and "opened" in err and "wanted" in out
    assert len((out + err).splitlines()) <= 35
