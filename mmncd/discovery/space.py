"""Linear maps that make distances between features mean a difference of class."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csc_array
from sklearn.utils.extmath import randomized_svd

SHRINKAGE = 0.3
TINY = 1e-6


def unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), TINY)


def sample(count: int, limit: int) -> np.ndarray:
    """At most `limit` of `count` rows, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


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
    """[width, at most `count`]: the directions in which `points` vary most, in that order."""
    count = min(count, *points.shape)
    return randomized_svd(points - points.mean(0), count, n_iter=3, flip_sign=False, random_state=0)[2].T


def leading(points: np.ndarray, count: int) -> np.ndarray:
    """`points` along their first principal axes, where classes differ and most noise does not."""
    return (points - points.mean(0)) @ principal_axes(points, count)


def whitening(points: np.ndarray, labels: np.ndarray, shrinkage: float = SHRINKAGE) -> np.ndarray:
    """A matrix that mutes what varies within a class, such as pose and light: a root of (S + shrinkage·m·I)^-1.

    S is the within-class covariance and m its mean eigenvalue.
    """
    residuals = points - class_means(points, labels)[labels]
    covariance = (residuals.T @ residuals).astype(float) / len(points)
    identity = np.eye(len(covariance))
    floor = shrinkage * covariance.diagonal().mean() + TINY * (1 + points.var())  # a class may be all copies
    return solve_triangular(cholesky(covariance + floor * identity), identity).astype(points.dtype)


def project(features: np.ndarray, centre: np.ndarray, matrix: np.ndarray, chunk: int = 4096) -> np.ndarray:
    """(features − centre)·matrix, in chunks, since a centred copy of a large pile would double the memory."""
    return np.concatenate([(features[at : at + chunk] - centre) @ matrix for at in range(0, len(features), chunk)])
