"""From things, some of them labelled, to a class for each. docs/discover-method.md walks through the steps."""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_means, class_sums, renumber, unit
from mmncd.discovery.clustering import cheapest, well_apart
from mmncd.discovery.counting import estimate_count
from mmncd.discovery.naming import name_clusters
from mmncd.discovery.recognising import recognise
from mmncd.discovery.space import Space, fit_space

# A class is recognised by its examples if it has this share of the largest class's, held between these two counts.
ENOUGH_SHARE, ENOUGH_EXAMPLES = 0.6, (2, 8)
# (novel points, count, cuts of them that are known already) -> each point's cluster
Cluster = Callable[[np.ndarray, int, Sequence[np.ndarray]], np.ndarray]


class Search:
    """Known classes are 0 to `num_known` − 1, and new ones follow. A labelled thing never changes its class.

    `closed` tells for each known class whether it takes nothing from the pile.
    """

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, space: Space, closed: np.ndarray, cluster: Cluster
    ) -> None:
        self.features, self.labels, self.closed, self.cluster = features, labels, closed, cluster
        self.points, self.held_out = space(features), space.held_out(features, labels)
        self.pile, self.num_known, self.all_new = labels == UNLABELLED, len(closed), closed.all()
        # By class, and last for all new ones: whether its examples are enough to go by, and whether they are used so.
        sizes = np.bincount(labels[~self.pile])
        self.well_labelled = np.append(sizes >= np.clip(ENOUGH_SHARE * sizes.max(initial=0), *ENOUGH_EXAMPLES), False)
        self.recognisable = self.well_labelled & np.append(~closed, False)

    def run(self, num_new: int | None) -> tuple[np.ndarray, tuple[int, int]]:
        """Each thing's class, and the likely range of the number of new classes."""
        if not self.pile.any():
            return self.labels, (0, 0)
        classes, likely = self._count(self._recognise())
        if self.recognisable.any():
            classes = self._without_false(classes)
        novel = classes >= self.num_known
        if num_new == 0:
            classes = np.where(novel, self._cosines_to_known().argmax(1), classes)
        elif num_new:
            tries = [self._cut(classes, chosen, num_new, keep=True) for chosen in self._novel_sets(novel, num_new)]
            classes = cheapest(self.points, tries)
        elif novel.any():
            classes = self._merge(renumber(self._cut(classes, novel, len(np.unique(classes[novel])), keep=False)))
        return self._settle(classes, keep=bool(num_new), steps=4, refit=True), likely

    def _recognise(self) -> np.ndarray:
        classes, examples = np.where(self.pile, self.num_known, self.labels), self.recognisable[self.labels]
        if not examples.any():
            return classes
        known = self.points[examples], self.held_out[examples], self.labels[examples]
        classes[self.pile] = recognise(self.points[self.pile], *known, self.num_known)
        return self._settle(classes)

    def _count(self, classes: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
        """Cluster what was not recognised. Classes with few examples join in, and name the clusters they fall in."""
        pool = ~(self.well_labelled | np.append(self.closed, False))[np.minimum(classes, self.num_known)]
        if not (pool & self.pile).any():
            return classes, (0, 0)
        count, classes = estimate_count(unit(self.held_out[pool])), classes.copy()
        names = name_clusters(self.held_out[pool], self.labels[pool], count.clusters, self.num_known)
        classes[pool & self.pile] = names[count.clusters][self.pile[pool]]
        named = int(np.sum(names < self.num_known))
        likely = max(count.low - named, 0), max(count.high - named, 0)
        return classes if self.all_new else self._settle(classes), likely

    def _without_false(self, classes: np.ndarray) -> np.ndarray:
        """A new class that draws labelled things even half as readily as the pile's is only a part of known classes."""
        nearest, drawn = self._cosines_to_known().argmax(1), _affinities(self.points, self.held_out, classes).argmax(1)
        in_pile = np.bincount(nearest[self.pile], minlength=self.num_known).clip(1)
        labelled_per_thing = (np.bincount(self.labels[~self.pile]) / in_pile)[nearest]
        expected = np.bincount(classes, labelled_per_thing)
        seen = np.bincount(drawn[self.recognisable[self.labels]], minlength=len(expected))
        is_false = (classes >= self.num_known) & (seen >= np.maximum(expected / 2, 2))[classes]
        return renumber(np.where(is_false, nearest, classes))

    def _novel_sets(self, novel: np.ndarray, num_new: int) -> list[np.ndarray]:
        """Where `num_new` classes may lie: in what looks new, or also in the less typical half of the rest."""
        rest = np.flatnonzero(self.pile & ~novel)
        if not len(rest):
            return [novel]
        wider, least_typical = novel.copy(), rest[self._cosines_to_known()[rest].max(1).argsort()]
        wider[least_typical[: max(ceil(len(rest) / 2), num_new - novel.sum())]] = True
        return [novel, wider] if novel.any() else [wider]

    def _cut(self, classes: np.ndarray, novel: np.ndarray, count: int, keep: bool) -> np.ndarray:
        """Cut the `novel` things afresh. A rare class that lies well apart is spared, as it hardly moves any cost."""
        rows, classes = np.flatnonzero(novel), classes.copy()
        start = renumber(classes[rows])
        is_rare = 4 * count * np.bincount(start) < len(rows)
        spared = (is_rare & well_apart(self.points[rows], start) & (len(is_rare) <= count))[start]
        first = self.num_known + len(np.unique(start[spared]))
        classes[rows[spared]] = self.num_known + renumber(start[spared])
        rows, start, count = rows[~spared], renumber(start[~spared]), self.num_known + count - first
        starts = [start] if start.max() + 1 == count else []
        classes[rows] = first + self.cluster(self.points[rows], min(count, len(rows)), starts)
        return classes if self.all_new else self._settle(classes, keep)

    def _merge(self, classes: np.ndarray) -> np.ndarray:
        """Join new classes that are as like each other as a known class is like itself. The count has no such scale."""
        if not self.well_labelled.any():
            return classes
        space, known = fit_space(self.features, classes), self.well_labelled[self.labels]
        points, held_out = space(self.features), space.held_out(self.features, classes)
        own = _affinities(points, held_out, classes)[known, classes[known]]
        while classes.max() > self.num_known:
            cosines = class_means(held_out, classes) @ unit(class_sums(points, classes)).T
            likeness = np.triu(cosines + cosines.T, 1)[self.num_known :, self.num_known :] / 2
            if likeness.max() <= max(own.mean() - own.std(), 0):
                break
            first, second = self.num_known + np.array(np.unravel_index(likeness.argmax(), likeness.shape))
            classes = renumber(np.where(classes == second, first, classes))
        return classes

    def _cosines_to_known(self) -> np.ndarray:
        sums = class_sums(self.points[~self.pile], self.labels[~self.pile])
        return np.where(self.closed, -np.inf, self.points @ unit(sums).T)

    def _settle(self, classes: np.ndarray, keep: bool = False, steps: int = 6, refit: bool = False) -> np.ndarray:
        """Move the pile's things to their nearest classes. Unless told to `keep` them, classes may die out.

        With `refit`, the classes found also teach the space what does not matter.
        """
        points, held_out = self.points, self.held_out
        for _ in range(steps):
            classes = renumber(classes)
            if refit:
                space = fit_space(self.features, classes)
                points, held_out = space(self.features), space.held_out(self.features, classes)
            affinities = _affinities(points, held_out, classes)
            affinities[:, np.flatnonzero(self.closed)] = -np.inf
            moved = np.where(self.pile, affinities.argmax(1), classes)
            while keep and (emptied := ~np.isin(classes, moved)).any():
                moved = np.where(emptied, classes, moved)
            if np.array_equal(moved, classes):
                break
            classes = moved
        return renumber(classes)


def _affinities(points: np.ndarray, held_out: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[point, class]: the cosine to each class without the point. One that is alone stays if it fits no other class."""
    sums, alone = class_sums(points, classes), np.bincount(classes)[classes] == 1
    cosines, own = held_out @ unit(sums).T, (held_out * unit(sums[classes] - points)).sum(1)
    own[alone] = 1 if alone.all() else own[~alone].mean() - 3 * own[~alone].std()
    cosines[np.arange(len(classes)), classes] = own
    return cosines
