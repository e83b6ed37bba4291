"""Copies and bursts of a photo are one view of one thing. Left apart, they would pass for a class."""

from hashlib import blake2b

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_means, nearest_neighbours, renumber
from mmncd.discovery.rows import Features
from mmncd.discovery.space import fit_space
from mmncd.discovery.trees import Tree

# Both are ratios of squared distances. Shifted copies of a photo mostly lie within a seventh of the distance between
# two photos of a class, and three times as far from any other photo. Distinct photos seldom reach 1.5 times.
TIGHTNESS = 0.2
ISOLATION = 2
LONG_BURST = 10  # a larger group may be a tight class, so it must be tighter in proportion
CLASS_SHARE = 0.75  # of the squared distance between any two photos: the guess for those of a class, without labels
FEWEST_BURSTS = 8  # a pile that falls into fewer tight groups is sorted already: they are its classes
FEWEST_LONG_BURSTS = 30  # the same, without labels and for groups that are as large as a class may be
# A group's squared distance to the nearest other, as a share of that to any. Bursts lie below it, since each is
# near the other bursts of its class.
NO_KIN, NO_KIN_IF_LONG = 0.62, 0.45


def without_copies(features: Features, labels: np.ndarray, closed: tuple[int, ...]) -> np.ndarray:
    """For each row, the row that stands for it: the first that is equal to it, and has the same label or none.

    An unlabelled copy of a labelled row is of that row's class, unless that class is `closed`.
    """
    rows = (row for start in range(0, len(features), 2000) for row in features[start : start + 2000])
    contents = [blake2b(row.tobytes(), digest_size=16).digest() for row in rows]
    firsts: dict[tuple[bytes, int], int] = {}
    for number in np.flatnonzero(~np.isin(labels, (UNLABELLED, *closed))):
        firsts.setdefault((contents[number], UNLABELLED), int(number))
    return np.array([firsts.setdefault(key, n) for n, key in enumerate(zip(contents, labels.tolist(), strict=True))])


def find_bursts(features: np.ndarray, labels: np.ndarray, num_new: int) -> np.ndarray:
    """Each row's burst: the largest group of one label, or none, that is far tighter than a class and stands alone."""
    pile, usual = labels == UNLABELLED, class_spread(features, labels)
    bursts = np.empty(len(features), int)
    for label in np.unique(labels[~pile]):
        rows = np.flatnonzero(labels == label)
        bursts[rows] = rows[_tight_groups(features[rows], Tree(features[rows]), usual or 0)]
    if pile.any():
        # Whitening keeps the pile's classes from meeting by chance. It would distort the rows that it was fitted on.
        rows, tree = np.flatnonzero(pile), Tree(fit_space(features, labels).lifted(features[pile]))
        groups = _tight_groups(features[pile], tree, usual or CLASS_SHARE * 2 * features[pile].var(0).sum())
        if _are_classes(features[pile], renumber(groups), guessed=usual is None):
            groups = _tight_groups(features[pile], tree, class_spread(features[pile], renumber(groups)) or 0)
        bursts[rows] = rows[groups] if len(np.unique(groups)) >= num_new else rows
    return renumber(bursts)


def _tight_groups(features: np.ndarray, tree: Tree, usual: float) -> np.ndarray:
    """The first row of each row's group. `usual` is the squared distance between two photos of one class."""
    squares, sums = tree.totals(np.square(features).sum(1)), tree.totals(features)
    spreads = 2 * (squares - np.square(sums).sum(1) / tree.sizes) / np.maximum(tree.sizes - 1, 1)
    limits = TIGHTNESS * min(usual, spreads[-1]) * np.minimum(LONG_BURST / tree.sizes, 1)
    is_burst = (spreads < limits) & (tree.heights_above() > ISOLATION * tree.heights)
    nodes = tree.best_groups(np.where(is_burst | (tree.sizes == 1), tree.sizes**2, 0))
    _, firsts, groups = np.unique(nodes, return_index=True, return_inverse=True)
    return firsts[groups]


def class_spread(features: np.ndarray, labels: np.ndarray) -> float | None:
    """The median squared distance between two rows of one label, if enough labels agree."""
    features, labels = features[labels != UNLABELLED], labels[labels != UNLABELLED]
    sizes = np.bincount(labels)[labels]
    if np.sum(sizes > 1) < 8:
        return None
    classes = renumber(labels)  # their medians, since one wrong label would drag the mean of a tight class far away
    middles = np.stack([np.median(features[classes == number], axis=0) for number in range(classes.max() + 1)])
    squares = np.square(features - middles[classes]).sum(1) * sizes / np.maximum(sizes - 1, 1)
    return 2 * float(np.median(squares[sizes > 1]))


def _are_classes(features: np.ndarray, groups: np.ndarray, guessed: bool) -> bool:
    """Whether tight groups are the classes themselves. Bursts would be many, and would fall into classes in turn."""
    sizes = np.bincount(groups)
    if len(sizes) < FEWEST_BURSTS:
        return True
    if not guessed or np.median(sizes[groups]) == 1:
        return False
    means = class_means(features, groups)
    share = np.median(np.square(means - means[nearest_neighbours(means, 1)[:, 0]]).sum(1)) / (2 * means.var(0).sum())
    if np.median(sizes) > LONG_BURST:
        return len(sizes) < FEWEST_LONG_BURSTS or share > NO_KIN_IF_LONG
    return share > NO_KIN
