"""Fitting again after a person has answered, so that the classes stay the ones that they know."""

from collections.abc import Collection

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmncd.discovery.arrays import UNLABELLED, class_means, renumber, sample, sample_by_class, squared_distances, unit
from mmncd.discovery.estimator import ClassDiscoverer
from mmncd.discovery.rows import Features

MAX_HINTS = 60  # of each class


def refit(
    discoverer: ClassDiscoverer,
    features: Features,
    labels: np.ndarray,
    before: np.ndarray,
    held: Collection[int],
    first_new: int | None = None,
    whole: Collection[int] = (),
) -> np.ndarray:
    """Each row's class. `before` has its class so far, if it had one. The `held` classes are sure to last.

    Further classes are numbered from `first_new`. Without it none is made, as each fit would otherwise add a few.
    The classes in `whole` teach with all of their rows, and those that are held too keep them all.
    """
    may_add = first_new is not None
    first_new = max(first_new or 0, int(labels.max()) + 1, int(before.max()) + 1)
    hints = np.where(np.isin(before, list(whole)), before, _hints(features, labels, before, set(held) - set(whole)))
    hints[labels != UNLABELLED] = UNLABELLED
    found, taken = discoverer.fit(features, labels, hints).labels_, np.setdiff1d([labels, hints], UNLABELLED)
    found = inherit(np.where(np.isin(found, taken), found, first_new + found), before, first_new, taken.tolist())
    stays = np.isin(before, list(set(held) & set(whole))) | ((found >= first_new) & (not may_add))
    found = np.where(stays, before, found)
    found[found >= first_new] = first_new + renumber(found[found >= first_new])
    return found


def uncontested(features: Features, labels: np.ndarray, before: np.ndarray) -> list[int]:
    """The classes among whose rows at most one answer for another class lies. One may be a slip of the hand."""
    rows = np.flatnonzero((labels == UNLABELLED) & (before >= 0))
    rows, answered = rows[sample_by_class(before[rows], 2000, 0)], np.flatnonzero(labels != UNLABELLED)
    classes, answered = np.unique(before[rows]), answered[sample_by_class(labels[answered], 2000, 0)]
    if not (len(rows) and len(answered)):
        return classes.tolist()
    both = np.r_[rows, answered]
    groups = renumber(before[both])
    distances, own = squared_distances(features[answered], class_means(features[both], groups)), groups[len(rows) :]
    # Each is left out of its own class's mean, or a class that is made of a few answers would dispute no other.
    sizes, places = np.bincount(groups)[own], (np.arange(len(own)), own)
    distances[places] = np.where(sizes > 1, distances[places] * np.square(sizes / np.maximum(sizes - 1, 1)), np.inf)
    lies_in = np.unique(before[both])[distances.argmin(1)]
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


def _hints(
    features: Features, labels: np.ndarray, before: np.ndarray, held: Collection[int], seed: int = 0
) -> np.ndarray:
    """Of each held class, the half that is less like the answers which went to other classes."""
    hints, answered = np.full(len(labels), UNLABELLED), np.flatnonzero(labels != UNLABELLED)
    answered = answered[sample(len(answered), 2000, seed)]
    centre = features[sample(len(features), 2000, seed)].mean(0)
    answers = unit(features[answered] - centre)
    for number in held:
        rows = np.flatnonzero((before == number) & (labels == UNLABELLED))
        rows = rows[sample(len(rows), 2 * MAX_HINTS, seed)]
        cosines, agrees = unit(features[rows] - centre) @ answers.T, labels[answered] == number
        support = cosines[:, agrees].max(1, initial=-1) - cosines[:, ~agrees].max(1, initial=-1)
        hints[rows[np.argsort(-support)[: (len(rows) + 1) // 2]]] = number
    return hints
