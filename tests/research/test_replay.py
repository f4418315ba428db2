"""Replay as a whole: it is honest about time, about money, and about luck."""

import numpy as np
import pandas as pd
import pytest

import bot
from bot.core.errors import InputError
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.store.store import own

SHORT = {"selection.formation_days": 100, "selection.reset_days": 20, "signal.entry": 1.0}


@pytest.fixture(scope="module")
def planted():
    market = synthetic_market(1)
    return market, bot.replay(market.prices)


def small_market(seed=0):
    return synthetic_market(seed, stocks=24, days=170, pairs=4, breaking=0).prices


def with_holes(prices, seed):
    """Stocks that list late, delist, and skip days."""
    rng = np.random.default_rng(seed)
    days, stocks = prices.close.shape
    gone = rng.random((days, stocks)) < 0.004
    rows = np.arange(days)[:, None]
    gone |= rows >= rng.integers(110, 2 * days, stocks)
    gone |= rows < rng.integers(-200, 30, stocks)
    return Prices(prices.close.mask(gone), prices.open.mask(gone), prices.volume.mask(gone))


def orders_through(result, day):
    return result.orders[result.orders["date"] <= day].drop(columns="id")


def rebuilt_equity(folder, closes, cash=100_000, borrow_rate=0.003):
    """Equity from orders.csv and the prices alone, with nothing of the product's."""
    orders = pd.read_csv(folder / "orders.csv", parse_dates=["date"], keep_default_na=False)
    equity = pd.read_csv(folder / "equity.csv", parse_dates=["date"], index_col="date")["equity"]
    orders["shares"] = orders["qty"].where(orders["side"] == "buy", -orders["qty"])
    traded = orders.pivot_table("shares", "date", "symbol", "sum")
    values = traded.reindex(equity.index).fillna(0).cumsum() * closes.ffill().loc[equity.index]
    paid = (orders["shares"] * orders["price"]).groupby(orders["date"]).sum()
    carry = values.clip(upper=0).sum(axis=1) * borrow_rate / 252
    flows = carry - paid.reindex(equity.index, fill_value=0)
    return cash + flows.cumsum() + values.sum(axis=1), equity


def test_planted_pairs_are_found_and_earn(planted):
    market, result = planted
    names = {"/".join(sorted(pair)) for pair in market.planted}
    chosen = {pair.name for reset in result.store.plans.resets() for pair in reset.pairs}
    assert len(names & chosen) >= 0.75 * len(names)
    assert result.trades.loc[result.trades["pair"].isin(names), "pnl"].sum() > 0
    assert result.summary["sharpe"] > 2 * result.summary["sharpe_error"]
    assert result.summary["sharpe_gross"] > result.summary["sharpe"]


def test_the_tables_agree_with_each_other(planted):
    summary, trades = planted[1].summary, planted[1].trades
    gain = summary["end_equity"] - summary["start_equity"]
    assert trades["pnl"].sum() == pytest.approx(gain, abs=0.01)
    assert summary["total_return"] == pytest.approx(gain / summary["start_equity"], abs=1e-6)
    assert (trades["long_value"] / trades["short_value"]).between(0.975, 1.025).all()


@pytest.mark.parametrize("seeds", [10, pytest.param(300, marks=pytest.mark.slow)])
def test_random_walks_earn_nothing_before_costs(seeds):
    eager = {**SHORT, "selection.max_pvalue": 0.3}
    gains = []
    for seed in range(seeds):
        prices = synthetic_market(seed, stocks=16, days=200, pairs=0, breaking=0).prices
        gains.append(bot.replay(prices, eager).summary["total_return_gross"])
    assert abs(np.mean(gains)) < 2.5 * np.std(gains, ddof=1) / np.sqrt(seeds)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 20))]
)
@pytest.mark.parametrize("method", ["joint", "independent"])
def test_no_order_depends_on_a_later_price_or_on_that_day_s_close(method, seed):
    rng = np.random.default_rng(seed)
    row, chosen = rng.integers(105, 135), SHORT | {"portfolio.method": method}
    prices = with_holes(small_market(seed % 5), seed)
    day = prices.close.index[row]
    frames = []
    for name in ("close", "open", "volume"):
        frame = getattr(prices, name).copy()
        future = frame.iloc[row + (name != "close") :]
        noise = rng.lognormal(0, 0.3, future.shape)
        # Changed; deleted; and added where there were holes, new symbols and later days.
        frame.loc[future.index] = (future.fillna(30) * noise).mask(rng.random(future.shape) < 0.2)
        frame.loc[frame.index[-1] + pd.Timedelta(days=7)] = 9.0
        frames.append(frame.assign(ZZZZ=np.where(frame.index > day, 5.0, np.nan)))
    dropped = frames[0].index[(frames[0].index > day) & (rng.random(len(frames[0])) < 0.2)]
    altered = Prices(*(frame.drop(dropped) for frame in frames))

    end = day + pd.Timedelta(days=35)  # past all that a replay reads ahead
    expected, found = (
        orders_through(bot.replay(p, chosen, end=end), day) for p in (prices, altered)
    )
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("seed", range(3))
def test_equity_can_be_rebuilt_from_the_orders_to_the_cent(tmp_path, seed):
    prices = with_holes(small_market(seed), seed)
    result = bot.replay(prices, SHORT, out=tmp_path)
    rebuilt, equity = rebuilt_equity(tmp_path, prices.close)
    assert len(result.orders) > 20
    assert (rebuilt - equity).abs().max() < 0.005


