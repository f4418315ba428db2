"""`explain` against the CSV files, the raw prices and statsmodels, none of which it reads."""

import itertools
import random
from collections import Counter
from datetime import time, timedelta

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import coint

from bot.analytics.explain import explain
from bot.core.broker import Asset
from bot.core.session import moment
from bot.store.queries import snapshot
from tests.analytics.conftest import SETTINGS
from tests.analytics.test_status import look_ahead
from tests.support.command import pairsbot
from tests.support.contexts import ask, run_to, scripted_context, trading_day

FORMATION = SETTINGS["selection.formation_days"]


def formation(prices, day):
    return prices.close.loc[: pd.Timestamp(day) - timedelta(days=1)].tail(FORMATION)


def step_of(found, trade_id):
    (step,) = [step for step in found.steps if step.trade_id == trade_id]
    return step


def test_every_trade_is_explained_by_what_the_prices_did(folder, prices):
    trades = pd.read_csv(folder / "trades.csv", parse_dates=["entry_date", "exit_date"])
    assert set(trades.exit_reason) >= {"converged", "time_limit", "retest_stop", "loss_stop"}
    with snapshot(folder) as store:
        for trade in trades.itertuples():
            y, x = trade.pair.split("/")
            found = explain(store, f"{trade.short}/{trade.long}".lower(), trade.entry_date.date())
            entry = step_of(found, trade.id)
            band = formation(prices, found.selection.reset)
            band = np.log(band[y] / band[x])
            assert (entry.choice, found.selection.reason) == ("enter", "chosen")
            assert entry.decision.z == pytest.approx(
                (entry.decision.state - band.mean()) / band.std(ddof=0)
            )
            assert 2 < abs(entry.decision.z) < 3
            assert f"long {trade.long}, short {trade.short}" in entry.evidence
            if pd.isna(trade.exit_date):
                continue

            leaving = step_of(explain(store, trade.pair, trade.exit_date.date()), trade.id)
            assert (leaving.choice, leaving.reason) == ("closed", trade.exit_reason)
            logs = np.log(formation(prices, trade.exit_date))
            if trade.exit_reason == "converged":
                assert (logs[y].iloc[-1] - logs[x].iloc[-1] - band.mean()) * entry.decision.z <= 0
            elif trade.exit_reason == "time_limit":
                assert len(prices.close.loc[trade.entry_date : trade.exit_date]) - 1 == 15
                assert "day 15 of 15" in leaving.evidence
            elif trade.exit_reason == "retest_stop":
                assert f"p = {coint(logs[y], logs[x])[1]:.4f}" in leaving.evidence
            else:
                assert leaving.decision.pnl <= -0.035 * (trade.long_value + trade.short_value) / 2


def test_pairs_that_never_traded_get_the_fate_that_the_prices_bear_out(folder, prices):
    traded, seen = set(pd.read_csv(folder / "trades.csv").pair), Counter()
    pairs = [p for p in itertools.combinations(prices.close, 2) if "/".join(p) not in traded]
    neighbours = [(y, x) for y, x in pairs if len(prices.close.loc[:, y:x].columns) <= 4]
    dice = random.Random(0)
    with snapshot(folder) as store:
        for y, x in dice.sample(pairs, 40) + neighbours * 2:
            reset = dice.choice(store.plans.resets())
            found = explain(store, f"{x}/{y}", reset.day + timedelta(days=9))
            fate, window = found.selection, formation(prices, reset.day)
            reason = fate.reason
            seen[reason] += 1
            assert fate.reset == reset.day and not found.trades
            assert found.reason == reason or reason == "chosen"
            kept = (window * prices.volume.loc[window.index]).median().nlargest(44).index
            assert (reason == "thinly_traded") == (y not in kept or x not in kept)
            if reason == "thinly_traded":
                continue
            screening = store.plans.screening(reset)
            cluster = dict(zip(screening.symbols, screening.clusters, strict=True))
            assert (reason == "not_tested") == (cluster[y] != cluster[x] or cluster[y] < 0)
            if reason != "not_tested" and seen[reason] <= 20:
                pvalue = coint(np.log(window[y]), np.log(window[x]))[1]
                assert fate.pvalue == pytest.approx(pvalue, abs=1e-6)
                assert (reason == "not_cointegrated") == (pvalue >= 0.05)
            if reason == "symbol_full":
                rival = next(pair for pair in reset.pairs if {y, x} & {pair.y, pair.x})
                assert rival.name in fate.evidence
    assert set(seen) >= {"thinly_traded", "not_tested", "not_cointegrated", "symbol_full"}


def told(context, number=None):
    day = None if number is None else trading_day(context, number)
    return [(s.choice, s.reason) for s in explain(context.store, "bbb/aaa", day).steps]


def test_a_signal_that_was_skipped_says_what_ruled_it_out():
    context = scripted_context([3, 3, 3, 3])
    context.broker.assets["AAA"] = Asset(shortable=False)
    assert told(run_to(context, 2), 2) == [("skip", "not_shortable")]


def test_a_flatten_is_the_reason_although_that_morning_said_hold():
    context = run_to(scripted_context([3] * 7), 3, time(11))
    ask(context, "flatten", "AAA/BBB")
    run_to(context, 4)
    assert told(context, 3) == [("hold", "not_converged"), ("closed", "flattened")]
    assert told(context, 4) == [("skip", "resting")]


def test_a_trade_without_a_retest_is_explained():
    context = run_to(scripted_context([3] * 5, {"stops.retest_z": "off"}), 3)
    assert told(context, 3) == [("hold", "not_converged")]


def test_a_day_that_the_bot_missed_is_called_missed():
    context = run_to(scripted_context([0, 3, 3, 3, 3, 3]), 1)
    context.clock.skip_to(moment(trading_day(context, 3), time(22)))
    assert told(run_to(context, 4), 2) == [("missed", "missed_day")]


def test_without_a_date_it_looks_ahead_even_before_the_first_morning():
    context = look_ahead(scripted_context([3, 3, 3, 3]), 0)
    assert told(context) == [("wait", "inside_band")]
    found = explain(look_ahead(run_to(context, 1), 2).store, "AAA/BBB")
    assert found.is_ahead and found.date == trading_day(context, 2)


def test_a_weekend_gets_the_friday_and_a_stranger_is_named(folder):
    found = pairsbot("explain", "zzaa/brk-b", "--date=2021-10-03", "--state", folder, "--json").json
    assert (found["date"], found["reason"]) == ("2021-10-01", "not_listed")
    assert found["steps"][0]["why"].startswith("BRK.B is outside") and found["notes"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ZZAA"], "not a pair"),
        (["ZZAA/ZZAB", "--date=soon"], "not a date"),
        (["ZZAA/ZZAB", "--date=2020-01-01"], "the first decisions are for 2021-06-21"),
    ],
)
def test_a_mistake_gets_one_line(folder, arguments, cause):
    status, out, err = pairsbot("explain", *arguments, "--state", folder)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
