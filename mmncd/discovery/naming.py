"""Giving a cluster the name of a class that has only a few examples."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmncd.discovery.arrays import UNLABELLED, class_sums, cosines_without_self, unit

LEAST_SHARE = 0.34  # of a class's examples, so that one outlier of three names nothing
# A point's fit to a cluster is 1 if its cosine is that of the members, and 0 if it is that of the other points.
GOOD_FIT, LEAST_FIT = 0.7, 0.5


def name_clusters(points: np.ndarray, labels: np.ndarray, clusters: np.ndarray, num_known: int) -> np.ndarray:
    """Each cluster's class: a known one whose examples fit it, or else a number from `num_known` on."""
    count, pile = clusters.max() + 1, labels == UNLABELLED
    names = num_known + np.arange(count)
    if pile.all():
        return names
    members, sums = clusters[pile], class_sums(points[pile], clusters[pile], count)
    cosines, is_own = cosines_without_self(points[pile], members, sums), members[:, None] == np.arange(count)
    inside, outside = ((cosines * mask).sum(0) / np.maximum(mask.sum(0), 1) for mask in (is_own, ~is_own))
    fits = (points[~pile] @ unit(sums).T - outside) / np.maximum(inside - outside, 0.05) * (is_own.sum(0) > 1)

    # A class names every cluster that holds a good share of its examples, and failing that the best one left.
    is_in, sizes = clusters[~pile, None] == np.arange(count), np.bincount(labels[~pile], minlength=num_known)[:, None]
    votes = class_sums(is_in.astype(float), labels[~pile], num_known)
    support = class_sums(is_in * (fits - GOOD_FIT), labels[~pile], num_known) * (votes > LEAST_SHARE * sizes)
    names = np.where(support.max(0) > 0, support.argmax(0), names)
    support = class_sums(fits - LEAST_FIT, labels[~pile], num_known).clip(0)
    support[names[names < num_known]], support[:, names < num_known] = 0, 0
    for label, cluster in zip(*linear_sum_assignment(support, maximize=True), strict=True):
        if support[label, cluster] > 0:
            names[cluster] = label
    return names
