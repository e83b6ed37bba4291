"""Cutting unit-length points into a given number of clusters, of equal sizes or not."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from mmncd.discovery.space import TINY, class_means, class_sums, leading, renumber, unit
from mmncd.ops.sinkhorn import sinkhorn

ENTROPY_WEIGHT = 0.125
BALANCE_WEIGHT = 0.015
STARTS = 10
EPSILON = 0.05


def partition(points: np.ndarray, count: int) -> np.ndarray:
    """Each point's cluster, in the cheapest of many candidate partitions."""
    return min(_candidates(points, count), key=lambda clusters: (-clusters.max(), cost(points, clusters)))


def cost(points: np.ndarray, clusters: np.ndarray) -> float:
    """Low for tight clusters. Spread alone would halve a large class sooner than find a small one.

    So the entropy of the sizes is charged, as in a mixture model's likelihood. Many piles are collected evenly,
    though, and sizes that come out equal to within chance earn a rebate.
    """
    shares = np.bincount(clusters) / len(points)
    spread = max(1 - shares @ np.square(class_means(points, clusters)).sum(1), TINY)
    return np.log(spread) + ENTROPY_WEIGHT * entr(shares).sum() + BALANCE_WEIGHT * np.log(unevenness(clusters))


def unevenness(clusters: np.ndarray) -> float:
    """The KL divergence of the sizes from equal ones, plus what chance alone would give."""
    sizes = np.bincount(clusters)
    return np.log(len(sizes)) - entr(sizes / len(clusters)).sum() + len(sizes) / (2 * len(clusters))


def kmeans(points: np.ndarray, count: int, starts: int = 1, seed: int = 0) -> np.ndarray:
    """Copies of one point stay together, so there may be fewer than `count` clusters."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = KMeans(min(count, len(points)), n_init=starts, random_state=seed)
        return renumber(search.fit_predict(points.astype(float)))  # its fp32 path is the slower one


def cosines_without_self(points: np.ndarray, clusters: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """[point, cluster]: the cosine to each cluster's sum, where a point's own cluster is summed without it."""
    rows, dots, squares = np.arange(len(points)), points @ sums.T, np.square(sums).sum(1)
    own = dots[rows, clusters]
    cosines = dots / np.sqrt(np.maximum(squares, TINY))
    # For a unit point p and a sum s: p·(s − p) / |s − p|. The floor keeps rounding out of a cluster of one.
    cosines[rows, clusters] = (own - 1) / np.sqrt(np.maximum(squares[clusters] - 2 * own + 1, 0.01))
    return cosines


def refine(points: np.ndarray, clusters: np.ndarray, steps: int = 6) -> np.ndarray:
    """Spherical k-means in which no point votes for itself. In many dimensions that vote would hold it in place."""
    for _ in range(steps):
        moved = cosines_without_self(points, clusters, class_sums(points, clusters)).argmax(1)
        emptied = np.bincount(moved, minlength=clusters.max() + 1) == 0
        moved = np.where(emptied[clusters], clusters, moved)
        if np.array_equal(moved, clusters) or np.count_nonzero(np.bincount(moved)) <= clusters.max():
            break
        clusters = moved
    return clusters


def balance(points: np.ndarray, clusters: np.ndarray, steps: int = 8) -> np.ndarray:
    """The same with Sinkhorn's soft assignments, which lean towards equal sizes."""
    weights = np.eye(clusters.max() + 1, dtype=points.dtype)[clusters]
    everyone = torch.ones(len(points), dtype=torch.bool)
    for _ in range(steps):
        sums = weights.T @ points
        dots = points @ sums.T
        lengths = np.square(sums).sum(1) - 2 * weights * dots + weights**2  # squared, without the point's share
        cosines = (dots - weights) / np.sqrt(np.maximum(lengths, TINY))
        weights = sinkhorn(torch.from_numpy(cosines), everyone, EPSILON, iterations=5).numpy()
    return renumber(weights.argmax(1))


def merge_down(points: np.ndarray, clusters: np.ndarray, count: int, by_size: bool) -> np.ndarray:
    """Join the closest clusters until `count` are left: by Ward's rule if `by_size`, else by the cosine of means."""
    while (present := clusters.max() + 1) > count:
        means, sizes = class_means(points, clusters), np.bincount(clusters)
        if by_size:
            squares = np.square(means).sum(1)
            gaps = (squares + squares[:, None] - 2 * means @ means.T) / (1 / sizes + 1 / sizes[:, None])
        else:
            gaps = -unit(means) @ unit(means).T
        np.fill_diagonal(gaps, np.inf)
        joined = np.arange(present)
        for _ in range(min(1 + present // 20, present - count)):  # several pairs at once, while there are many
            pair = list(np.unravel_index(gaps.argmin(), gaps.shape))
            joined[pair] = pair[0]
            gaps[pair], gaps[:, pair] = np.inf, np.inf
        clusters = refine(points, renumber(joined)[clusters], steps=3)
    return clusters


def _candidates(points: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """K-means finds classes of one size. Merging many small clusters finds the rare ones too."""
    reduced = unit(leading(points, 2 * count))
    for seed in range(STARTS):
        clusters = kmeans(reduced, count, seed=seed)
        yield refine(points, clusters)
        yield refine(points, balance(points, clusters))
        if seed % 2 == 0:
            pieces = refine(points, kmeans(reduced, 3 * count, seed=seed))
            yield merge_down(points, pieces, count, by_size=True)
            yield merge_down(points, pieces, count, by_size=False)