@pytest.mark.parametrize("name", ["sp500_wiki_2000_2016", "sp500_yahoo_2000_2017"])
@pytest.mark.slow
def test_real_equity_can_be_rebuilt_to_the_cent(shared, tmp_path, name):
    prices = bot.load_prices(shared / "data" / f"{name}.parquet")
    bot.replay(prices, membership=shared / "data" / "sp500_membership.csv", out=tmp_path)
    rebuilt, equity = rebuilt_equity(tmp_path, prices.close)
    assert (rebuilt - equity).abs().max() < 0.005


def test_orders_fill_at_the_open_or_without_opens_at_that_day_s_close():
    prices = small_market()
    for given_prices, fills_at in ((prices, prices.open), (prices.close, prices.close)):
        orders = bot.replay(given_prices, SHORT).orders
        quoted = np.array([fills_at.at[o.date, o.symbol] for o in orders.itertuples()])
        cost = np.where(orders["side"] == "buy", 1.0005, 0.9995)
        assert len(orders) and orders["price"].to_numpy() == pytest.approx(quoted * cost, abs=1e-6)


def test_membership_is_as_of_each_reset():
    prices = small_market()
    joins = prices.close.index[130]
    late = list(prices.close)[::2]
    spells = [(symbol, joins if symbol in late else "2000-01-01", None) for symbol in prices.close]
    membership = pd.DataFrame(spells, columns=["ticker", "start_date", "end_date"])
    resets = bot.replay(prices, SHORT, membership=membership).store.plans.resets()
    assert [reset.funnel["eligible"] for reset in resets] == [12, 12, 24, 24]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"selection.max_pvalue": 1e-30}, "step cointegrated.*selection.max_pvalue"),
        ({"signal.entry": 50, "stops.retest_z": "off"}, "lower signal.entry"),
        ({"sizing.leg": 1e-6, "signal.rule": "band"}, "sizing.leg"),
    ],
)
def test_a_run_without_trades_says_why(overrides, words):
    summary = bot.replay(small_market(), SHORT | overrides).summary
    assert (summary["trades"], summary["sharpe"]) == (0, None)
    assert pd.Series(summary["notes"]).str.contains(words).any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": "1990-01-01"}, "too little history before"),
        ({"start": "2090-01-01"}, "after the last price"),
        ({"end": "1990-01-01"}, "before the first price"),
        ({"start": "2022-01-01", "end": "2021-01-01"}, "after the end"),
        ({"start": "soon"}, "not a date"),
    ],
)
def test_an_impossible_period_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        bot.replay(small_market(), SHORT, **options)


def test_out_replaces_an_earlier_replay_and_nothing_else(tmp_path):
    prices = small_market()
    (tmp_path / "notes.txt").write_text("mine")
    bot.replay(prices, SHORT, out=tmp_path)
    shorter = bot.replay(prices, SHORT, end=prices.close.index[120], out=tmp_path)
    assert len(pd.read_csv(tmp_path / "equity.csv")) == shorter.summary["days"] == 21
    assert (tmp_path / "notes.txt").read_text() == "mine"

    with own(tmp_path) as store:
        store.journal.update(mode="paper")
    before = (tmp_path / "state.db").read_bytes()
    with pytest.raises(InputError, match=r"state\.db is not from a replay"):
        bot.replay(prices, SHORT, out=tmp_path)
    assert (tmp_path / "state.db").read_bytes() == before
    (tmp_path / "state.db").unlink()
    with pytest.raises(InputError, match=r"equity\.csv is not from a replay"):
        bot.replay(prices, SHORT, out=tmp_path)
    with pytest.raises(InputError, match="not a writable folder"):
        bot.replay(prices, SHORT, out=tmp_path / "notes.txt" / "out")


def test_a_listed_symbol_with_too_few_bars_is_named():
    close = small_market().close
    first, second, third = close.columns[:3]
    close.iloc[:90, 2] = np.nan
    result = bot.replay(close, SHORT | {"universe.symbols": [first, second, third]})
    assert result.store.journal.events_of("left_out")[0].message.endswith(f"traded: {third}")


def test_more_stocks_than_a_universe_holds_are_refused_if_they_cannot_be_ranked(monkeypatch):
    monkeypatch.setattr("bot.strategy.universe.MAX_UNIVERSE", 10)
    prices, few = small_market(), SHORT | {"universe.size": 10}
    assert bot.replay(prices, few).store.plans.last_reset().funnel["universe"] == 10
    with pytest.raises(InputError, match="24 stocks have no volumes"):
        bot.replay(prices.close, few)
