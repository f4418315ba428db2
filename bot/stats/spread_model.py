"""The spread model of Elliott, van der Hoek and Malcolm (2005), fitted by EM to many series.

    state        x[k+1] = A + B x[k] + C e[k]
    observation  y[k]   = x[k] + D w[k]            e and w are standard normal

Each series is standardised first, and its first state has the fixed prior N(0, 1), that is, the
series' own mean and variance. So a fit does not depend on level or scale, and no iteration
lowers the likelihood.
"""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bot.core.errors import InputError
from bot.stats.arrays import FLAT, Floats
from bot.stats.kernels import in_chunks, kernel, subroutine
from bot.stats.simd import Vector, VectorArray, log, sqrt, where
from bot.stats.tridiagonal import WIDTH, as_vectors, empty, full, invert, solve

MIN_DAYS = 3
# Floor of C^2 and D^2, as a share of the series' variance. At zero the likelihood is unbounded.
MIN_VARIANCE = 1e-8
STEPS_PER_CHUNK = 75_000

_NO_START = np.empty((4, 0))


class SpreadFit(NamedTuple):
    """One entry a series, in its own units. NaN if it has a missing value or no variance."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats
    log_likelihood: Floats
    state: Floats
    """The filtered state on the last day."""
    prediction: Floats
    """The last day as predicted the day before."""
    innovation_deviation: Floats
    """The standard deviation of that prediction's error."""


class Model(NamedTuple):
    """A, B, C^2 and D^2, in standardised units."""

    a: Vector
    b: Vector
    c2: Vector
    d2: Vector


class Smoothed(NamedTuple):
    """Expectations given all days. The sums are over the days that have a shock after them.

    A shock has mean C^2 r and variance C^2 - C^4 n, and x is the state before it.
    """

    sum_x: Vector
    sum_xx: Vector
    sum_r: Vector
    sum_rx: Vector
    shock_score: Vector
    """Twice the log likelihood's derivative by C^2, which is the sum of r^2 - n."""
    noise_score: Vector
    """Twice its derivative by log D^2."""
    misfit: Vector
    """The sum over all days of the squared prediction error over its variance."""
    steady: Vector
    transient: Vector
    """Those variances multiply to transient * steady^(days - 1)."""
    last_state: Vector
    last_r: Vector
    """The last day's prediction error over its variance."""
    last_n: Vector
    """One over that variance."""


def fit_spreads(
    array: ArrayLike,
    iterations: int = 150,
    start: Sequence[ArrayLike] | None = None,
    *,
    path: bool = False,
) -> SpreadFit:
    """Fit each row of `array` (series x days) with `iterations` steps of EM.

    `start` is the first guess (A, B, C, D) in the series' units, each a number or one a series.
    A spread reverts to A / (1 - B) if 0 < B < 1. With `path`, the fields `state`, `prediction` and
    `innovation_deviation` are series x days: the filter's run under the whole window's fit.

        fit = fit_spreads(np.log(close[["KO", "XOM"]].values / close[["PEP", "CVX"]].values).T)
    """
    try:
        series = np.ascontiguousarray(np.atleast_2d(array), np.float64)
    except (TypeError, ValueError):
        raise InputError("spreads must be numbers, in rows of the same length") from None
    if series.ndim != 2 or series.shape[1] < MIN_DAYS:
        raise InputError(
            f"spreads must be series x days, with at least {MIN_DAYS} days, not {series.shape}"
        )
    if not isinstance(iterations, Integral) or iterations < 0:
        raise InputError(f"iterations must be a whole number, 0 or more, not {iterations!r}")
    count, days = series.shape
    guess = _NO_START if start is None else _first_guess(start, count)
    results = np.empty((len(SpreadFit._fields), count))
    chunk = WIDTH * math.ceil(STEPS_PER_CHUNK / (days * (iterations + 10)))
    in_chunks(partial(_fit, series, int(iterations), guess, results), count, chunk)
    fit = SpreadFit(*results)
    return _with_path(series, fit) if path else fit


