"""The self-check: the same job again, on labelled images whose classes are hidden for the purpose."""

from dataclasses import replace

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, renumber, sample_by_class
from mmncd.discovery.fitting import Fit, search
from mmncd.ops.matching import matched_hits

MAX_HIDDEN_CLASSES, MAX_THINGS = 20, 1500  # so that the check takes no longer than the fit


def self_check(found: Fit) -> float | None:
    """ACC when one half of the known classes is hidden and rediscovered, and then the other.

    The count is given only if the user gave one, and known images are mixed in unless the pile is all new.
    It takes three classes of two images or more.
    """
    things, job, random = found.draft.things, found.draft.job, np.random.default_rng(0)
    labelled = np.flatnonzero(things.labels != UNLABELLED)
    rows = labelled[sample_by_class(things.labels[labelled], MAX_THINGS, seed=0)]
    features, truth = things.features[rows], things.labels[rows]
    order = random.permutation(np.flatnonzero(np.bincount(truth) >= 2))
    if len(order) < 3:
        return None
    count, first_new, scores = min(max(len(order) // 2, 2), MAX_HIDDEN_CLASSES), truth.max() + 1, []
    job = replace(job, num_new=None if job.num_new is None else count, closed=job.closed and tuple(range(first_new)))
    for chosen in (order[:count], order[-count:]):
        hidden = np.isin(truth, chosen)
        labels = np.where(hidden, UNLABELLED, truth)
        for label in () if job.closed else np.setdiff1d(truth, chosen):
            members = random.permutation(np.flatnonzero(truth == label))
            labels[members[: len(members) // 3]] = UNLABELLED
        draft = search(features, labels, job, first_new)
        is_hidden, classes = hidden[draft.things.rows], draft.found[draft.things.owners]
        new = is_hidden & (classes >= first_new)  # a hidden image that gets a known class is wrong
        scores.append(
            matched_hits(renumber(classes[new]), renumber(truth[draft.things.rows][new])).sum() / is_hidden.sum()
        )
    return float(np.mean(scores))
