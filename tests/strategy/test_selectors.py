"""The built-in selectors against plain loops, and pairs from a file."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.vector_ar.vecm import coint_johansen

import bot
from bot.market.synthetic import synthetic_market
from tests.strategy.plain import plain, select

PRICES = synthetic_market(3, stocks=14, days=200, pairs=4, breaking=0).prices
BY_SELECTOR = {"selection.max_pairs": 1000}


@pytest.mark.parametrize(("level", "column"), [(0.1, 0), (0.01, 2)])
@pytest.mark.parametrize("logs", [True, False])
def test_johansens_choice_is_that_of_a_loop_over_statsmodels(level, column, logs):
    window, found = PRICES.close.tail(60), []
    for y, x in combinations(window, 2):
        on_logs = coint_johansen(np.log(window[[y, x]]), 0, 1)
        test = on_logs if logs else coint_johansen(window[[y, x]], 0, 1)
        ratio = -on_logs.evec[1, 0] / on_logs.evec[0, 0]
        if test.lr1[0] > test.cvt[0, column] and ratio > 0:
            found.append((-test.lr1[0], y, x, pytest.approx(ratio)))
    selection = {"selector": "johansen", "max_pvalue": level, "log_prices": logs}
    reset, _ = select(PRICES, BY_SELECTOR | {"selection": selection})
    assert [(p.y, p.x, p.hedge_ratio) for p in reset.pairs] == [row[1:] for row in sorted(found)]
    assert found


def distance_trades(close, formation, trading, count):
    """The method as its paper tells it. A close's signal is traded on the next day."""
    days, trades = close.index, set()
    for start in range(formation, len(days), trading):
        past = close.iloc[start - formation : start] / close.iloc[start - formation]
        ranked = sorted(combinations(close, 2), key=lambda p: sum((past[p[0]] - past[p[1]]) ** 2))
        since = close.iloc[start - 1 :] / close.iloc[start - 1]
        for y, x in ranked[:count]:
            limit, side, entered = 2 * (past[y] - past[x]).std(ddof=0), 0, None
            end = min(start + trading, len(days))
            for day, gap in zip(days[start:end], since[y] - since[x], strict=False):
                if side and side * gap >= 0:
                    trades.add((f"{y}/{x}", entered, day))
                    side = 0
                if not side and abs(gap) > limit:
                    side, entered = -np.sign(gap), day
            if side:
                trades.add((f"{y}/{x}", entered, days[end] if end < len(days) else pd.NaT))
    return trades


def test_the_distance_preset_makes_the_trades_of_a_plain_loop():
    selection = {"formation_days": 60, "reset_days": 40, "max_pairs": 8}
    overrides = {"selection": selection, "account.cash": 1e7}
    trades = bot.replay(PRICES, bot.load_settings(preset="distance", overrides=overrides)).trades
    expected = distance_trades(PRICES.close, 60, 40, 8)
    assert set(zip(trades.pair, trades.entry_date, trades.exit_date, strict=True)) == expected
    assert {"converged", "reset"} <= set(trades.exit_reason) and len(expected) > 15


@pytest.mark.parametrize("method", ["joint", "independent"])
def test_a_frames_hedge_ratio_follows_its_pair_into_alphabetical_order(method):
    class Turned(bot.Selector):
        def select(self, formation):
            legs = {"y": ["ZZAB", "ZZAA", "ZZAC"], "x": ["ZZAA", "ZZAB", "ZZAD"]}
            return pd.DataFrame(legs | {"hedge_ratio": [2.0, 3.0, 9.0]})

    kind = "log_ratio" if method == "joint" else "hedged"
    overrides = {"selection.selector": Turned, "portfolio.method": method, "spread.kind": kind}
    reset, screening = select(PRICES, overrides)
    assert (reset.pairs[0].name, reset.pairs[0].hedge_ratio) == ("ZZAA/ZZAB", 0.5)
    assert screening.fate("ZZAC", "ZZAD") == ("chosen" if method == "joint" else "lopsided")


@pytest.mark.parametrize("method", ["joint", "independent"])
def test_a_file_without_dates_is_the_list_in_the_settings(method):
    Path("pairs.csv").write_text("ZZAB,ZZAA\nZZAC,ZZAD\nZZAE,ZZAF\n")
    base = {"portfolio.method": method, "selection.formation_days": 60}
    listed = bot.replay(PRICES, base | {"selection.pairs": "ZZAA/ZZAB,ZZAC/ZZAD,ZZAE/ZZAF"})
    filed = bot.replay(PRICES, base | {"selection.pairs_file": "pairs.csv"})
    trades = [r.trades.sort_values(["entry_date", "pair"]) for r in (listed, filed)]
    assert len(trades[0]) and trades[0].pnl.tolist() == pytest.approx(trades[1].pnl.tolist())


def test_dated_pairs_are_watched_from_their_own_morning():
    first, second = (PRICES.close.index[n].date() for n in (70, 100))
    Path("pairs.csv").write_text(f"date,pair\n{first},ZZAA/ZZAB\n{second},ZZAC/ZZAD\n")
    overrides = {"selection.pairs_file": "pairs.csv", "signal.entry": 0, "signal.max_days": 500}
    entries = bot.replay(PRICES, plain(overrides)).trades.groupby("pair").entry_date
    assert entries.min().dt.date.to_dict() == {"ZZAA/ZZAB": first, "ZZAC/ZZAD": second}
    assert entries.max()["ZZAA/ZZAB"].date() < second


def test_a_files_symbol_that_the_prices_lack_is_refused():
    Path("pairs.csv").write_text("ZZAA/TYPO\n")
    with pytest.raises(bot.InputError, match=r"lack TYPO, named in pairs\.csv"):
        bot.replay(PRICES, plain({"selection.pairs_file": "pairs.csv"}))
