"""How sure a class is, judged where the answer had no say: in the labels' own space, and by second opinions."""

import numpy as np
from scipy.special import softmax

from mmncd.discovery.arrays import class_sums, in_chunks, leading, unit
from mmncd.discovery.clustering import kmeans, num_starts, refine
from mmncd.discovery.rows import Features
from mmncd.discovery.sampling import Things
from mmncd.discovery.space import Space
from mmncd.ops.matching import match

TEMPERATURE = 0.05  # a lead of this much in the cosine makes one class e times as likely as another


def confidence_of(
    features: Features, classes: np.ndarray, things: Things, found: np.ndarray, space: Space, seed: int
) -> np.ndarray:
    """The probability of each row's class: half by the classes `found` for the things, and half by fresh clusterings.

    Each opinion is a softmax over the cosines to its clusters, in which no thing votes for itself.
    """
    members, count = space(things.features), found.max() + 1
    reduced = unit(leading(members, 2 * count))
    seeds = range(seed, seed + num_starts(len(found), count))
    cuts = [found, *(refine(members, kmeans(reduced, count, 1, start), steps=3) for start in seeds)]
    opinions = [(cut, class_sums(members, cut, count), match(found, cut)) for cut in cuts]
    owners = np.full(len(features), -1)
    owners[things.rows] = things.owners

    def probability(rows: np.ndarray) -> np.ndarray:
        points, sampled = things.place(features[rows], space), np.flatnonzero(owners[rows] >= 0)
        own, shares = owners[rows[sampled]], []
        for cut, sums, cluster_of in opinions:
            cosines = points @ unit(sums).T
            cosines[sampled, cut[own]] = (points[sampled] * unit(sums[cut[own]] - members[own])).sum(1)
            shares.append(softmax(cosines / TEMPERATURE, axis=1)[np.arange(len(rows)), cluster_of[classes[rows]]])
        return (shares[0] + np.mean(shares[1:], axis=0)) / 2

    return in_chunks(probability, np.arange(len(features)))
