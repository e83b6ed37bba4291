"""The self-check: the same job again, on labelled images whose classes are hidden for the purpose."""

from dataclasses import replace

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, renumber, sample_by_class
from mmncd.discovery.consensus import find_consensus
from mmncd.discovery.fitting import Fit
from mmncd.discovery.points import Points
from mmncd.ops.matching import matched_hits

MAX_HIDDEN_CLASSES, MAX_THINGS, RUNS = 20, 1000, 3  # so that the check takes no longer than the fit


def self_check(found: Fit) -> float | None:
    """ACC when one half of the known classes is hidden and rediscovered, and then the other.

    The count is given only if the user gave one, and known images are mixed in unless the pile is all new.
    It takes three classes of two images or more.
    """
    things, job, random = found.things, found.job, np.random.default_rng(0)
    labelled = np.flatnonzero(things.labels != UNLABELLED)
    rows = labelled[sample_by_class(things.labels[labelled], MAX_THINGS, seed=0)]
    features, truth = things.features[rows] - things.features[rows].sum(0) / max(len(rows), 1), things.labels[rows]
    order = random.permutation(np.flatnonzero(np.bincount(truth) >= 2))
    if len(order) < 3:
        return None
    count, tuning, scores = min(max(len(order) // 2, 2), MAX_HIDDEN_CLASSES), replace(job.tuning, runs=RUNS), []
    for chosen in (order[:count], order[-count:]):
        hidden, known = np.isin(truth, chosen), np.setdiff1d(truth, chosen)
        labels = np.where(hidden, UNLABELLED, known.searchsorted(truth))
        for label in () if job.closed else known:
            members = random.permutation(np.flatnonzero(truth == label))
            labels[members[: len(members) // 3]] = UNLABELLED
        points = Points.of(features, labels, np.full(len(known), bool(job.closed)), labels)
        classes = find_consensus(points, None if job.num_new is None else count, job.seed, tuning).classes
        new = hidden & (classes >= len(known))  # a hidden image that gets a known class is wrong
        scores.append(matched_hits(renumber(classes[new]), renumber(truth[new])).sum() / hidden.sum())
    return float(np.mean(scores))
