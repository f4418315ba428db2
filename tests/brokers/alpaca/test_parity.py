"""The daemon, through the SDK and the fake server, trades as a replay of the same prices does."""

from datetime import time

import pytest

from bot.analytics.results import Results
from bot.brokers.alpaca.context import source
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.session import moment
from bot.market.prices import Prices
from bot.market.readers import load_prices
from bot.market.synthetic import synthetic_market
from bot.research.replay import replay
from bot.research.scenario import unattended
from bot.service.daemon import Daemon
from bot.store.store import own
from tests.support.fake_alpaca.server import fake_alpaca


def assert_parity(prices, folder, values):
    settings, simulated = unattended(as_settings(values)), SimulatedPrices(prices)
    expected = replay(prices, settings)
    now = moment(simulated.days[settings.selection.formation_days], time(6))
    with fake_alpaca(simulated, now, settings) as fake, own(folder) as store:
        daemon = Daemon(fake.context(settings, store, folder), folder, "paper", source(settings))
        for _ in range(10 * len(simulated.days)):
            daemon.tick()
        assert daemon.upcoming is None and daemon.health().problem is None
        found = Results(store)
        assert found.summary["orders_hash"] == expected.summary["orders_hash"]
        assert found.summary["end_equity"] == expected.summary["end_equity"]
        assert {status for request, status in fake.log if request.method == "GET"} == {200}
        print(f"{len(found.equity)} days, {len(found.trades)} trades, {len(found.orders)} orders")
        return found.orders


def test_synthetic_weeks_with_resets_and_a_delisting(tmp_path):
    prices = synthetic_market(stocks=12, days=77, pairs=4).prices
    close, opens = prices.close.copy(), prices.open.copy()
    close.iloc[65:, 7] = opens.iloc[65:, 7] = float("nan")
    values = {"selection.formation_days": 60, "selection.reset_days": 12, "signal.entry": 0.5}
    values |= {"selection.max_pvalue": 0.5, "signal.require_reversion": False}
    orders = assert_parity(Prices(close, opens, prices.volume), tmp_path, values)
    assert len(orders) > 20 and "merger" in set(orders.kind)


@pytest.mark.parametrize(
    ("name", "first", "days", "stocks"),
    [
        ("sp500_yahoo_2000_2017", "2014", 5, 110),
        pytest.param("sp500_yahoo_2000_2017", "2014", 252, None, marks=pytest.mark.slow),
        pytest.param("sp500_wiki_2000_2016", "2007", 252, None, marks=pytest.mark.slow),
    ],
)
def test_real_prices(shared, tmp_path, name, first, days, stocks):
    whole = load_prices(shared / "data" / f"{name}.parquet")
    frames = (frame.loc[first:].iloc[: 252 + days, :stocks] for frame in vars(whole).values())
    assert len(assert_parity(Prices(*frames), tmp_path, {})) > days / 10
