"""Giving a cluster the name of a class that has only a few examples."""

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_sums, cosine_to_the_rest, unit

LEAST_SHARE = 0.34  # of a class's examples, so that one stray of three names nothing
DEVIATIONS = 2  # how much further out than the cluster's own points its examples may lie


def name_clusters(points: np.ndarray, labels: np.ndarray, clusters: np.ndarray, num_known: int) -> np.ndarray:
    """Each cluster's class: a known one whose examples lie well within it, or else a number from `num_known` on."""
    count, pile = clusters.max() + 1, labels == UNLABELLED
    unnamed = num_known + np.arange(count)
    if pile.all():
        return unnamed
    sums, sizes = class_sums(points[pile], clusters[pile], count), np.bincount(clusters[pile], minlength=count)
    own = cosine_to_the_rest((points * sums[clusters]).sum(1), np.square(sums).sum(1)[clusters])[pile]
    cohesion = np.bincount(clusters[pile], own, count) / np.maximum(sizes, 1)
    deviation = np.std(own - cohesion[clusters[pile]])
    gaps = cohesion[clusters] - (points * unit(sums)[clusters]).sum(1)

    votes, total_gaps = np.zeros((2, count, num_known))
    np.add.at(votes, (clusters[~pile], labels[~pile]), 1)
    np.add.at(total_gaps, (clusters[~pile], labels[~pile]), gaps[~pile])
    fits = (votes > LEAST_SHARE * votes.sum(0)) & (total_gaps <= DEVIATIONS * deviation * np.sqrt(votes))
    strength = np.where(fits, votes - total_gaps / 10, -np.inf)  # the gaps settle a tie
    return np.where(fits.any(1), strength.argmax(1), unnamed)
