"""Copies and bursts of a photo are one view of one thing. Left apart, they would pass for a class."""

from hashlib import blake2b

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_means, renumber, squared_distances
from mmncd.discovery.space import fit_space
from mmncd.discovery.trees import Tree

# Both are ratios of squared distances. Shifted copies of a photo mostly lie within a seventh of the distance between
# two photos of a class, and three times as far from any other photo. Distinct photos seldom reach 1.5 times.
TIGHTNESS = 0.2
ISOLATION = 2


def without_copies(features: np.ndarray, labels: np.ndarray, all_new: bool) -> np.ndarray:
    """For each row, the row that stands for it: the first that is equal to it, and has the same label or none.

    An unlabelled copy of a labelled row is of that row's class, unless the pile is `all_new`.
    """
    contents = [blake2b(row.tobytes(), digest_size=16).digest() for row in features]
    firsts: dict[tuple[bytes, int], int] = {}
    for number in [] if all_new else np.flatnonzero(labels != UNLABELLED):
        firsts.setdefault((contents[number], UNLABELLED), int(number))
    return np.array([firsts.setdefault(key, n) for n, key in enumerate(zip(contents, labels.tolist(), strict=True))])


def find_bursts(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's burst: the largest group of one label, or none, that is far tighter than a class and stands alone."""
    points, usual = fit_space(features, labels).lifted(features), _usual_distance(features, labels)
    bursts = np.empty(len(features), int)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        # Whitening keeps the pile's classes from meeting by chance. But it distorts the very rows that it was fitted
        # on, so labelled rows, and the tightness that is measured against them, do without it.
        tree = Tree((points if label == UNLABELLED else features)[rows])
        squares, sums = tree.totals(np.square(features[rows]).sum(1)), tree.totals(features[rows])
        distances = 2 * (squares - np.square(sums).sum(1) / tree.sizes) / np.maximum(tree.sizes - 1, 1)
        is_burst = (distances < TIGHTNESS * min(usual, distances[-1])) & (
            tree.heights_above() > ISOLATION * tree.heights
        )
        nodes = tree.best_groups(np.where(is_burst | (tree.sizes == 1), tree.sizes**2, 0))
        _, firsts, groups = np.unique(nodes, return_index=True, return_inverse=True)
        bursts[rows] = rows[firsts][groups]
    return renumber(bursts)


def _usual_distance(points: np.ndarray, labels: np.ndarray) -> float:
    """The squared distance between two photos of one class."""
    known, pile, labels = points[labels != UNLABELLED], points[labels == UNLABELLED], labels[labels != UNLABELLED]
    sizes = np.bincount(labels)[labels]
    if np.sum(sizes > 1) >= 8:
        squares = np.square(known - class_means(known, labels)[labels]).sum(1) * sizes / np.maximum(sizes - 1, 1)
        return 2 * float(np.median(squares[sizes > 1]))
    # Too few labels agree. But a photo's tenth neighbour is out of its burst, and lies at 3/4 of that distance.
    rank = min(10, len(pile) // 8)
    return 4 / 3 * float(np.median(np.partition(squared_distances(pile, pile), rank)[:, rank])) if rank else 0
