"""Sums over the solution and the inverse of a tridiagonal matrix, for the spread model's EM.

The matrix is n x n, with -t beside its diagonal and 1 + t^2 on it, but for a first entry of
1 + excess. With L the lag operator, that is

    (I - t L)(I - t L)' + excess * e e'            |t| < 1, and e = (1, 0, ..., 0)

So it is solved by one recursion each way, with a constant coefficient and no division, and a
Sherman-Morrison correction for the first entry. These names work only inside kernels.
"""

from typing import NamedTuple

from bot.stats.kernels import subroutine
from bot.stats.simd import Vector, VectorArray, constructors, has_avx512

# Each step of a recursion waits for the one before, so it takes four registers to fill the time.
WIDTH = 32 if has_avx512() else 16
full, empty, as_vectors = constructors(WIDTH)

# Added to a decaying term. Without it the term would end as a subnormal, which is slow.
NEGLIGIBLE = 1e-150


class Inverse(NamedTuple):
    first: Vector
    """The first entry of the diagonal."""
    last: Vector
    """The last entry of the diagonal."""
    lagged: Vector
    """The sum of the entries just above the diagonal."""
    determinant: Vector
    """Of the matrix, not of its inverse."""
    correction: Vector
    """Sherman and Morrison's factor: excess / determinant."""


class Solution(NamedTuple):
    """Of matrix @ r = w."""

    first: Vector
    last: Vector
    lagged: Vector
    """The sum of r[i] r[i + 1]."""
    with_w: Vector
    """The sum of r[i] w[i]."""
    with_y: Vector
    """The sum of r[i] y[i]."""


@subroutine
def invert(t: Vector, excess: Vector, size: int) -> Inverse:
    """Takes log2(size) steps, for a size of 2 or more.

    With q = t^2 and g[j] = 1 + q + ... + q^(j-1), the uncorrected inverse has g[n], ..., g[1] on
    its diagonal, and its first column is t^i g[n - i]. The sums that follow from those are built
    by doubling n, since their closed forms lose every digit as q nears 1.
    """
    q, count = t * t, size - 1
    # q^n and g[n], then the sums over j = 1..n of g[j], q^(n-j) g[j] and q^(n-j) g[j]^2.
    power = q
    g = plain = weighted = squared = full(1.0)
    bit = 0
    while count >> (bit + 1):
        bit += 1
    while bit:
        growth = 1.0 + power
        weighted = (power + power) * weighted + g * g
        squared = power * growth * squared + g * weighted
        plain = growth * plain + (count >> bit) * g
        g, power = growth * g, power * power
        bit -= 1
        if count >> bit & 1:
            g, power = 1.0 + q * g, power * q
            plain, weighted, squared = plain + g, q * weighted + g, q * squared + g * g
    g = 1.0 + q * g
    determinant = 1.0 + excess * g
    shrink = 1.0 / determinant
    correction = excess * shrink
    return Inverse(
        first=g * shrink,
        last=1.0 - correction * power,
        lagged=t * (plain - correction * (weighted + q * squared)),
        determinant=determinant,
        correction=correction,
    )


@subroutine
def solve(
    t: Vector,
    excess: Vector,
    correction: Vector,
    y: VectorArray,
    a: Vector,
    b: Vector,
    lead: Vector,
    scratch: VectorArray,
) -> Solution:
    """Solve for w[i] = y[i + 1] - a - b y[i], with `lead` added to w[0].

    Each pass carries few enough vectors for AVX2's 16 registers. Fewer passes are no faster.
    """
    size = len(y) - 1
    forward = scratch[0] = y[1] - a - b * y[0] + lead
    for i in range(1, size):
        forward = scratch[i] = y[i + 1] - a - b * y[i] + t * forward

    uncorrected_first = full(0.0)
    for back in range(size):
        uncorrected_first = scratch[size - 1 - back] + t * uncorrected_first

    offset, squares = correction * uncorrected_first, full(0.0)
    for i in range(size):
        forward = scratch[i] = scratch[i] - offset
        squares += forward * forward
        offset = t * offset + NEGLIGIBLE

    r = last = forward
    lagged, with_y = full(0.0), r * y[size - 1]
    for back in range(1, size):
        i = size - 1 - back
        later, r = r, scratch[i] + t * r
        lagged += r * later
        with_y += r * y[i]
    return Solution(
        first=r, last=last, lagged=lagged, with_w=squares + excess * r * r, with_y=with_y
    )
