"""Grouping the universe, so that only stocks that move alike are tested against each other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.core.sections import ClusteringSettings
from bot.stats import clustering
from bot.stats.arrays import Floats
from bot.strategy.universe import Universe

Indices = NDArray[np.intp]
STOCKS_A_CLUSTER = 30


class Clusters(NamedTuple):
    labels: Indices  # -1 is no cluster
    points: Floats  # symbols x 2, for a map; no rows without PCA

    def pairs(self) -> tuple[Indices, Indices]:
        """Every two symbols that share a cluster, the earlier one first."""
        members = np.flatnonzero(self.labels >= 0)
        labels = self.labels[members]
        first, second = np.nonzero((labels[:, None] == labels) & (members[:, None] < members))
        return members[first], members[second]


def one_cluster(size: int) -> Clusters:
    return Clusters(np.zeros(size, dtype=np.intp), np.empty((0, 2)))


def cluster(
    universe: Universe, settings: ClusteringSettings, sectors: Mapping[str, str], seed: int
) -> Clusters:
    size = len(universe.symbols)
    if settings.method == "sectors":
        numbers = {sector: number for number, sector in enumerate(sorted(set(sectors.values())))}
        labels = [numbers.get(sectors.get(symbol, ""), -1) for symbol in universe.symbols]
        return Clusters(np.array(labels, dtype=np.intp), np.empty((0, 2)))
    if settings.method == "none" or size < max(settings.min_universe, settings.min_samples, 3):
        return one_cluster(size)

    is_ward, closes = settings.method == "ward", universe.closes
    components = int(settings.components) if settings.components >= 1 else settings.components
    if is_ward and settings.standardise:
        points = universe.places(components)
    else:
        returns = universe.returns if is_ward else closes[1:] / closes[:-1] - 1
        points = clustering.principal_components(returns, components, settings.standardise)
    if is_ward:
        # Without the market, and by direction alone: how a stock moves, not how much.
        own = points[:, 1:] if points.shape[1] > 1 else points
        directions = own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
        found = clustering.ward(directions, settings.k or max(1, round(size / STOCKS_A_CLUSTER)))
    elif settings.method == "optics":
        found = clustering.optics(points, settings.min_samples)
    elif settings.method == "dbscan":
        found = clustering.dbscan(points, settings.min_samples, settings.eps)
    else:
        found = clustering.kmeans(points, settings.k and min(settings.k, size), seed)
    # The first component is mostly the market. The next two tell the groups apart.
    shown = points[:, 1:3] if points.shape[1] > 2 else points[:, [0, -1]]
    return Clusters(np.asarray(found, dtype=np.intp), shown)
