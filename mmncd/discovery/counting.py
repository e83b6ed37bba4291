"""Estimating how many classes a set of points holds."""

from typing import NamedTuple

import numpy as np

from mmncd.discovery.clustering import kmeans, refine, unevenness
from mmncd.discovery.space import TINY, class_sums, leading, unit

MAX_ESTIMATE = 200
MIN_AXES = 12
BALANCE_WEIGHT = 0.02
TOLERANCE = 0.05


class Count(NamedTuple):
    estimate: int
    low: int
    high: int


def estimate_count(points: np.ndarray) -> Count:
    most = min(MAX_ESTIMATE, len(points) // 3)
    if most < 2:
        return Count(1, 1, len(points))
    reduced = leading(points, 2 * most)
    counts = np.unique(np.geomspace(2, most, 60).round().astype(int))
    found = [refine(points, kmeans(unit(reduced[:, : 2 * count]), count, 3), 3) for count in counts]
    axes = most
    while True:
        view = unit(reduced[:, : max(axes, MIN_AXES)])
        scores = np.array([silhouette(view, c) - BALANCE_WEIGHT * np.log(unevenness(c)) for c in found])
        best = int(counts[scores.argmax()])
        if round(1.25 * best) >= axes:
            break
        axes = round(1.25 * best)
    near = counts[scores >= scores.max() - TOLERANCE]
    return Count(best, int(near.min()), int(near.max()))


def silhouette(points: np.ndarray, clusters: np.ndarray) -> float:
    """The mean silhouette under cosine distance, from the clusters' sums and not from all pairs of points."""
    rows, sizes = np.arange(len(points)), np.bincount(clusters)
    if len(sizes) < 2:
        return 0.0
    dots = points @ class_sums(points, clusters).T
    own = 1 - (dots[rows, clusters] - 1) / np.maximum(sizes[clusters] - 1, 1)
    dots[rows, clusters] = -np.inf
    other = 1 - (dots / sizes).max(1)
    return float(np.mean((sizes[clusters] > 1) * (other - own) / np.maximum(np.maximum(own, other), TINY)))
