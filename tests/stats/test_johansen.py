import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.vector_ar.vecm import coint_johansen

from bot.stats.johansen import LEVELS, critical_value, johansen_tests


@pytest.mark.parametrize("days", [20, 252])
def test_equals_statsmodels(days):
    shocks = np.random.default_rng(days).normal(0, 0.01, (24, days))
    series = 4 + shocks.cumsum(axis=1)
    series[12:] = 1.5 * series[:12] + lfilter([1], [1, -0.8], shocks[12:])
    first, second = np.triu_indices(24, 1)  # more than one batch
    tests = johansen_tests(series, first, second)
    for trace, hedge_ratio, *rows in zip(*tests, first, second, strict=True):
        theirs = coint_johansen(series[rows].T, 0, 1)
        assert trace == pytest.approx(theirs.lr1[0], rel=1e-8)
        assert hedge_ratio == pytest.approx(-theirs.evec[1, 0] / theirs.evec[0, 0], rel=1e-6)
    assert [critical_value(level) for level in LEVELS] == theirs.cvt[0].tolist()


def test_a_pair_that_cannot_be_tested_has_no_statistic():
    walk = np.random.default_rng(0).normal(size=60).cumsum()
    series = np.array([walk, 2 * walk + 1, np.full(60, 0.1), np.where(walk > 0, np.nan, walk)])
    assert np.isnan(johansen_tests(series, [0, 0, 0], [1, 2, 3])).all()
    assert johansen_tests(series, [], []).trace.shape == (0,)
