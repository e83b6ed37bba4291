"""A whole fit: a consensus on a bounded sample of things, and then a class and a confidence for every row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from mmncd.discovery.arrays import UNLABELLED, class_sums, in_chunks, renumber, unit
from mmncd.discovery.bursts import without_copies
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.consensus import Consensus, find_consensus
from mmncd.discovery.points import Points
from mmncd.discovery.rows import Features
from mmncd.discovery.sampling import Things, sample_things
from mmncd.discovery.tuning import Tuning
from mmncd.ops.matching import count_pairs

# What `--method` adds: (points, each one's class, seed) -> the clusters of the new ones, cut again
Method = Callable[[Points, np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Job:
    num_new: int | None
    closed: tuple[int, ...]  # the classes that take no unlabelled row: all known ones, if the pile is all new
    method: Method | None
    seed: int
    tuning: Tuning


@dataclass(frozen=True)
class Fit:
    job: Job
    originals: np.ndarray  # [row]: the row that it is a copy of, or itself
    things: Things
    points: Points  # of the things, in the space that the labels alone have shaped
    counts: list[int]  # of new classes, as each sample estimates it
    classes: np.ndarray  # the numbers of the classifier's classes, ascending
    classifier: Classifier
    labels: np.ndarray  # [row]
    confidence: np.ndarray  # [row]


def by_kmeans(points: Points, classes: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans  # it is slow to import

    search = KMeans(classes.max() + 1 - points.num_known, n_init=10, random_state=seed)
    return search.fit_predict(points.fitted[classes >= points.num_known].astype(float))


def fit(features: Features, labels: np.ndarray, hints: np.ndarray, job: Job) -> Fit:
    """`labels` and `hints` are any numbers from 0, or UNLABELLED. New classes follow the highest."""
    originals = without_copies(features, labels, job.closed)
    given, rows = labels[originals], _in_order_of_content(features, np.unique(originals))
    taught = np.where(given == UNLABELLED, hints[originals], given)
    known = np.array(list(dict.fromkeys(taught[rows][taught[rows] != UNLABELLED].tolist())), int)
    places = np.r_[np.argsort(known), UNLABELLED][np.where(taught >= 0, np.sort(known).searchsorted(taught), -1)]
    wide = sample_things(features, places, rows, job.num_new or 0, job.seed)
    things = wide.narrowed(job.tuning.axes)
    points = Points.of(things.features, things.labels, np.isin(known, job.closed), things.labels)
    found = find_consensus(points, job.num_new, job.seed, job.tuning)
    if job.method and (is_new := found.classes >= len(known)).any():
        found.classes[is_new] = len(known) + renumber(job.method(points, found.classes, job.seed))

    classifier = Classifier.fit(wide, found.classes)
    is_open = np.r_[~points.closed, np.ones(len(classifier.prototypes) - len(known), bool)]
    chosen = np.where(given == UNLABELLED, classifier.classify(features, is_open)[originals], places)
    confidence = np.where(given == UNLABELLED, _confidence(features, chosen, things, points, found, job)[originals], 1)

    # New classes are numbered from the largest down, and one that no row has chosen is dropped.
    sizes = np.bincount(chosen[rows])[len(known) :]
    order = np.r_[np.argsort(known), len(known) + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    classes = np.r_[np.sort(known), max(labels.max(), hints.max()) + 1 + np.arange(len(order) - len(known))]
    numbers = np.zeros(len(is_open), int)
    numbers[order] = classes
    return Fit(
        job, originals, things, points, found.counts, classes, classifier.select(order), numbers[chosen], confidence
    )


def _in_order_of_content(features: Features, rows: np.ndarray) -> np.ndarray:
    """So the names and order of files and classes play no part. A hash would change with the last bit of rounding."""
    direction = np.random.default_rng(0).normal(size=features[:1].shape[1])
    return rows[np.argsort(in_chunks(lambda chunk: chunk @ direction, features)[rows], kind="stable")]


def _confidence(
    features: Features, chosen: np.ndarray, things: Things, points: Points, found: Consensus, job: Job
) -> np.ndarray:
    """The mean over the samples of the probability that each gives to a row's class, or to the one that matches it.

    That is a softmax over the cosines to the sample's classes, in which no thing votes for itself.
    """
    opinions = [(cut, class_sums(points.fitted, cut), _matches(found.classes, cut)) for cut in found.opinions]
    owners = np.full(len(features), -1)
    owners[things.rows] = things.owners

    def probability(rows: np.ndarray) -> np.ndarray:
        placed, sampled = things.place(features[rows], points.space), np.flatnonzero(owners[rows] >= 0)
        own, shares = owners[rows[sampled]], []
        for cut, sums, matches in opinions:
            cosines = placed @ unit(sums).T
            cosines[sampled, cut[own]] = (placed[sampled] * unit(sums[cut[own]] - points.fitted[own])).sum(1)
            cosines[:, np.flatnonzero(points.closed)] = -np.inf
            each = np.pad(softmax(cosines / job.tuning.temperature, axis=1), ((0, 0), (0, 1)))
            shares.append(each[np.arange(len(rows)), matches[chosen[rows]]])
        return np.mean(shares, axis=0)

    return in_chunks(probability, np.arange(len(features)))


def _matches(classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each class its match among the `others`, or −1."""
    shared = count_pairs(classes, others)[: classes.max() + 1, : others.max() + 1]
    matches, (rows, columns) = np.full(len(shared), -1), linear_sum_assignment(shared, maximize=True)
    matches[rows] = columns
    return matches