def _with_path(series: Floats, fit: SpreadFit) -> SpreadFit:
    """The Kalman filter, which the fit itself does without."""
    states, predictions, variances = np.empty((3, *series.shape))
    series = np.where(np.isnan(fit.B)[:, None], np.nan, series)
    mean, variance = series.mean(axis=1), series.var(axis=1)
    for day, observed in enumerate(series.T):
        predictions[:, day], variances[:, day] = mean, variance + fit.D**2
        gain = variance / variances[:, day]
        states[:, day] = mean + gain * (observed - mean)
        mean, variance = fit.A + fit.B * states[:, day], fit.B**2 * gain * fit.D**2 + fit.C**2
    return fit._replace(
        state=states, prediction=predictions, innovation_deviation=np.sqrt(variances)
    )


def _first_guess(start: Sequence[ArrayLike], count: int) -> Floats:
    try:
        guess = np.array([np.broadcast_to(value, count) for value in start], np.float64)
    except (TypeError, ValueError):
        guess = np.empty(0)
    if len(guess) != 4 or (guess[2:] <= 0).any():
        raise InputError("start must be (A, B, C, D), each a number or one a series, with C, D > 0")
    return guess


@subroutine
def _floored(variance: Vector) -> Vector:
    return where(variance < MIN_VARIANCE, MIN_VARIANCE, variance)


@subroutine
def _smooth(y: VectorArray, model: Model, scratch: VectorArray) -> Smoothed:
    """The E step: the disturbance smoother (Koopman, 1993), with no Kalman filter before it.

    Given the first day, the differences y[k+1] - A - B y[k] are a moving average of order one.
    Their covariance matrix is `steady` times that of `tridiagonal`, n is its inverse, and r is n
    times the differences, less their mean.
    """
    a, b, c2, d2 = model
    shocks = len(y) - 1
    carry = b * d2
    diagonal = c2 + d2 + b * carry
    # The diagonal less and plus twice `carry`, in a form that does not cancel.
    low, high = c2 + (d2 - carry) * (1.0 - b), c2 + (d2 + carry) * (1.0 + b)
    steady = 0.5 * (diagonal + sqrt(low * high))  # where a filter's error variance would settle
    precision, first_precision = 1.0 / steady, 1.0 / (1.0 + d2)
    t, decay = carry * precision, carry * first_precision
    excess = t * (t - decay)
    n = invert(t, excess, shocks)
    r = solve(t, excess, n.correction, y, a, b, decay * y[0], scratch)

    first_r, first_n = r.first * precision, n.first * precision
    last_r, last_n = r.last * precision, n.last * precision
    first_state, last_state = first_precision * y[0] + decay * first_r, y[shocks] - d2 * last_r
    misfit = r.with_w * precision
    lagged = (r.lagged * precision - n.lagged) * precision
    # The other sums need no pass over the days: they follow from the equations that r and n solve.
    edge = decay * (first_r * first_r - first_n)
    shock_score = (misfit - shocks + carry * (2.0 * lagged + edge)) / diagonal
    sum_r = (b * last_state - shocks * a - first_state * (1.0 + (d2 - carry))) / low
    misfit += first_precision * y[0] * y[0]
    prior_score = first_state * first_state - first_precision - decay * decay * first_n
    noise_score = misfit - len(y) - c2 * shock_score - prior_score
    beyond_y = shocks + noise_score + d2 * last_n - 2.0 * (misfit + a * sum_r)
    with_noise = first_r * first_state - decay * first_n + lagged - b * shock_score
    return Smoothed(
        sum_x=0.0 - last_state - d2 * first_state - (d2 - carry) * sum_r,
        sum_xx=len(y) - last_state * last_state + d2 * beyond_y,
        sum_r=sum_r,
        sum_rx=r.with_y * precision - d2 * with_noise,
        shock_score=shock_score,
        noise_score=noise_score,
        misfit=misfit,
        steady=steady,
        transient=n.determinant * (1.0 + d2),
        last_state=last_state,
        last_r=last_r,
        last_n=last_n,
    )


