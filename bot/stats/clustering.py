"""Group stocks that move alike. Labels count from 0, and -1 marks a stock in no cluster.

scikit-learn takes most of a second to import, so each function imports what it needs.
"""

import math
import sys
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any, cast

import numpy as np

from bot.core.errors import InputError
from bot.stats.arrays import Floats, Integers
from bot.stats.kernels import kernel

NOISE = -1
# How many values of k the elbow is sought among.
ELBOW_CANDIDATES = 24


def principal_components(returns: Floats, components: int | float, standardise: bool) -> Floats:
    """Place each stock of `returns` (days x symbols) in a few dimensions: symbols x components.

    With `standardise`, days are the observations and each stock has unit variance; a stock's
    place is its loadings times the singular values. Without, stocks are the observations, as in
    Galita and Zhang, and its place is its scores. `components` is a count, or a share of the
    variance below 1. Components that the data does not have are left out.
    """
    counted = isinstance(components, Integral)
    if not (components >= 1 if counted else 0 < components <= 1):
        raise InputError(f"components must be a count or a share of variance, not {components!r}")
    returns = np.ascontiguousarray(_finite(returns, "returns"))
    if standardise:
        moves = np.ptp(returns, axis=0) > 0
        table = (returns - returns.mean(axis=0)) / np.where(moves, returns.std(axis=0), np.inf)
    else:
        table = returns - returns[:, :1]  # so that identical stocks leave no rounding error
    if not table.any():
        return np.zeros((returns.shape[1], 1))
    if not standardise:
        table -= table.mean(axis=1, keepdims=True)

    with one_thread():
        points = table.T @ _principal_axes(table, components)
    # An axis has no sign of its own: let the farthest stock lie on its positive side.
    farthest = points[np.abs(points).argmax(axis=0), np.arange(points.shape[1])]
    return cast(Floats, points * np.sign(farthest))


def _principal_axes(table: Floats, components: int | float) -> Floats:
    """The leading left singular vectors, from the smaller Gram matrix: twice as fast as an SVD."""
    from scipy.linalg import eigh

    is_wide = len(table) <= table.shape[1]
    gram = table @ table.T if is_wide else table.T @ table
    size = len(gram)
    if isinstance(components, Integral) and components < size:
        squares, vectors = eigh(gram, subset_by_index=(size - components, size - 1))
    else:
        squares, vectors = eigh(gram, driver="evd")
    squares, vectors = squares[::-1], vectors[:, ::-1]
    shares = squares / gram.trace()
    count = np.count_nonzero(shares > 1e-12)
    if components < 1:
        count = min(count, np.count_nonzero(shares.cumsum() <= components) + 1)
    squares, vectors = squares[:count], np.ascontiguousarray(vectors[:, :count])
    return cast(Floats, vectors if is_wide else table @ vectors / np.sqrt(squares))


def optics(points: Floats, min_samples: int) -> Integers:
    """The labels of scikit-learn's `OPTICS(min_samples=min_samples)`, without its Python loop."""
    from sklearn.cluster import cluster_optics_xi

    points = _finite(points, "points")
    count = len(points)
    if count < _checked(min_samples):
        return np.full(count, NOISE)
    ordering, predecessor = np.arange(count), np.full(count, -1)
    reachability = np.full(count, np.inf)
    _order(points.T.copy(), min_samples, ordering, reachability, predecessor, np.empty((2, count)))
    with np.errstate(divide="ignore"):  # identical stocks are no distance apart
        labels, _ = cluster_optics_xi(
            reachability=reachability,
            predecessor=predecessor,
            ordering=ordering,
            min_samples=min_samples,
        )
    return cast(Integers, labels)


def dbscan(points: Floats, min_samples: int, eps: float | None = None) -> Integers:
    """DBSCAN. Without `eps`, it is the knee of the sorted distances to a full neighbourhood."""
    from sklearn.cluster import DBSCAN
    from sklearn.neighbors import NearestNeighbors

    points = _finite(points, "points")
    if eps is not None and not 0 < eps < math.inf:
        raise InputError(f"eps must be a positive distance, not {eps!r}")
    if len(points) < _checked(min_samples):
        return np.full(len(points), NOISE)
    with one_thread():
        if eps is None:
            distances, _ = NearestNeighbors(n_neighbors=min_samples).fit(points).kneighbors(points)
            curve = np.sort(distances[:, -1])
            # A hair more, so that rounding cannot decide whether the knee's own point is inside.
            eps = max(curve[_knee(np.arange(len(curve)), curve)] * (1 + 1e-9), 1e-12)
        return cast(Integers, DBSCAN(eps=eps, min_samples=min_samples).fit_predict(points))


