"""Telling the pile's images of known classes from the rest."""

import numpy as np

from mmncd.discovery.clustering import cosines_without_self, kmeans
from mmncd.discovery.space import TINY, class_means, class_sums, leading, unit, whitening
from mmncd.structures import UNLABELLED

FOLDS = 5
GROUP_SIZE = 25
MAX_GROUPS = 200
PRIOR_WEIGHT = 0.02


class Recogniser:
    """Gives each pile image its known class, or UNLABELLED.

    No threshold on single images does this well. So the known classes compete for each image with clusters of the pile.
    """

    def __init__(self, known: np.ndarray, labels: np.ndarray, pile: np.ndarray) -> None:
        matrix = whitening(known, labels)
        self.points = unit(pile @ matrix)
        self.cosines = self.points @ unit(class_sums(unit(known @ matrix), labels)).T  # [image, known class]
        self.usual, self.deviation = _usual_cosines(known, labels)
        self.nearest = self.cosines.argmax(1)
        # About half of a known class's images are less typical than its mean, and nearly all novel ones.
        self.doubtful = self.cosines.max(1) < self.usual[self.nearest]

    def with_any_count(self) -> np.ndarray:
        """Form many small clusters, and dissolve those that a known class explains almost as well."""
        groups = self._cluster(self.doubtful, min(1 + self.doubtful.sum() // GROUP_SIZE, MAX_GROUPS))
        groups = self._compete(groups)
        own = cosines_without_self(self.points, groups, class_sums(self.points, groups))[np.arange(len(groups)), groups]
        shortfall = self.usual - self.cosines + np.maximum(own[:, None] - self.cosines, 0) / 2
        strange = (class_means(shortfall, groups).min(1) > self.deviation)[groups]
        return self._labels(self._compete(np.where(strange, len(self.usual) + groups, self.nearest)))

    def with_count(self, count: int) -> np.ndarray:
        """With no cluster to spare, the doubtful images of known classes go back to them."""
        novel = self.doubtful
        for _ in range(2):
            classes = self._labels(self._compete(self._cluster(novel, count)))
            novel = classes == UNLABELLED
        return classes

    def _cluster(self, chosen: np.ndarray, count: int) -> np.ndarray:
        """Groups: the known classes, and then `count` clusters of the `chosen` images."""
        groups = self.nearest.copy()
        if count and chosen.any():
            groups[chosen] = len(self.usual) + kmeans(unit(leading(self.points[chosen], 2 * count)), count, starts=5)
        return groups

    def _compete(self, groups: np.ndarray, steps: int = 6) -> np.ndarray:
        num_known = len(self.usual)
        for _ in range(steps):
            scores = cosines_without_self(self.points, groups, class_sums(self.points, groups, num_known))
            scores[:, :num_known] = self.cosines
            sizes = np.bincount(groups, minlength=num_known)
            scores[:, num_known:][:, sizes[num_known:] == 0] = -np.inf
            # As in a mixture model, a class that is rare in the pile needs better evidence.
            groups = (scores + PRIOR_WEIGHT * np.log1p(sizes)).argmax(1)
        return groups

    def _labels(self, groups: np.ndarray) -> np.ndarray:
        return np.where(groups < len(self.usual), groups, UNLABELLED)


def _usual_cosines(known: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """How close an unseen image comes to its own class: the mean for each class, and the deviation from it."""
    folds = np.argsort(np.argsort(labels, kind="stable")) % FOLDS  # no fold takes a whole class
    cosines = np.zeros(len(known), known.dtype)
    for fold in np.unique(folds):
        held = folds == fold
        points = unit(known @ whitening(known[~held], labels[~held]))
        prototypes = unit(class_sums(points[~held], labels[~held], labels.max() + 1))
        cosines[held] = (points[held] * prototypes[labels[held]]).sum(1)
    usual = class_means(cosines[:, None], labels)[:, 0]
    return usual, max(float((cosines - usual[labels]).std()), TINY)
