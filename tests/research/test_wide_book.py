"""The default strategy as a whole: spelling, small inputs, upgrades, and attribution."""

import numpy as np
import pandas as pd
import pytest

import bot
from bot.analytics.attribution import attribution
from bot.analytics.results import Results
from bot.core.config import as_settings, changed
from bot.core.errors import InputError
from bot.core.reasons import Reason
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.strategy.forecast import ForecastReader
from bot.strategy.strategy import Strategy
from tests.support.contexts import run_to, started_context

CLASSIC = {"portfolio.method": "independent"}


@pytest.fixture(scope="module")
def market():
    return synthetic_market(4, stocks=120, days=330, pairs=12)


@pytest.fixture(scope="module")
def result(market):
    return bot.replay(market.prices)


@pytest.mark.parametrize("settings", [{}, {"clustering.method": "kmeans", "clustering.k": 4}])
def test_renaming_the_tickers_changes_no_trade(market, settings):
    prices, old = market.prices, list(market.prices.close)
    names = dict(zip(old, np.random.default_rng(0).permutation(old).tolist(), strict=True))
    frames = (frame.rename(columns=names).sort_index(axis=1) for frame in vars(prices).values())
    before = bot.replay(prices, settings).trades.replace({"long": names, "short": names})
    after = bot.replay(Prices(*frames), settings).trades
    same = ["long", "short", "entry_date", "exit_date", "exit_reason"]
    assert len(before) > 50
    pd.testing.assert_frame_equal(before[same], after[same])
    assert before["long_value"].to_numpy() == pytest.approx(after["long_value"], rel=1e-3)


def test_real_days_in_random_order_earn_nothing(market):
    """Planted pairs pay only while their days come in order."""
    close, gains = market.prices.close, []
    for seed in range(8):
        moves = np.log(close.iloc[:, :60]).diff().iloc[1:].sample(frac=1, random_state=seed)
        shuffled = 50 * np.exp(moves.set_axis(close.index[1:]).cumsum())
        gains.append(bot.replay(shuffled).summary["total_return_gross"])
    assert abs(np.mean(gains)) < 2.5 * np.std(gains, ddof=1) / np.sqrt(len(gains))


@pytest.mark.parametrize(
    "case", ["40 stocks", "five pairs", "closes only", "$10,000", "$10 million"]
)
def test_it_trades_sensibly_with_no_other_setting(market, case):
    prices = market.prices.close if case == "closes only" else market.prices
    settings = {
        "40 stocks": {"universe.symbols": list(market.prices.close)[:40]},
        "five pairs": {"selection.pairs": ["/".join(pair) for pair in market.planted[:5]]},
        "$10,000": {"account.cash": 10_000},
        "$10 million": {"account.cash": 10_000_000},
    }.get(case)
    run = bot.replay(prices, settings)
    trades, equity = run.trades, run.equity
    assert len(trades) >= 5 and 0.002 < run.summary["volatility"] < 0.04
    assert (trades["long_value"] / trades["short_value"]).between(0.975, 1.025).all()
    assert (
        (equity["long_value"] - equity["short_value"].abs()) / equity["equity"]
    ).abs().max() < 0.05


def test_a_higher_entry_or_cost_makes_fewer_trades_and_a_higher_target_more_risk(market, result):
    for settings in ({"signal.entry": 3}, {"costs.fill_bps": 20}):
        assert 0 < bot.replay(market.prices, settings).summary["trades"] < result.summary["trades"]
    bolder = bot.replay(market.prices, {"portfolio.risk": 0.06}).summary
    assert bolder["volatility"] == pytest.approx(2 * result.summary["volatility"], rel=0.25)


def test_the_sides_add_up_and_match_the_orders(market, result):
    found, trades = attribution(result), result.trades
    assert found.gross - found.costs - found.borrow == pytest.approx(
        result.summary["pnl"], abs=0.01
    )
    closes, opens = market.prices.close, market.prices.open
    long = 0.0
    for trade in trades.itertuples():
        entry = opens.at[trade.entry_date, trade.long]
        is_open = pd.isna(trade.exit_date)
        last = closes[trade.long].iloc[-1] if is_open else opens.at[trade.exit_date, trade.long]
        long += round(trade.long_value / entry) * (last - entry)
    assert (found.long, found.other) == (pytest.approx(long, abs=0.05), pytest.approx(0, abs=0.01))
    whole = found.forecasts.iloc[-1]
    assert whole["forecast_risk"] == pytest.approx(whole["risk"], rel=0.35)


