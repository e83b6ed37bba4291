"""Small operations on points [point, width] and their labels."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from mmncd.discovery.options import UNLABELLED as UNLABELLED
from mmncd.discovery.rows import Features

TINY = 1e-6


def unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), TINY)


def sample(count: int, limit: int, seed: int) -> np.ndarray:
    """At most `limit` of `count` rows, in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:limit])


def sample_by_class(labels: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """`limit` rows or fewer, in order, which the classes take in turns. Every class gets one, even past the limit."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turns = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[: max(limit, np.sum(turns == 0))]])


def in_chunks(function: Callable[[np.ndarray], np.ndarray], rows: Features, size: int = 2000) -> np.ndarray:
    """`function(rows)`, a few rows at a time, which bounds the memory of what it works out on the way."""
    return np.concatenate([function(rows[start : start + size]) for start in range(0, max(len(rows), 1), size)])


def renumber(labels: np.ndarray) -> np.ndarray:
    """The same groups as 0, 1, 2, ... without gaps."""
    return np.unique(labels, return_inverse=True)[1]


def class_sums(points: np.ndarray, labels: np.ndarray, count: int = 0) -> np.ndarray:
    """[class, width], with at least `count` classes."""
    shape = max(count, labels.max(initial=-1) + 1), len(labels)
    return csc_array((np.ones(len(labels), points.dtype), labels, np.arange(len(labels) + 1)), shape) @ points


def class_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return class_sums(points, labels) / np.maximum(np.bincount(labels), 1).astype(points.dtype)[:, None]


def principal_axes(points: np.ndarray, count: int) -> np.ndarray:
    """[width, at most `count`]: the directions in which `points` vary most, in that order.

    This is a randomised SVD in NumPy alone. SciPy's BLAS has threads of its own, which fight NumPy's for the cores.
    """
    centred, count = points - points.mean(0), min(count, *points.shape)
    basis = np.eye(points.shape[1], dtype=points.dtype)
    if 3 * count < len(basis):
        basis = centred.T @ np.random.default_rng(0).normal(size=(len(points), count + 10)).astype(points.dtype)
        basis = np.linalg.qr(centred.T @ (centred @ np.linalg.qr(basis)[0]))[0]
    reduced = centred @ basis
    return basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, : -count - 1 : -1]


def leading(points: np.ndarray, count: int) -> np.ndarray:
    """`points` along their first principal axes, where classes differ and most noise does not."""
    return (points - points.mean(0)) @ principal_axes(points, count)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = (-2 * points) @ others.T  # the rest is done in place, since this is the largest array of a fit
    distances += np.square(points).sum(1)[:, None]
    distances += np.square(others).sum(1)
    return np.maximum(distances, 0, out=distances)


def nearest_neighbours(points: np.ndarray, count: int) -> np.ndarray:
    """[point, at most `count`]: the other points that lie nearest to each, in that order."""
    count, distances = min(count, len(points) - 1), squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count, axis=1)[:, :count]
    return np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(1), 1)


def cosines_without_self(points: np.ndarray, clusters: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """[point, cluster]: the cosine to each cluster's sum, where a point's own cluster is summed without it."""
    rows, dots, squares = np.arange(len(points)), points @ sums.T, np.square(sums).sum(1)
    own = dots[rows, clusters]
    cosines = dots / np.sqrt(np.maximum(squares, TINY))
    cosines[rows, clusters] = cosine_to_the_rest(own, squares[clusters])
    return cosines


def cosine_to_the_rest(dot: np.ndarray, square: np.ndarray) -> np.ndarray:
    """For a unit point p within a sum s, given p·s and |s|²: p·(s − p) / |s − p|. A point on its own gets 0."""
    return (dot - 1) / np.sqrt(np.maximum(square - 2 * dot + 1, 0.01))  # the floor keeps rounding out of 0 / 0
