"""Estimating how many classes a set of points holds."""

from typing import NamedTuple

import numpy as np

from mmncd.discovery.clustering import kmeans, merge_down, refine, unevenness
from mmncd.discovery.space import TINY, class_means, class_sums, leading, unit

MAX_ESTIMATE = 200
MIN_AXES = 12
BALANCE_WEIGHT = 0.02
TOLERANCE = 0.05  # silhouettes this close count as a tie


class Count(NamedTuple):
    estimate: int
    low: int
    high: int


def estimate_count(points: np.ndarray) -> Count:
    """Merge many small clusters down to two, and take the step with the best silhouette. The range holds the ties."""
    most = min(MAX_ESTIMATE, max(len(points) // 4, min(len(points) // 2, 10)))
    if most < 2:
        return Count(min(len(points), 1), min(len(points), 1), len(points))
    reduced = leading(points, max(most, MIN_AXES))
    clusters = refine(points, kmeans(unit(reduced), most))
    path = []
    for count in np.unique(np.geomspace(2, MAX_ESTIMATE, 60).round().astype(int))[::-1]:
        clusters = merge_down(points, clusters, count, by_size=True)
        path.append(clusters)
    counts = np.array([clusters.max() + 1 for clusters in path])
    # Equal sizes speak for a count, and the more so the more clusters share them: two halves often match by chance.
    rebates = BALANCE_WEIGHT * (1 - 1 / counts) * np.log(counts / [unevenness(clusters) for clusters in path])

    # K classes span about K axes. Further axes hold noise and bursts of like photos, so add them only as needed.
    axes = MIN_AXES
    while True:
        view = unit(reduced[:, :axes])
        scores = rebates + [silhouette(view, clusters) for clusters in path]
        best = scores.argmax()
        needed = round(1.25 * counts[best])
        if needed <= axes:
            break
        axes = needed
    tied = counts[scores >= scores[best] - TOLERANCE]
    if _is_one_cloud(reduced[:, :axes], path[best]):
        return Count(1, 1, int(counts[best]))
    return Count(int(counts[best]), int(tied.min()), int(tied.max()))


def _is_one_cloud(reduced: np.ndarray, clusters: np.ndarray) -> bool:
    """Whether a single Gaussian of the same shape can be cut as cleanly. A silhouette never speaks for one cluster."""
    # At unit length a long, thin Gaussian looks like two tight clusters. But no cut of it leaves so little spread.
    count = clusters.max() + 1
    spread = np.square(reduced - class_means(reduced, clusters)[clusters]).sum(1).mean()
    if spread * count**2 < np.square(reduced).sum(1).mean():
        return False
    cloud = np.random.default_rng(0).normal(size=reduced.shape) * reduced.std(0)
    cloud = unit(cloud - cloud.mean(0))
    return silhouette(unit(reduced), clusters) < silhouette(cloud, kmeans(cloud, count, 3)) + TOLERANCE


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
