import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, OPTICS
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from bot.core.errors import InputError
from bot.stats.clustering import dbscan, kmeans, optics, principal_components


def sector_returns(days, symbols, seed=0):
    rng = np.random.default_rng(seed)
    sectors = rng.normal(size=(days, symbols // 5))[:, np.arange(symbols) % (symbols // 5)]
    return (sectors + rng.normal(size=(days, symbols))) * rng.uniform(0.01, 0.03, symbols)


def blobs(count=6, size=30):
    truth = np.arange(count).repeat(size)
    noise = np.random.default_rng(0).normal(size=(len(truth), count))
    return 30 * np.eye(count)[truth] + noise, truth


def assert_same_but_for_sign(points, expected):
    assert points.shape == expected.shape
    np.testing.assert_allclose(points * np.sign((points * expected).sum(0)), expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(60, 100), (100, 40)])
@pytest.mark.parametrize("components", [1, 15, 0.5, 0.9])
def test_components_are_scikit_learns(shape, components):
    returns = sector_returns(*shape)
    pca = PCA(components, svd_solver="full")
    unscaled = principal_components(returns, components, False)
    assert_same_but_for_sign(unscaled, pca.fit_transform(returns.T))
    pca.fit((returns - returns.mean(0)) / returns.std(0))
    loadings = pca.components_.T * pca.singular_values_
    assert_same_but_for_sign(principal_components(returns, components, True), loadings)


@pytest.mark.parametrize("components", [50, 1.0])
def test_components_are_capped_by_the_data(components):
    assert principal_components(sector_returns(8, 30), components, True).shape == (30, 7)
    assert principal_components(sector_returns(30, 10), components, False).shape == (10, 9)


def test_a_stock_that_never_moves_sits_at_the_origin():
    returns = sector_returns(30, 60)
    returns[:, 4] = 0.1
    assert not principal_components(returns, 5, True)[4].any()
    assert not principal_components(np.zeros((30, 6)), 5, True).any()


@pytest.mark.parametrize("shape", [(60, 100), (100, 40)])
def test_components_face_their_farthest_stock_and_twins_coincide(shape):
    returns = sector_returns(*shape)
    returns[:, 9] = returns[:, 2]
    for standardise in True, False:
        points = principal_components(returns, 5, standardise)
        np.testing.assert_array_equal(points.max(axis=0), np.abs(points).max(axis=0))
        np.testing.assert_allclose(points[9], points[2], rtol=1e-12)
    assert not principal_components(returns[:, [2] * 7], 5, False).any()


def test_results_do_not_depend_on_blas_threads_or_memory_order():
    returns = sector_returns(252, 500)
    results = []
    for threads, order in (1, "C"), (2, "F"):
        with threadpool_limits(threads):
            points = principal_components(np.array(returns, order=order), 15, True)
            results.append(np.column_stack([points, kmeans(points, 20), dbscan(points, 3)]))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(("min_samples", "components"), [(2, 0.9), (3, 15), (5, 4)])
def test_optics_gives_scikit_learns_labels(min_samples, components):
    points = principal_components(sector_returns(90, 150, min_samples), components, True)
    labels = optics(points, min_samples)
    assert labels.max() > 2
    np.testing.assert_array_equal(labels, OPTICS(min_samples=min_samples).fit_predict(points))


def test_optics_breaks_ties_as_scikit_learn_does():
    points = np.random.default_rng(0).integers(0, 14, (120, 2)).astype(float)
    with np.errstate(divide="ignore"):
        expected = OPTICS(min_samples=3).fit_predict(points)
    np.testing.assert_array_equal(optics(points, 3), expected)


def test_optics_gives_scikit_learns_labels_on_real_returns(shared):
    bars = pd.read_parquet(shared / "data" / "sp500_wiki_2000_2016.parquet").sort_values("date")
    close = bars.tail(150_000).pivot(index="date", columns="symbol", values="close").tail(253)
    points = principal_components(close.dropna(axis=1).pct_change()[1:].to_numpy(), 15, True)
    assert len(points) > 400
    np.testing.assert_array_equal(optics(points, 3), OPTICS(min_samples=3).fit_predict(points))


def test_dbscan_takes_eps_or_finds_one_that_leaves_outliers_out():
    points, truth = blobs()
    points = np.vstack([points, -40 * np.eye(6)])
    expected = DBSCAN(eps=1.5, min_samples=3).fit_predict(points)
    np.testing.assert_array_equal(dbscan(points, 3, 1.5), expected)
    for scale in 1e-3, 1, 1e3:
        assert dbscan(points * scale, 3).tolist() == [*truth, *[-1] * 6]


@pytest.mark.parametrize("count", [3, 6, 11])
def test_kmeans_finds_the_number_of_clusters(count):
    points, truth = blobs(count)
    assert adjusted_rand_score(truth, kmeans(points)) == 1


def test_kmeans_follows_its_k_and_its_seed():
    points = principal_components(sector_returns(60, 100), 5, True)
    assert set(kmeans(points, 11)) == set(range(11))
    assert kmeans(points, 11, seed=1).tolist() == kmeans(points, 11, seed=1).tolist()
    assert kmeans(points, 11, seed=1).tolist() != kmeans(points, 11, seed=2).tolist()
    assert len(set(kmeans(points[:4], 11))) == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("symbols", [0, 1, 2])
def test_too_few_stocks_make_no_cluster(symbols):
    points = principal_components(sector_returns(30, 5)[:, :symbols], 15, False)
    assert optics(points, 3).tolist() == dbscan(points, 3).tolist() == [-1] * symbols
    assert kmeans(points).tolist() == [0] * symbols


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: principal_components(table, 0, True), "components"),
        (lambda table: principal_components(table, 1.5, True), "components"),
        (lambda table: principal_components(table * np.nan, 2, True), "none missing"),
        (lambda table: optics(table, 1), "min_samples"),
        (lambda table: dbscan(table, 2, 0), "eps"),
        (lambda table: kmeans(table, 0), "k must"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(np.eye(5))
