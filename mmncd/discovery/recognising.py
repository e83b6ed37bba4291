"""Telling the pile's images of known classes from the rest."""

import numpy as np

from mmncd.discovery.clustering import cosines_without_self, kmeans
from mmncd.discovery.space import TINY, class_means, class_sums, leading, unit, whitening
from mmncd.structures import UNLABELLED

FOLDS = 5
GROUP_SIZE = 15
MAX_GROUPS = 200
THRESHOLD = -1.0


def recognise(known: np.ndarray, labels: np.ndarray, pile: np.ndarray) -> np.ndarray:
    """The known class of each pile image, or UNLABELLED."""
    usual, deviation = _usual_cosines(known, labels)
    matrix = whitening(known, labels)
    anchors, points = class_sums(unit(known @ matrix), labels), unit(pile @ matrix)
    fits = (points @ unit(anchors).T - usual) / deviation
    nearest = (points @ unit(anchors).T).argmax(1)
    fit = fits[np.arange(len(pile)), nearest]
    groups, strange = nearest.copy(), fit < THRESHOLD
    if strange.any():
        count = min(1 + strange.sum() // GROUP_SIZE, MAX_GROUPS)
        groups[strange] = len(anchors) + kmeans(unit(leading(points[strange], 2 * count)), count)
    for _ in range(5):
        sums = class_sums(points, groups, len(anchors))
        sums[: len(anchors)] += anchors
        groups = cosines_without_self(points, groups, sums).argmax(1)
    return np.where(class_means(fits, groups).max(1)[groups] > THRESHOLD, nearest, UNLABELLED)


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
