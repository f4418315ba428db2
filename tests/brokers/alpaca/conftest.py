from datetime import time

import pytest

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.session import moment
from bot.market.synthetic import synthetic_market
from tests.support.fake_alpaca.server import fake_alpaca

TODAY = 300  # a Monday, 2022-02-28


@pytest.fixture(scope="session")
def prices():
    return synthetic_market(stocks=12, days=330, pairs=4).prices


@pytest.fixture
def fake(prices):
    """A fake Alpaca at ten in the morning."""
    simulated = SimulatedPrices(prices)
    with fake_alpaca(simulated, moment(simulated.days[TODAY], time(10))) as fake:
        yield fake


@pytest.fixture
def today(fake):
    return fake.broker.market.prices.days[TODAY]


@pytest.fixture
def alpaca(fake, tmp_path):
    return fake.connect(tmp_path)
