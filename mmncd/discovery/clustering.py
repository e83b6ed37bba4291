"""Cutting unit-length points into a given number of clusters, of equal sizes or not."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from mmncd.discovery.arrays import TINY, class_means, class_sums, cosines_without_self, leading, renumber, unit

# The weights of `cost`, beside the log of the spread. Both were tuned with tools/benchmark_discover.py.
ENTROPY_WEIGHT = 0.06  # more would free outliers as classes, and less would halve large classes to hide rare ones
BALANCE_WEIGHT = 0.015  # small, so that it only decides between cuts that are about equally tight
APART = 5  # real classes mostly stand two or three standard deviations apart
EPSILON = 0.05  # Sinkhorn's temperature, as in training


def partition(points: np.ndarray, count: int, seed: int, starts: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Each point's cluster, in the best of `starts` and of many further candidates."""
    return cheapest(points, [*starts, *_candidates(points, count, seed)])


def cheapest(points: np.ndarray, cuts: Iterable[np.ndarray]) -> np.ndarray:
    """Of the cuts that leave the fewest clusters empty, the one with the lowest `cost`."""
    return min(cuts, key=lambda clusters: (-clusters.max(), cost(points, clusters)))


def cost(points: np.ndarray, clusters: np.ndarray) -> float:
    """Low for tight clusters. Spread alone would halve a large class sooner than find a small one.

    So the entropy of the sizes is charged, as in a mixture model's likelihood. Many piles are collected evenly,
    though, and sizes that come out equal to within chance earn a rebate.
    """
    shares = np.bincount(clusters) / len(points)
    spread = max(1 - shares @ np.square(class_means(points, clusters)).sum(1), TINY)
    by_chance = len(shares) / (2 * len(points))
    return (
        np.log(spread) + ENTROPY_WEIGHT * entr(shares).sum() + BALANCE_WEIGHT * np.log(unevenness(clusters) + by_chance)
    )


def unevenness(clusters: np.ndarray) -> float:
    """The KL divergence of the sizes from equal ones."""
    sizes = np.bincount(clusters)
    return np.log(len(sizes)) - entr(sizes / len(clusters)).sum()


def well_apart(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Whether each cluster's points are nearer to it than to any other, on average by APART standard deviations."""
    cosines, sizes = cosines_without_self(points, clusters, class_sums(points, clusters)), np.bincount(clusters)
    is_own = clusters[:, None] == np.arange(len(sizes))
    own, other = cosines[is_own], np.where(is_own, -1, cosines).max(1)
    deviation = np.std(own - (np.bincount(clusters, own) / sizes)[clusters])
    return np.bincount(clusters, own - other) / sizes > APART * deviation


def kmeans(points: np.ndarray, count: int, starts: int, seed: int) -> np.ndarray:
    """Copies of one point stay together, so there may be fewer than `count` clusters."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = KMeans(min(count, len(points)), n_init=starts, max_iter=30, random_state=seed)
        return renumber(search.fit_predict(points.astype(float)))  # its fp32 path is the slower one


def num_starts(num_points: int, count: int) -> int:
    """How often to try k-means: ten times if it is cheap. Many points need fewer tries, since chance evens out."""
    return int(np.clip(50_000 / (num_points * count), 1, 10))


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
    for _ in range(steps):
        sums = weights.T @ points
        dots = points @ sums.T
        lengths = np.square(sums).sum(1) - 2 * weights * dots + weights**2  # squared, without the point's share
        cosines = (dots - weights) / np.sqrt(np.maximum(lengths, 0.01))
        weights = np.exp((cosines - cosines.max(1, keepdims=True)) / EPSILON) + TINY**2
        by_point = 1 / weights.sum(1)
        for _ in range(5):
            by_cluster = 1 / (by_point @ weights)
            by_point = 1 / (weights @ by_cluster)
        weights *= by_point[:, None] * by_cluster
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


def _candidates(points: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    """K-means finds classes of one size. Merging many small clusters finds the rare ones too."""
    reduced = unit(leading(points, 2 * count))
    for start in range(num_starts(len(points), count)):
        clusters = kmeans(reduced, count, 1, seed + start)
        yield refine(points, clusters)
        yield refine(points, balance(points, clusters))
        if start % 2 == 0:
            pieces = refine(points, kmeans(reduced, 3 * count, 1, seed + start))
            yield merge_down(points, pieces, count, by_size=True)
            yield merge_down(points, pieces, count, by_size=False)
