"""The space in which a small cosine means a difference of class."""

from dataclasses import dataclass

import numpy as np

from mmncd.discovery.arrays import TINY, UNLABELLED, class_means, nearest_neighbours, sample, unit

# What is muted is the covariance within classes, plus these shares of three others.
SHRINKAGE = 0.2  # the mean variance, on every axis: a few labels cannot show all that varies
TOTAL_WEIGHT = 0.03  # the covariance of all images, so that the largest difference does not drown the others
NEIGHBOUR_WEIGHT = 0.25  # how images differ from their five nearest neighbours, while some have no class


@dataclass(frozen=True)
class Space:
    """Centred features x become the points [x·matrix, lift], at unit length.

    A cosine is blind to a class at the centre, where the only class or a dominant one lies, and to what differs only
    in its distance from there, as much does in few dimensions. The constant coordinate `lift` mends both.
    """

    matrix: np.ndarray
    lift: float
    floor: float  # the variance that every axis is given

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return unit(self.lifted(features))

    def lifted(self, features: np.ndarray) -> np.ndarray:
        return np.pad(features @ self.matrix, ((0, 0), (0, 1)), constant_values=self.lift)

    def held_out(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The points that the space was fitted on, each as if it had been left out. They are for dot products.

        The space mutes exactly how each labelled point differs from its class, which flatters it beside any other. By
        Sherman and Morrison, taking c·r·rᵀ out of a whitened covariance turns x into x + c·r·(r·x) / (1 − c·|r|²).
        """
        points, labelled = self.lifted(features), labels != UNLABELLED
        sizes, residuals = np.bincount(labels[labelled]), _residuals(points[labelled], labels[labelled])
        weights = (sizes / np.maximum(sizes - 1, 1) / max(sizes.sum(), 1))[labels[labelled]]
        remainders = np.maximum(1 - weights * np.square(residuals).sum(1), TINY)
        restored = points.copy()
        restored[labelled] += residuals * (weights * (residuals * points[labelled]).sum(1) / remainders)[:, None]
        return restored / np.sqrt((restored * points).sum(1, keepdims=True))


def fit_space(features: np.ndarray, labels: np.ndarray) -> Space:
    """Mute what varies within classes, such as pose and light. Any or all of the centred `features` may be labelled."""
    labelled, identity, total = labels != UNLABELLED, np.eye(features.shape[1]), _covariance(features)
    floor = SHRINKAGE * total.diagonal().mean() or 1.0
    covariance = _covariance(_residuals(features[labelled], labels[labelled])) + TOTAL_WEIGHT * total + floor * identity
    if not labelled.all() and len(some := features[sample(len(features), 1000, seed=0)]) > 1:
        covariance += NEIGHBOUR_WEIGHT * _covariance(some - some[nearest_neighbours(unit(some), 5)].mean(1))
    matrix = np.linalg.inv(np.linalg.cholesky(covariance)).T
    # The fewer the classes and the axes, the more the lift is needed. It is a share of the mean squared length.
    share = 0.5 / max(labels.max() + 1, 1) + 8 / len(total)
    lift = np.sqrt(share * np.sum(matrix * (total @ matrix)))
    return Space(matrix.astype(features.dtype), float(lift) or 1.0, float(floor))


def _residuals(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return points - class_means(points, labels)[labels]


def _covariance(centred: np.ndarray) -> np.ndarray:
    return (centred.T @ centred).astype(float) / max(len(centred), 1)
