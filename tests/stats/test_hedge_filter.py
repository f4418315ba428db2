import numpy as np
from statsmodels.tsa.statespace.mlemodel import MLEModel

from bot.stats.hedge_filter import filter_hedge_ratios


def statsmodels_filter(y, x, ratio_drift, level_drift, noise):
    model = MLEModel(y - y[0], k_states=2)
    model["design"] = np.array([[np.ones(len(x)), x - x[0]]])
    model["transition"] = model["selection"] = np.eye(2)
    model["obs_cov"], model["state_cov"] = [[noise**2]], np.diag([level_drift, ratio_drift]) ** 2
    model.ssm.initialize_known([0, 1], np.diag([noise**2, 1]))
    found = model.ssm.filter()
    return found.filtered_state[1], found.forecasts_error[0], found.forecasts_error_cov[0, 0]


def test_equals_statsmodels_and_follows_a_ratio_that_moves():
    random = np.random.default_rng(0)
    x = random.normal(0, 0.02, (3, 500)).cumsum(axis=1)
    y = np.linspace(0.6, 1.8, 500) * x + random.normal(0, 0.002, x.shape)
    path = np.array(filter_hedge_ratios(y + 3, x + 5, 0.01, 0.0001, 0.002))
    for row in range(3):
        expected = statsmodels_filter(y[row], x[row], 0.01, 0.0001, 0.002)
        np.testing.assert_allclose(path[:, row], expected, rtol=1e-7, atol=1e-10)
    np.testing.assert_allclose(path[0, :, -1], 1.8, atol=0.15)
