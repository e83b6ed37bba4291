"""Consensus clustering (Monti et al., 2003): sort several small samples of the pile, and keep what they agree on.

A large pile resolves the modes within each class, and a few labels cannot vouch for them all. A sample of a few dozen
images a class does not. What depends on the draw is outvoted.
"""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from mmncd.discovery.arrays import class_sums, unit
from mmncd.discovery.clustering import Cuts, cut, ward_tree
from mmncd.discovery.detecting import detect_new, with_small_classes
from mmncd.discovery.points import Points, usual_cosines
from mmncd.discovery.tuning import Tuning
from mmncd.discovery.vetting import joined, without_false

BUDGET = 5000  # images in all samples together. Large ones overlap, so few of them do
FEWEST = 150  # images in a sample, if the pile has them
MOST = 0.95  # of the pile in a sample, so that the samples of a small one differ too


class Consensus(NamedTuple):
    classes: np.ndarray  # [point]
    opinions: np.ndarray  # [run, point]: its class by one sample. Each numbers the new classes in its own way
    counts: list[int]  # of new classes, as each sample estimates it


def find_consensus(points: Points, num_new: int | None, seed: int, tuning: Tuning) -> Consensus:
    if not points.pile.any():
        return Consensus(points.labels, points.labels[None], [0])
    if num_new:  # there are new classes, so a group need not prove as much
        tuning = replace(tuning, member_cost=0)
    opinions, counts = _opinions(points, num_new, np.random.default_rng(seed), tuning)
    count = round(float(np.median(counts))) if num_new is None else num_new
    classes = points.settled(_voted(points, opinions, count), refit=True, keep=bool(num_new))
    if num_new is None:
        refitted = points.refitted(classes)
        classes = without_false(refitted, joined(refitted, classes, tuning), tuning.least_evidence)
        classes = points.settled(classes, refit=True, steps=1)
        refitted = points.refitted(classes)
        classes = joined(refitted, with_small_classes(refitted, classes, tuning), tuning)
    return Consensus(points.settled(classes, refit=True, keep=bool(num_new)), opinions, counts)


def _opinions(
    points: Points, num_new: int | None, random: np.random.Generator, tuning: Tuning
) -> tuple[np.ndarray, list[int]]:
    """A first look at the whole pile counts too many classes, and so bounds the size that a sample needs."""
    labelled, pile = np.flatnonzero(~points.pile), np.flatnonzero(points.pile)
    most = max(ceil(MOST * len(pile)), 4 * (num_new or 0), 20)
    size, opinions, counts = max(tuning.per_class * points.num_known, len(labelled), FEWEST), [], []
    if size < most:
        size = max(size, tuning.per_class // 5 * (num_new or _sort(points, None, tuning)[1]))
    for _ in range(np.clip(BUDGET // min(size, most), min(3, tuning.runs), tuning.runs)):
        sample = points[rows := np.r_[labelled, random.permutation(pile)[: min(size, most)]]]
        classes, count = _sort(sample, num_new, tuning)
        opinion = points.nearest(points.fresh @ unit(class_sums(sample.fitted, classes)).T)
        opinion[rows] = classes
        opinions.append(opinion)
        counts.append(count)
    return np.array(opinions), counts


def _sort(sample: Points, num_new: int | None, tuning: Tuning) -> tuple[np.ndarray, int]:
    """Detect the new images, cluster them, and vet the clusters. The count is the estimate, even if one is given."""
    first = sample.num_known
    found = np.where(sample.pile, first, sample.labels)
    if not sample.closed.all():
        found = sample.settled(detect_new(sample, tuning))
    if (is_new := found >= first).any():
        found[is_new] = first + Cuts(sample.fitted[is_new]).best(tuning)
        found = sample.settled(joined(sample.refitted(found), found, tuning))
    classes = without_false(sample, found, tuning.least_evidence)
    count = int(classes.max()) + 1 - first
    if num_new is not None:
        classes = _with_count(sample, without_false(sample, found, 0), num_new)
    return classes, count


def _with_count(points: Points, classes: np.ndarray, count: int) -> np.ndarray:
    """Cut the new points into `count` classes. Outliers join them, and if they are too few, the next worst."""
    first, classes, (cosines, to_own) = points.num_known, classes.copy(), points.cosines(classes)
    if not count:
        return points.nearest(cosines[:, :first])
    usual, deviation = usual_cosines(to_own, classes)
    is_new = points.pile & ((classes >= first) | (to_own < usual[classes] - 4 * deviation))
    order = np.lexsort((to_own, ~is_new, ~points.pile))
    rows = order[: min(max(is_new.sum(), 3 * count), points.pile.sum())]
    classes[rows] = first + Cuts(points.fitted[rows]).at(count)
    return points.settled(classes, keep=True)


def _voted(points: Points, opinions: np.ndarray, count: int) -> np.ndarray:
    """A point is new if most say so. Then Ward's tree on the opinions joins those that were mostly put together."""
    first = points.num_known
    votes = np.eye(first + 1, dtype=np.float32)[np.minimum(opinions, first)].sum(0)
    if not count:
        return points.nearest(votes[:, :first] + points.cosines(points.labels)[0] / 2)
    classes, order = votes.argmax(1), np.lexsort((-votes[:, first], ~points.pile))
    rows = order[: min(max(np.sum(classes == first), 3 * count), points.pile.sum())]
    together = np.hstack([np.eye(opinion.max() + 1, dtype=np.float32)[opinion[rows]] for opinion in opinions])
    classes[rows] = first + cut(ward_tree(np.c_[together, points.fitted[rows] / 4]), count)
    return classes
