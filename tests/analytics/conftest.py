import pytest

import bot
from bot.market.synthetic import synthetic_market

# Small, but with clusters, every kind of exit, and more good pairs than places.
SETTINGS = {
    "selection.formation_days": 120,
    "selection.reset_days": 60,
    "selection.max_pairs": 7,
    "selection.max_per_symbol": 1,
    "clustering.min_universe": 20,
    "clustering.components": 8,
    "universe.size": 44,
    "signal.entry": 2.0,
    "signal.exit": 0.0,
    "signal.max_days": 15,
    "stops.retest_z": 3.0,
    "stops.max_loss": 0.035,
}


@pytest.fixture(scope="session")
def prices():
    return synthetic_market(3, stocks=48, days=420, pairs=8, breaking=3).prices


@pytest.fixture(scope="session")
def folder(prices, tmp_path_factory):
    """A replay's output. Tests only read it."""
    out = tmp_path_factory.mktemp("replay")
    bot.replay(prices, SETTINGS, out=out)
    return out


@pytest.fixture(scope="session")
def wide_folder(prices, tmp_path_factory):
    """A replay that watches so many pairs that idle ones keep only z and their closes."""
    wide = {"clustering.method": "none", "selection.max_pvalue": 0.5, "selection.max_pairs": 150}
    out = tmp_path_factory.mktemp("wide")
    base = {name: value for name, value in SETTINGS.items() if "clustering" not in name}
    bot.replay(prices, base | wide | {"selection.max_per_symbol": None}, out=out)
    return out


@pytest.fixture(scope="session")
def joint_folder(prices, tmp_path_factory):
    """A replay of the joint portfolio, with a long watch list too."""
    out = tmp_path_factory.mktemp("joint")
    bot.replay(prices, {"selection.formation_days": 340, "selection.max_pvalue": 0.5}, out=out)
    return out