def kmeans(points: Floats, k: int | None = None, seed: int = 0) -> Integers:
    """k-means. Without `k`, it is the elbow of the curve of squared distances within clusters."""
    from sklearn.cluster import KMeans

    points = _finite(points, "points")
    if k is not None and k < 1:
        raise InputError(f"k must be at least 1, not {k!r}")
    distinct = len(np.unique(points, axis=0))
    if distinct < 2:
        return np.zeros(len(points), np.int64)
    if k is None:
        # Spaced by ratio, since one more cluster matters at 3 and not at 60.
        most = min(distinct, 3 * math.isqrt(len(points)))
        sizes = np.unique(np.geomspace(1, most, ELBOW_CANDIDATES).round().astype(np.int64))
    else:
        sizes = np.array([min(k, distinct)])
    with one_thread():
        fits = [KMeans(size, n_init=1, random_state=seed).fit(points) for size in sizes]
    best = fits[_knee(sizes, np.array([fit.inertia_ for fit in fits]))]
    return np.asarray(best.labels_, np.int64)


def ward(points: Floats, k: int) -> Integers:
    """Ward's linkage, cut at `k` clusters. It has no seed and no start."""
    from scipy.cluster.hierarchy import fcluster, linkage

    points = _finite(points, "points")
    if k < 1:
        raise InputError(f"k must be at least 1, not {k!r}")
    if len(points) < 2:
        return np.zeros(len(points), np.int64)
    return np.asarray(fcluster(linkage(points, "ward"), k, "maxclust"), np.int64) - 1


def _knee(x: Integers, y: Floats) -> int:
    """Where a convex curve lies farthest below the line between its ends."""
    return int(np.argmax(np.interp(x, x[[0, -1]], y[[0, -1]]) - y))


def _finite(table: Floats, name: str) -> Floats:
    table = np.asarray(table, np.float64)
    if table.ndim != 2 or not np.isfinite(table).all():
        raise InputError(f"{name} must be a table of numbers with none missing")
    return table


def _checked(min_samples: int) -> int:
    if not isinstance(min_samples, Integral) or min_samples < 2:
        raise InputError(f"min_samples must be a whole number, 2 or more, not {min_samples!r}")
    return min_samples


def one_thread() -> AbstractContextManager[Any]:
    """Threaded sums round differently with each number of threads, which can move a label."""
    return cast(
        AbstractContextManager[Any], _thread_pools("sklearn.cluster" in sys.modules).limit(limits=1)
    )


@cache
def _thread_pools(has_sklearn: bool) -> Any:
    """Finding the pools takes milliseconds, and finds only those of libraries already loaded."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@kernel
def _order(
    coordinates: Floats,
    min_samples: int,
    ordering: Integers,
    reachability: Floats,
    predecessor: Integers,
    scratch: Floats,
) -> None:
    """Visit the points (dimensions x points), always the most reachable next.

    `ordering` starts as 0, 1, 2, ...; the part not yet visited stays sorted, so that ties go to
    the lowest number, as in scikit-learn.
    """
    dimensions, count = coordinates.shape
    squares, nearest = scratch[0], scratch[1]
    for step in range(count):
        point = ordering[step]
        for other in range(count):
            squares[other], nearest[other] = 0.0, math.inf
        for axis in range(dimensions):
            own = coordinates[axis, point]
            for other in range(count):
                gap = coordinates[axis, other] - own
                squares[other] += gap * gap
        for other in range(count):
            square = squares[other]
            if square < nearest[min_samples - 1]:
                for rank in range(min_samples):
                    square, nearest[rank] = max(square, nearest[rank]), min(square, nearest[rank])

        following, lowest = step, math.inf
        for place in range(step + 1, count):
            other = ordering[place]
            reach = math.sqrt(max(squares[other], nearest[min_samples - 1]))
            if reach < reachability[other]:
                reachability[other], predecessor[other] = reach, point
            if reachability[other] < lowest:
                following, lowest = place, reachability[other]
        for place in range(following, step + 1, -1):
            ordering[place], ordering[place - 1] = ordering[place - 1], ordering[place]