@subroutine
def _maximise(model: Model, smoothed: Smoothed, days: int) -> Model:
    """The M step. Regressing the shocks on the states before them corrects A and B."""
    a, b, c2, d2 = model
    each = 1.0 / (days - 1)
    share = c2 * each
    mean_x, mean_shock = smoothed.sum_x * each, share * smoothed.sum_r
    covariance = share * smoothed.sum_rx - mean_shock * mean_x
    slope = covariance / (smoothed.sum_xx * each - mean_x * mean_x)
    mean_square = c2 + c2 * share * smoothed.shock_score
    return Model(
        a + mean_shock - slope * mean_x,
        b + slope,
        _floored(mean_square - mean_shock * mean_shock - slope * covariance),
        _floored(d2 + d2 * smoothed.noise_score * (1.0 / days)),
    )


@subroutine
def _standardise(y: VectorArray) -> tuple[Vector, Vector]:
    """Standardise in place, and return the mean and the deviation (NaN if there is none)."""
    origin = y[0]
    offset = variance = full(0.0)
    for day in range(len(y)):
        y[day] -= origin
        offset += y[day]
    offset /= len(y)
    for day in range(len(y)):
        y[day] -= offset
        variance += y[day] * y[day]
    variance /= len(y)
    scale = where(variance > origin * origin * (FLAT * FLAT), sqrt(variance), math.nan)
    for day in range(len(y)):
        y[day] /= scale
    return origin + offset, scale


@kernel
def _fit(
    series: Floats, iterations: int, guess: Floats, results: Floats, start: int, stop: int
) -> None:
    """Fit series `start` to `stop`. The rows of `results` are the fields of `SpreadFit`."""
    days = series.shape[1]
    values, fields = empty((days,)), empty((len(results),))
    y, field = as_vectors(values), as_vectors(fields)
    scratch = as_vectors(empty((days,)))
    guessed = guess.shape[1] > 0

    for batch in range(start, stop, WIDTH):
        for lane in range(WIDTH):
            row = min(batch + lane, stop - 1)
            for day in range(days):
                values[day, lane] = series[row, day]
            for parameter in range(4 if guessed else 0):
                fields[parameter, lane] = guess[parameter, row]
        mean, scale = _standardise(y)

        if guessed:
            a, b, c, d = field[0], field[1], field[2] / scale, field[3] / scale
            model = Model((a - mean * (1.0 - b)) / scale, b, _floored(c * c), _floored(d * d))
        else:
            # The lag-one autocorrelation, with what it leaves split between the two noises.
            b = full(0.0)
            for day in range(1, days):
                b += y[day] * y[day - 1]
            b /= days
            noise = _floored((1.0 - b * b) * 0.5)
            model = Model(full(0.0), b, noise, noise)
        for iteration in range(iterations + 1):
            smoothed = _smooth(y, model, scratch)
            if iteration < iterations:
                model = _maximise(model, smoothed, days)

        a, b, c2, d2 = model
        log_determinant = (days - 1) * log(smoothed.steady) + log(smoothed.transient)
        field[0] = a * scale + mean * (1.0 - b)
        field[1] = where(scale > 0.0, b, math.nan)
        field[2], field[3] = sqrt(c2) * scale, sqrt(d2) * scale
        field[4] = -0.5 * (
            smoothed.misfit + log_determinant + days * log(2 * math.pi * scale * scale)
        )
        field[5] = mean + scale * smoothed.last_state
        field[6] = mean + scale * (y[days - 1] - smoothed.last_r / smoothed.last_n)
        field[7] = scale / sqrt(smoothed.last_n)
        for index in range(len(results)):
            for lane in range(min(WIDTH, stop - batch)):
                results[index, batch + lane] = fields[index, lane]