def test_periods_add_up_to_the_run_and_its_last_session_is_split_too(market, result):
    days = result.equity["date"].dt.date.tolist()
    spans = [(days[0], days[20]), (days[21], days[-2]), (days[-1], days[-1])]
    parts = [attribution(Results(result.store, *span)) for span in spans]
    whole = attribution(result)
    for name in ("net", "costs", "long", "short", "factors", "own"):
        assert sum(getattr(part, name) for part in parts) == pytest.approx(getattr(whole, name))
    for part in parts:
        assert part.factors != 0 == part.unsplit
        assert part.long + part.short == pytest.approx(part.gross, abs=0.01)
        assert part.own + part.factors == pytest.approx(part.gross)
    told = [one.factor_pnl for one in result.store.plans.forecasts() if one.day <= days[21]]
    assert parts[0].factors == pytest.approx(sum(told))
    assert attribution(bot.replay(market.prices, end=days[20])).factors == pytest.approx(sum(told))


def test_a_common_move_is_put_down_to_the_factors(market):
    """One day's move is along the first factor alone."""
    context = run_to(started_context(market.prices), 3)
    model = context.store.plans.last_reset().model
    move = pd.Series(5 * model.loadings[:, 0], model.symbols)
    close = market.prices.close.iloc[: 252 + 6].copy()
    close.iloc[-2] = close.iloc[-3] * np.exp(move)
    moved = Prices(
        close, market.prices.open.iloc[: len(close)], market.prices.volume.iloc[: len(close)]
    )
    context = run_to(started_context(moved), 4)
    held = dict(context.store.book.held())
    expected = sum(n * close[symbol].iloc[-2] * move[symbol] for symbol, n in held.items())
    assert run_to(context, 5).store.plans.forecasts()[-1].factor_pnl == pytest.approx(expected)


@pytest.mark.parametrize(("first", "then"), [(CLASSIC, {}), ({}, CLASSIC)])
def test_open_trades_finish_under_their_own_rules(market, first, then):
    context = run_to(started_context(market.prices, first | {"signal.entry": 1.5}), 10)
    old = set(context.store.book.active())
    strategy = Strategy(as_settings(then))
    context = started_context(market.prices, then, store=context.store)
    context.clock.skip_to(context.market.prices.sessions[252 + 10].close)
    trades = run_to(context, 75).store.book.trades()
    signalled = {Reason.CONVERGED, Reason.NOT_WORTH_KEEPING}
    own, other = (Reason.CONVERGED, Reason.NOT_WORTH_KEEPING)[:: 1 if first else -1]
    assert {t.exit_reason for t in trades if t.id in old} & signalled == {own}
    assert {t.exit_reason for t in trades if t.parameters == strategy.parameters} & signalled == {
        other
    }


def test_a_stock_that_leaves_the_universe_is_sold_at_the_next_reset(market, result):
    second = result.store.plans.resets()[1].day
    spanning = result.trades.query("entry_date < @second and not exit_date <= @second")
    gone = spanning["long"].iloc[0]
    spells = [(s, "2000-01-01", second if s == gone else None) for s in market.prices.close]
    membership = pd.DataFrame(spells, columns=["symbol", "start_date", "end_date"])
    trade = bot.replay(market.prices, membership=membership).trades.loc[spanning.index[0]]
    assert (trade["exit_date"].date(), trade["exit_reason"]) == (second, "left_universe")


def test_a_stock_that_never_moves_is_left_out(market):
    close = market.prices.close.iloc[:260, :30].assign(FLAT=10.0)
    plans = bot.replay(close).store.plans
    assert plans.screening(plans.last_reset()).excluded == {"FLAT": Reason.NEVER_MOVED}


def test_settings_choose_their_method_and_take_its_defaults():
    classic = bot.load_settings(preset="classic")
    assert (classic.clustering.method, classic.selection.max_pairs) == ("optics", 40)
    assert as_settings({"signal.rule": "band"}).model_dump() == classic.model_dump()
    assert as_settings({"signal.entry": 2.5, "sizing.leg": 0.01}).portfolio.method == "joint"
    back = changed(classic, {"portfolio.method": "joint"})
    assert back.model_dump() == bot.Settings().model_dump()
    with pytest.raises(InputError, match=r"signal\.exit has no effect with portfolio\.method"):
        as_settings({"portfolio.method": "joint", "signal.exit": 0.5})


def test_the_report_maps_stocks_that_are_in_no_cluster(market, tmp_path):
    run = bot.replay(
        market.prices,
        CLASSIC | {"clustering.method": "dbscan", "clustering.eps": 0.1},
        end="2022-01-05",
        out=tmp_path,
    )
    plans = run.store.plans
    assert -1 in plans.screening(plans.last_reset()).clusters
    assert "Map of the clusters" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_replay_fits_each_morning_once_however_often_it_asks(market, monkeypatch):
    """A missing bar has the morning's job tried again through the day."""
    close, fitted = market.prices.close.iloc[:260, :30].copy(), []
    close.iloc[254, 0] = np.nan
    real = ForecastReader.__call__
    monkeypatch.setattr(ForecastReader, "__call__", lambda *a: fitted.append(a[-1]) or real(*a))
    assert bot.replay(close).summary["days"] + 1 == sum(fitted)
