"""Hungarian matching of clusters to classes."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def count_pairs(clusters: np.ndarray, classes: np.ndarray, size: int = 0) -> np.ndarray:
    """A square table, at least `size` wide, of how many images each cluster (row) holds of each class."""
    size = max(size, clusters.max(initial=-1) + 1, classes.max(initial=-1) + 1)
    return np.bincount(clusters * size + classes, minlength=size * size).reshape(size, size)


def match(clusters: np.ndarray, classes: np.ndarray, size: int = 0) -> np.ndarray:
    """Each cluster's class under the one-to-one map that gets the most images right."""
    return linear_sum_assignment(count_pairs(clusters, classes, size), maximize=True)[1]


def matched_hits(clusters: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Whether each image is right under that map. The mean is the clustering accuracy, ACC."""
    return match(clusters, classes)[clusters] == classes
