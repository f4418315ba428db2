from itertools import combinations

import numpy as np
import pytest
from sklearn.cluster import OPTICS
from sklearn.decomposition import PCA

from bot.strategy.clusters import Clusters
from tests.strategy.plain import select, verdicts
from tests.support.contexts import WARM_UP, prices_of

GROUPS = "ABCD"
ALWAYS = {"clustering.min_universe": 0}


@pytest.fixture(scope="module")
def prices():
    """Four tight groups of six stocks. A symbol's first letter is its group."""
    rng = np.random.default_rng(0)
    shared = {group: rng.normal(0, 0.02, WARM_UP) for group in GROUPS}
    return prices_of(
        {
            f"{group}{n}": 50 * np.exp(np.cumsum(shared[group] + rng.normal(0, 0.002, WARM_UP)))
            for group in GROUPS
            for n in range(6)
        }
    )


@pytest.mark.parametrize(
    "clustering",
    [
        {"method": "optics", "min_samples": 5, "components": 4},
        {"method": "dbscan", "eps": 0.05, "components": 0.9, "standardise": False},
        {"method": "kmeans", "k": 4},
        {"method": "kmeans", "components": 0.9},
    ],
    ids=str,
)
def test_each_method_finds_the_groups_and_only_pairs_within_them_are_tested(prices, clustering):
    reset, screening = select(prices, {"clustering": clustering, **ALWAYS})
    tested = verdicts(screening)
    assert set(tested) == {(y, x) for y, x in combinations(prices.close, 2) if y[0] == x[0]}
    assert (reset.funnel["clustered"], reset.funnel["tested"]) == (24, len(tested))
    assert np.shape(screening.points) == (24, 2)


def test_dbscans_own_radius_leaves_out_the_loosest_stocks_and_mixes_no_groups(prices):
    reset, screening = select(prices, {"clustering.method": "dbscan", **ALWAYS})
    assert 12 <= reset.funnel["clustered"] < 24
    assert all(y[0] == x[0] for y, x in verdicts(screening))


def test_unscaled_returns_are_clustered_as_galita_and_zhang_do(prices):
    clustering = {"method": "optics", "min_samples": 2, "components": 0.9, "standardise": False}
    scores = PCA(0.9).fit_transform(prices.close.pct_change().dropna().T)
    _, screening = select(prices, {"clustering": clustering, **ALWAYS})
    assert screening.clusters == OPTICS(min_samples=2).fit_predict(scores).tolist()


def test_a_small_universe_is_left_as_one_group(prices):
    reset, _ = select(prices, {"clustering.method": "optics", "clustering.min_universe": 25})
    assert reset.funnel["tested"] == 24 * 23 // 2


def test_more_clusters_than_stocks_leave_no_pairs(prices):
    reset, _ = select(prices, {"clustering.method": "kmeans", "clustering.k": 60, **ALWAYS})
    assert (reset.funnel["tested"], reset.pairs) == (0, [])


def test_sectors_come_from_a_file_and_a_stock_that_it_lacks_is_in_none(prices, tmp_path):
    path = tmp_path / "sectors.csv"
    path.write_text("symbol,sector\nA0,Oil\nB0,Oil\nC0,Gas\nD0,Gas\nD1,Tin\n", encoding="utf-8")
    reset, screening = select(prices, {"clustering.method": "sectors", "clustering.sectors": path})
    assert set(verdicts(screening)) == {("A0", "B0"), ("C0", "D0")}
    assert reset.funnel["clustered"] == 5


def test_stocks_in_no_cluster_are_not_a_cluster():
    first, second = Clusters(np.array([-1, 1, 0, -1, 1, 1]), np.empty((0, 2))).pairs()
    assert list(zip(first, second, strict=True)) == [(1, 4), (1, 5), (4, 5)]
