"""The Engle-Granger kernel: a Dickey-Fuller test of each pair's residual, WIDTH pairs at a time.

The test regresses the residual's daily change on its previous level and on earlier changes. No
regression is run over the days. Their cross-products are formed once, and one Cholesky sweep of
that small matrix gives the fit of every lag order.
"""

import math

from bot.stats.arrays import FLAT, Floats, Integers
from bot.stats.kernels import constant, kernel, subroutine
from bot.stats.simd import (
    WIDTH,
    Vector,
    VectorArray,
    as_vectors,
    empty,
    full,
    sqrt,
    total,
    transpose,
    where,
)

# statsmodels calls a pair collinear when the hedge leaves less than this share of the variance.
COLLINEAR = 100 * 2.0**-26
# A sum of squares that shrinks below this share of itself is rounding error.
VANISHED = 1e-11
LAGS_PER_PASS = 6


@kernel
def standardise(series: Floats, norms: Floats) -> Floats:
    """Centre each row, scale it to length one and pad it with zeros. Fills in `norms`."""
    symbols, days = series.shape
    blocks = (days + WIDTH - 1) // WIDTH
    units = empty((symbols, blocks))
    for symbol in range(symbols):
        # Measured from its first value, a constant row is exactly zero. It becomes NaN.
        origin = series[symbol, 0]
        mean = squares = 0.0
        for day in range(days):
            mean += series[symbol, day] - origin
        mean /= days
        for day in range(days):
            centred = series[symbol, day] - origin - mean
            squares += centred * centred
        varies = squares > days * origin * origin * (FLAT * FLAT)
        norms[symbol] = math.sqrt(squares) if varies else math.nan
        scale = 1 / norms[symbol]
        for day in range(blocks * WIDTH):
            centred = series[symbol, day] - origin - mean if day < days else 0.0
            units[symbol, day // WIDTH, day % WIDTH] = centred * scale
    return units  # type: ignore[no-any-return]


@subroutine
def _residual(units: VectorArray, y: int, x: int, lane: int, residuals: VectorArray) -> float:
    """Regress y on x and return the slope. The residual fills one row of each square block."""
    products = full(0.0)
    for block in range(units.shape[1]):
        products += units[y, block] * units[x, block]
    slope: float = total(products)
    for block in range(units.shape[1]):
        residuals[block * WIDTH + lane] = units[y, block] - slope * units[x, block]
    return slope


@subroutine
def _difference(series: VectorArray, days: int) -> tuple[Vector, Vector]:
    """Turn all but day 0 into changes. Returns the last level, and the others' sum of squares."""
    level, squares = series[0], full(0.0)
    for day in range(1, days):
        squares += level * level
        level, series[day] = series[day], series[day] - level
    return level, squares


@subroutine
def _lag_products(changes: VectorArray, days: int, longest: int, products: VectorArray) -> None:
    """products[lag] = sum of changes[day] * changes[day - lag] over the days after `longest`.

    Most of the arithmetic is here, so six lags share each load. The spare ones are never read.
    """
    for lag in range(0, longest + 1, LAGS_PER_PASS):
        at = longest + 1 - lag
        c1, c2, c3 = changes[at - 1], changes[at - 2], changes[at - 3]
        c4, c5 = changes[at - 4], changes[at - 5]
        s0 = s1 = s2 = s3 = s4 = s5 = full(0.0)
        for day in range(longest + 1, days):
            change, c0 = changes[day], changes[day - lag]
            s0, s1, s2 = s0 + change * c0, s1 + change * c1, s2 + change * c2
            s3, s4, s5 = s3 + change * c3, s4 + change * c4, s5 + change * c5
            c1, c2, c3, c4, c5 = c0, c1, c2, c3, c4
        products[lag], products[lag + 1], products[lag + 2] = s0, s1, s2
        products[lag + 3], products[lag + 4], products[lag + 5] = s3, s4, s5


@subroutine
def _cross_products(
    changes: VectorArray,
    days: int,
    last: Vector,
    squares: Vector,
    products: VectorArray,
    longest: int,
    lags: Vector,
    top: int,
    gram: VectorArray,
) -> None:
    """Fill the lower triangle of `gram` for the sample that each lane's `lags` leaves it.

    Its rows are lags 1 to `top`, then the level, then the change that they explain. Neighbouring
    lags sum the same terms but for one at each end, so each entry follows from the one before.
    """
    level, target, before = top, top + 1, top + 2  # `before` is a spare row
    own, first = products[0], changes[0]
    for lag in range(top):
        gram[target, lag], gram[before, lag] = products[lag + 1], full(0.0)
    # Fewer lags than `longest` free some early days. Note the values just before the sample, too.
    for day in range(1, longest + 1):
        sampled = lags < day
        change = where(sampled, changes[day], 0.0)
        own += change * change
        squares -= where(sampled, 0.0, first * first)
        first += changes[day] - change
        for lag in range(min(top, day)):
            gram[target, lag] += change * changes[day - lag - 1]
            gram[before, lag] = where(sampled, gram[before, lag], changes[day - lag])

    with_level = (last * last - first * first - own) * 0.5
    gram[target, target], gram[target, level], gram[level, level] = own, with_level, squares
    with_target = own
    for row in range(top):
        gained, lost = gram[before, row], changes[days - 1 - row]
        with_level += with_target + gained * first - lost * last
        gram[level, row] = with_level
        gram[row, 0] = with_target + gained * gram[before, 0] - lost * changes[days - 1]
        for column in range(1, row + 1):
            entry = gram[row - 1, column - 1] + gained * gram[before, column]
            gram[row, column] = entry - lost * changes[days - 1 - column]
        with_target = gram[target, row]


@subroutine
def _sweep(gram: VectorArray, top: int, errors: VectorArray, effects: VectorArray) -> None:
    """Take the lags out one by one (an LDL factorisation), noting the fit of each order.

    `errors` gets the residual sum of squares, NaN if the regression is degenerate, and `effects`
    the level's coefficient times its norm once the lags are taken out.
    """
    level, target, scaled = top, top + 1, top + 2
    xx, xy, yy = gram[level, level], gram[target, level], gram[target, target]
    least_xx, least_yy = xx * VANISHED, yy * VANISHED
    for order in range(top + 1):
        effect = xy / sqrt(where(xx > least_xx, xx, math.nan))
        error = yy - effect * effect
        errors[order], effects[order] = where(error > least_yy, error, math.nan), effect
        if order == top:
            break
        pivot = gram[order, order]
        for column in range(order):
            gram[scaled, column] = gram[order, column] * gram[column, column]
            pivot -= gram[order, column] * gram[scaled, column]
        inverse = gram[order, order] = where(pivot > least_yy, 1.0 / pivot, math.nan)
        # Two rows a pass share their loads. An odd one out spills into the spare row, harmlessly.
        for row in range(order + 1, top + 2, 2):
            upper, lower = gram[row, order], gram[row + 1, order]
            for column in range(order):
                upper -= gram[row, column] * gram[scaled, column]
                lower -= gram[row + 1, column] * gram[scaled, column]
            gram[row, order], gram[row + 1, order] = upper, lower
        x, y = gram[level, order], gram[target, order]
        xx, xy, yy = xx - x * inverse * x, xy - x * inverse * y, yy - y * inverse * y


@constant
def _mackinnon() -> tuple[float, float, float, tuple[float, ...], tuple[float, ...]]:
    """For two variables and a constant: the range, where its two polynomials meet, and those."""
    from statsmodels.tsa import adfvalues as tables  # with scipy.stats, half a second

    small, large = tables.tau_c_smallp[1].tolist(), tables.tau_c_largep[1].tolist()
    least, most, meeting = tables.tau_min_c[1], tables.tau_max_c[1], tables.tau_star_c[1]
    return least, most, meeting, tuple(small), tuple(large)


@subroutine
def pvalue_of(statistic: float) -> float:
    """MacKinnon's (1994) approximation. NaN gives 1."""
    least, most, meeting, small, large = _mackinnon()
    if not statistic <= most:
        return 1.0
    if statistic < least:
        return 0.0
    if statistic <= meeting:
        quantile = small[0] + statistic * (small[1] + statistic * small[2])
    else:
        quantile = large[0] + statistic * (large[1] + statistic * (large[2] + statistic * large[3]))
    return 0.5 * math.erfc(-quantile / math.sqrt(2.0))


@kernel
def run_tests(
    standardised: Floats,
    norms: Floats,
    days: int,
    first: Integers,
    second: Integers,
    longest: int,
    choose: bool,
    results: Floats,
    lags_used: Integers,
    start: int,
    stop: int,
) -> None:
    """Test pairs `start` to `stop` with `longest` lags, or with up to as many if `choose`.

    The rows of `results` are the statistic, the p-value and the hedge ratio.
    """
    units = as_vectors(standardised)
    changes = as_vectors(empty((units.shape[1] * WIDTH,)))
    products = as_vectors(empty((longest + LAGS_PER_PASS,)))
    gram = as_vectors(empty((longest + 3, longest + 2)))
    errors, effects = as_vectors(empty((longest + 1,))), as_vectors(empty((longest + 1,)))
    found = empty((2,))
    found_vectors = as_vectors(found)
    penalty_per_lag = math.exp(2 / (days - 1 - longest))

    for batch in range(start, stop, WIDTH):
        for lane in range(WIDTH):
            pair = min(batch + lane, stop - 1)
            y, x = first[pair], second[pair]
            results[2, pair] = _residual(units, y, x, lane, changes) * norms[y] / norms[x]
        for day in range(0, days, WIDTH):
            transpose(changes, day)
        last, squares = _difference(changes, days)
        _lag_products(changes, days, longest, products)

        lags, top = full(longest), longest
        if choose:
            # All orders compete on the same days. AIC, exponentiated, needs no logarithm.
            _cross_products(changes, days, last, squares, products, longest, lags, top, gram)
            _sweep(gram, top, errors, effects)
            lags, best, penalty = full(0.0), errors[0], 1.0
            for order in range(1, longest + 1):
                penalty *= penalty_per_lag
                score = errors[order] * penalty
                lags, best = where(score < best, order, lags), where(score < best, score, best)
            found_vectors[0], top = lags, 0
            for lane in range(WIDTH):
                top = max(top, int(found[0, lane]))

        _cross_products(changes, days, last, squares, products, longest, lags, top, gram)
        _sweep(gram, top, errors, effects)
        error, effect = errors[0], effects[0]
        for order in range(1, top + 1):
            error = where(lags < order, error, errors[order])
            effect = where(lags < order, effect, effects[order])
        statistic = effect * sqrt((days - 2 - 2.0 * lags) / error)
        found_vectors[0] = lags
        found_vectors[1] = where(squares + last * last > COLLINEAR, statistic, math.nan)

        for lane in range(min(WIDTH, stop - batch)):
            pair, value = batch + lane, found[1, lane]
            results[0, pair], results[1, pair] = value, pvalue_of(value)
            lags_used[pair] = 0 if math.isnan(value) else int(found[0, lane])
