"""Fitting again after a person has answered, so that the classes stay the ones that they know."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmncd.discovery.arrays import UNLABELLED, class_means, renumber, sample, sample_by_class, squared_distances, unit
from mmncd.discovery.fitting import Fit, Job, conclude, search
from mmncd.discovery.rows import Features

MAX_ANCHORS = 60  # of each class


def refit(
    features: Features,
    labels: np.ndarray,
    before: np.ndarray,
    held: Collection[int],
    job: Job,
    first_new: int | None = None,
    whole: Collection[int] = (),
) -> Fit:
    """`before` has each row's class so far, if it had one. The `held` classes are sure to last, even without labels.

    Further classes are numbered from `first_new`. Without it none is made, as each fit would otherwise add a few.
    The held classes among `whole` keep all of their rows.
    """
    may_add = first_new is not None
    first_new = max(first_new or 0, int(labels.max()) + 1, int(before.max()) + 1)
    anchored = _with_anchors(features, labels, before, held, whole, job.seed)
    draft = search(features, anchored, job, first_new)
    things_before, stays = before[draft.things.first_rows()], np.isin(before, list(set(held) & set(whole)))
    found = inherit(draft.found, things_before, first_new, set(anchored.tolist()) | set(job.closed))
    found = found if may_add else np.where(found < first_new, found, things_before)
    # The anchors have done their work, and may move like any other row.
    given = np.where(anchored == labels, draft.given, UNLABELLED)[draft.originals]
    fit = conclude(features, replace(draft, found=found, given=np.where(labels == UNLABELLED, given, labels)))
    # One prototype may serve a merged class badly, but the merge stands.
    return replace(fit, labels=np.where(stays, before, fit.labels))


def uncontested(features: Features, labels: np.ndarray, before: np.ndarray) -> list[int]:
    """The classes among whose rows at most one answer for another class lies. One may be a slip of the hand."""
    rows = np.flatnonzero((labels == UNLABELLED) & (before >= 0))
    rows, answered = rows[sample_by_class(before[rows], 2000, 0)], np.flatnonzero(labels != UNLABELLED)
    classes, answered = np.unique(before[rows]), answered[sample_by_class(labels[answered], 2000, 0)]
    if not (len(rows) and len(answered)):
        return classes.tolist()
    both = np.r_[rows, answered]
    nearest = squared_distances(features[answered], class_means(features[both], renumber(before[both]))).argmin(1)
    lies_in = np.unique(before[both])[nearest]
    return [number for number in classes.tolist() if np.sum((lies_in == number) & (labels[answered] != number)) < 2]


def inherit(found: np.ndarray, before: np.ndarray, first_new: int, taken: Collection[int] = ()) -> np.ndarray:
    """Give each new class of `found` the number that most of its rows had `before`, one to one.

    A number that is `taken` goes only to a class that holds most of its rows, and that is mostly made of them.
    """
    fresh, had = np.unique(found[found >= first_new]), before >= 0
    if not (len(fresh) and had.any()):
        return found
    counts, both = np.zeros((len(fresh), before.max() + 1)), had & (found >= first_new)
    np.add.at(counts, (fresh.searchsorted(found[both]), before[both]), 1)
    sizes = np.bincount(fresh.searchsorted(found[found >= first_new]))
    is_taken = np.isin(np.arange(counts.shape[1]), list(taken))
    most = 2 * counts > np.maximum(sizes[:, None], counts.sum(0) + _kept(found, before, counts.shape[1]))
    counts *= np.where(is_taken, most, 4 * counts > sizes[:, None])
    found = found.copy()
    for row, number in zip(*linear_sum_assignment(counts, maximize=True), strict=True):
        if counts[row, number]:
            found[found == fresh[row]] = number
    return found


def _kept(found: np.ndarray, before: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(before[found == before], minlength=count)


def _with_anchors(
    features: Features,
    labels: np.ndarray,
    before: np.ndarray,
    held: Collection[int],
    whole: Collection[int],
    seed: int,
) -> np.ndarray:
    """Label a held class `whole`, or else the half that is less like the answers which went to other classes."""
    anchored, answered = labels.copy(), np.flatnonzero(labels != UNLABELLED)
    answered = answered[sample(len(answered), 2000, seed)]
    centre = features[sample(len(features), 2000, seed)].mean(0)
    answers = unit(features[answered] - centre)
    for number in held:
        rows = np.flatnonzero((before == number) & (labels == UNLABELLED))
        rows = rows[sample(len(rows), 2 * MAX_ANCHORS, seed)]
        cosines, agrees = unit(features[rows] - centre) @ answers.T, labels[answered] == number
        support = cosines[:, agrees].max(1, initial=-1) - cosines[:, ~agrees].max(1, initial=-1)
        anchored[rows[np.argsort(-support)[: len(rows) if number in whole else (len(rows) + 1) // 2]]] = number
    return anchored
