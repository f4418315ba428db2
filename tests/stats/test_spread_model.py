import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

import bot
from bot.core.errors import InputError

TRUTH, START = (0.2, 0.85, 0.6, 0.8), (1.2, 0.5, 0.3, 0.7)


def simulate(count, days, seed=0, model=TRUTH):
    a, b, c, d = model
    shocks, noise = np.random.default_rng(seed).normal(size=(2, count, days))
    return lfilter([1], [1, -b], a + c * shocks) + d * noise


def textbook_step(y, a, b, c, d):
    """One EM step from the exact joint posterior of all states, with no filter or smoother."""
    days = len(y)
    shocks = (np.eye(days, k=1) - b * np.eye(days))[:-1]
    precision = shocks.T @ shocks / c**2 + np.eye(days) / d**2
    information = shocks.sum(axis=0) * a / c**2 + y / d**2
    precision[0, 0] += 1 / y.var()
    information[0] += y.mean() / y.var()
    covariance = np.linalg.inv(precision)
    s, v, lagged = covariance @ information, covariance.diagonal(), covariance.diagonal(1)
    before, after = s[:-1], s[1:]
    b = (np.cov(before, after, ddof=0)[0, 1] + lagged.mean()) / (before.var() + v[:-1].mean())
    a = after.mean() - b * before.mean()
    c2 = np.mean((after - a - b * before) ** 2 + v[1:] + b * b * v[:-1] - 2 * b * lagged)
    return a, b, np.sqrt(c2), np.sqrt(np.mean((y - s) ** 2 + v))


def statsmodels_filter(y):
    model = SARIMAX(y, order=(1, 0, 0), trend="c", measurement_error=True)
    model.ssm.initialize_known([y.mean()], [[y.var()]])
    model.ssm.tolerance = 0
    return lambda a, b, c, d: model.filter([a, b, d * d, c * c], return_ssm=True)


@pytest.mark.parametrize("days", [3, 4, 5, 17, 18, 30, 101])
def test_each_step_is_textbook_em(days):
    y = simulate(1, days)[0]
    expected = START
    for iterations in range(21):
        fit = bot.fit_spreads(y, iterations, START)
        np.testing.assert_allclose(np.ravel(fit[:4]), expected, rtol=1e-8)
        expected = textbook_step(y, *expected)


@pytest.mark.parametrize(
    "start",
    [(0, 1, 1e-3, 100), (0, -1, 1e-3, 1), (0, 0, 1, 1), (5, 1.5, 1e-3, 1), (0, 0.9, 100, 1e-3)],
)
def test_a_start_at_the_edge_of_the_model_loses_no_precision(start):
    y = simulate(1, 30)[0]
    likelihood = bot.fit_spreads(y, 0, start).log_likelihood
    np.testing.assert_allclose(likelihood, statsmodels_filter(y)(*start).llf, rtol=1e-9)
    step = np.ravel(bot.fit_spreads(y, 1, start)[:4])
    np.testing.assert_allclose(step, textbook_step(y, *start), rtol=1e-5, atol=1e-8)


def test_likelihood_and_last_day_are_those_of_statsmodels_filter():
    spreads = simulate(5, 30) * 0.02 + 3
    for y, fit in zip(spreads, np.transpose(bot.fit_spreads(spreads)), strict=True):
        kalman = statsmodels_filter(y)(*fit[:4])
        deviation = np.sqrt(kalman.forecasts_error_cov[0, 0, -1])
        expected = kalman.llf, kalman.filtered_state[0, -1], kalman.forecasts[0, -1], deviation
        np.testing.assert_allclose(fit[4:], expected, rtol=1e-9)


def test_the_path_is_that_of_statsmodels_filter():
    spreads = np.vstack([simulate(3, 60) * 0.02 + 3, np.ones(60)])
    fit, last = bot.fit_spreads(spreads, path=True), bot.fit_spreads(spreads)
    for row, y in enumerate(spreads[:-1]):
        kalman = statsmodels_filter(y)(*np.array(fit[:4])[:, row])
        deviations = np.sqrt(kalman.forecasts_error_cov[0, 0])
        expected = kalman.filtered_state[0], kalman.forecasts[0], deviations
        np.testing.assert_allclose(np.array(fit[5:])[:, row], expected, rtol=1e-9)
    np.testing.assert_allclose(np.array(fit[5:])[:, :, -1], last[5:], rtol=1e-9)
    assert np.isnan(np.array(fit[5:])[:, -1]).all()


