"""A class may have several looks. A person can join unlike clusters, and one prototype would serve neither."""

import numpy as np

from mmncd.discovery.arrays import class_means, in_chunks, renumber, sample_by_class, squared_distances
from mmncd.discovery.options import JUNK, UNLABELLED
from mmncd.discovery.rows import Features

SAMPLE = 4000  # rows
# Junk is a look only if it is a kind of photo, and not just some bad photos of a class.
JUNK_APART = 0.9  # its rows' squared distance to their own mean, at most, as a share of that to any class's
JUNK_CLAIMS = 0.25  # the rows of classes that lie nearer to it than to their own mean, at most, for each row of its own


def find_looks(features: Features, labels: np.ndarray, origins: np.ndarray, first: int) -> tuple[np.ndarray, list[int]]:
    """Each row's look, and the class or JUNK of each look from `first` on. A class's main look has its own number.

    `labels` are classes, JUNK or UNLABELLED, and `origins` the clusters that the rows were in before a person moved
    them. Junk that has no look becomes UNLABELLED.
    """
    looks, rows = np.where(labels == JUNK, UNLABELLED, labels), np.flatnonzero(labels != UNLABELLED)
    # A group is the rows that one class has from one cluster.
    pairs, groups, sizes = np.unique(np.c_[labels, origins][rows], axis=0, return_inverse=True, return_counts=True)
    owners, clusters = pairs[:, 0], renumber(pairs[:, 1])
    main = {int(owners[group]): int(group) for group in np.argsort(sizes, kind="stable") if owners[group] != JUNK}
    went_whole = 2 * sizes > np.bincount(clusters, sizes)[clusters]
    candidates = np.setdiff1d(np.flatnonzero((sizes > 1) & (went_whole | (owners == JUNK))), list(main.values()))
    if not (len(candidates) and main):
        return looks, []

    seen = sample_by_class(groups, max(SAMPLE, 4 * len(pairs)), seed=0)
    sample = _Groups(features[rows[seen]], groups[seen], owners, main)
    extra = [g for g in candidates if (sample.is_kind_of_junk(g) if owners[g] == JUNK else sample.is_unlike_main(g))]
    for number, group in enumerate(extra, first):
        looks[rows[groups == group]] = number
    for label in main.keys() & set(owners[extra].tolist()):
        own = {main[label]: label} | {g: number for number, g in enumerate(extra, first) if owners[g] == label}
        members = np.flatnonzero(labels == label)
        looks[members] = np.array(list(own.values()))[_nearest(features, members, sample.means[list(own)])]
    return looks, owners[extra].tolist()


def _nearest(features: Features, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    return in_chunks(lambda chunk: squared_distances(features[chunk], means).argmin(1), rows)


class _Groups:
    def __init__(self, points: np.ndarray, groups: np.ndarray, owners: np.ndarray, main: dict[int, int]) -> None:
        self.points, self.groups, self.owners, self.main = points, groups, owners, main
        self.means, self.sizes = class_means(points, groups), np.bincount(groups)
        self.to_own = np.square(points - self.means[groups]).sum(1)
        # By chance alone, the mean of n rows lies at a squared distance of the variance / n from the true one.
        self.noise = self.to_own.sum() / max(len(points) - len(self.sizes), 1) / self.sizes

    def is_unlike_main(self, group: int) -> bool:
        """Whether it, or the main group of its class, lies nearer to another class than to the other."""
        pair, others = [group, self.main[self.owners[group]]], list(self.main.values())
        distances = (
            squared_distances(self.means[pair], self.means[others]) - self.noise[pair, None] - self.noise[others]
        )
        own = others.index(pair[1])
        return bool(np.delete(distances, own, axis=1).min(initial=np.inf) < distances[0, own])

    def is_kind_of_junk(self, group: int) -> bool:
        members, size, kept = self.groups == group, self.sizes[group], self.owners[self.groups] != JUNK
        left_out = self.to_own[members].mean() * (size / (size - 1)) ** 2
        to_class = squared_distances(self.points[members], self.means[list(self.main.values())]).min(1).mean()
        claims = squared_distances(self.points[kept], self.means[[group]])[:, 0] < self.to_own[kept]
        return bool(left_out < JUNK_APART * to_class and claims.sum() <= JUNK_CLAIMS * size)
