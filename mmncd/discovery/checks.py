"""The self-check: the same job again, on labelled images whose classes are hidden for the purpose."""

import numpy as np
from sklearn.base import clone

from mmncd.discovery.arrays import UNLABELLED, renumber, sample_by_class
from mmncd.discovery.estimator import ClassDiscoverer
from mmncd.ops.matching import matched_hits

MAX_HIDDEN_CLASSES = 20
MAX_THINGS = 1500


def self_check(found: ClassDiscoverer) -> float | None:
    """ACC when one half of the known classes is hidden and rediscovered, and then the other.

    The count is given only if the user gave one, and known images are mixed in unless the pile is `all_new`.
    It takes three classes of two images or more.
    """
    labelled = np.flatnonzero(found.things_.labels != UNLABELLED)
    rows = labelled[sample_by_class(found.things_.labels[labelled], MAX_THINGS, seed=0)]
    features, truth = found.things_.features[rows], found.things_.labels[rows]
    random = np.random.default_rng(0)
    order = random.permutation(np.flatnonzero(np.bincount(truth) >= 2))
    if len(order) < 3:
        return None
    count, scores = min(max(len(order) // 2, 2), MAX_HIDDEN_CLASSES), []
    rehearsal = clone(found).set_params(num_new=None if found.num_new is None else count)
    for chosen in (order[:count], order[-count:]):
        hidden = np.isin(truth, chosen)
        labels = np.where(hidden, UNLABELLED, truth)
        for label in () if found.all_new else np.setdiff1d(truth, chosen):
            members = random.permutation(np.flatnonzero(truth == label))
            labels[members[: len(members) // 3]] = UNLABELLED
        classes = rehearsal.fit(features, labels).labels_[hidden]
        new = classes > labels.max()  # a hidden image that gets a known class is wrong
        scores.append(matched_hits(renumber(classes[new]), renumber(truth[hidden][new])).sum() / len(new))
    return float(np.mean(scores))