def test_recovers_elliotts_example():
    y = simulate(1, 20_000)
    fits = [bot.fit_spreads(y, iterations, START) for iterations in (0, 1, 2, 5, 20, 100, 600)]
    np.testing.assert_allclose(np.ravel(fits[-1][:4]), TRUTH, atol=0.03)
    assert (np.diff([fit.log_likelihood[0] for fit in fits]) > 0).all()


def assert_converges_to_the_optimum(y):
    kalman = statsmodels_filter(y)
    best = minimize(lambda model: -kalman(*model).llf, [0, 0.7, 1, 1], method="BFGS")
    fit = bot.fit_spreads(y, 5000)
    np.testing.assert_allclose(np.ravel(fit[:4]), best.x, atol=1e-4)
    assert fit.log_likelihood[0] == pytest.approx(-best.fun, abs=1e-7)


def test_converges_to_what_a_general_optimiser_finds():
    assert_converges_to_the_optimum(simulate(1, 300)[0])


def test_converges_on_shumway_and_stoffers_example(shared):
    path = shared / "data" / "known-answers" / "shumway_stoffer_ex6_6.csv"
    assert_converges_to_the_optimum(pd.read_csv(path).y.to_numpy())


def test_likelihood_never_falls_even_on_series_that_fit_no_model():
    day = np.arange(30.0)
    odd = [day, day**2, 1.5**day, (-1) ** day, day == 0, day == 29, day == 15, day > 14, day > 27]
    noise, walks = simulate(40, 30, 1, (0, 0, 1, 0)), simulate(40, 30, 2, (0, 1, 1, 0))
    spreads = np.vstack([*odd, noise, walks, simulate(40, 30)])
    fits = np.array([bot.fit_spreads(spreads, iterations) for iterations in range(200)])
    assert np.isfinite(fits).all()
    assert np.diff(fits[:, 4], axis=0).min() > -1e-9


@settings(max_examples=30)
@given(level=st.floats(-1e4, 1e4), power=st.floats(-8, 8), sign=st.sampled_from([-1, 1]))
def test_does_not_depend_on_level_or_scale(level, power, sign):
    spreads, size = simulate(20, 30), 10**power
    plain, moved = bot.fit_spreads(spreads), bot.fit_spreads((spreads + level) * sign * size)
    restored = [
        moved.A / (sign * size) - level * (1 - moved.B),
        moved.B,
        moved.C / size,
        moved.D / size,
        moved.log_likelihood + 30 * np.log(size),
        moved.state / (sign * size) - level,
        moved.prediction / (sign * size) - level,
        moved.innovation_deviation / size,
    ]
    np.testing.assert_allclose(restored, plain, atol=1e-7)


def test_a_series_does_not_depend_on_its_batch_or_the_threads(monkeypatch):
    spreads = simulate(3000, 30)
    spreads[::7, 3] = np.nan
    together = np.array(bot.fit_spreads(spreads))
    order = np.random.default_rng(0).permutation(3000)
    for threads in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        for some in order, order[:37], order[:1], order[:0]:
            np.testing.assert_array_equal(bot.fit_spreads(spreads[some]), together[:, some])


def test_each_series_may_have_its_own_start():
    spreads = simulate(40, 30)
    resumed = bot.fit_spreads(spreads, 50, start=bot.fit_spreads(spreads, 100)[:4])
    np.testing.assert_allclose(resumed, bot.fit_spreads(spreads, 150), atol=1e-9)


@pytest.mark.parametrize(("iterations", "start"), [(150, None), (0, START)])
def test_a_series_with_a_gap_or_no_variance_is_nan(iterations, start):
    spreads = simulate(6, 30)
    spreads[0, 0], spreads[1, 9], spreads[2], spreads[3] = np.nan, np.inf, 0.1, 0
    spreads[4] = np.log(3 * np.arange(7.1, 37)) - np.log(np.arange(7.1, 37))  # rounding alone
    fit = np.array(bot.fit_spreads(spreads, iterations, start))
    assert np.isnan(fit[:, :5]).all()
    assert np.isfinite(fit[:, 5]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2, 3], [1, 2]],), "same length"),
        (([["a", "b", "c"]],), "must be numbers"),
        ((np.ones((30, 1)),), "series x days"),
        ((np.ones((2, 3, 4)),), "series x days"),
        (([1, 3, 2], -1), "iterations"),
        (([1, 3, 2], 1.5), "iterations"),
        (([1, 3, 2], 5, (1, 2, 3)), "start"),
        (([1, 3, 2], 5, (0, 0.5, 0, 1)), "start"),
        (([1, 3, 2], 5, (0, [0.5, 0.6], 1, 1)), "start"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        bot.fit_spreads(*arguments)
