"""The novelty above which an image fits no class."""

import numpy as np

from mmncd.discovery.arrays import renumber
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.sampling import Things, reduce

KEPT = 0.9  # the share of the images of seen classes that stay under the threshold
FOLDS = 10  # so that each classifier has nearly all the images, as the final one does
ENOUGH = 250  # held-out images, which settle the quantile


def novelty_threshold(features: np.ndarray, labels: np.ndarray) -> float | None:
    """By cross-validation, since a classifier is far more at home with its own images than with next week's.

    `features` hold one photo of each burst. There is no threshold if no class has two.
    """
    folds, novelty = np.random.default_rng(0).permutation(len(labels)) % FOLDS, np.empty(0)
    for fold in range(FOLDS):
        rest = folds != fold
        held_out = ~rest & np.isin(labels, labels[rest])
        if held_out.any() and len(novelty) < ENOUGH:
            reduced, centre, axes = reduce(features[rest])
            classes, rows = renumber(labels[rest]), np.arange(rest.sum())
            classifier = Classifier.fit(Things(reduced, classes, rows, rows, centre, axes), classes)
            novelty = np.r_[novelty, classifier.novelty(features[held_out])]
    return float(np.quantile(novelty, KEPT, method="higher")) if len(novelty) else None
