"""A whole fit: `search` finds a class for each thing of a sample, and `conclude` gives one to every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
from mmncd.discovery.bursts import without_copies
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.clustering import kmeans, partition
from mmncd.discovery.confidence import confidence_of
from mmncd.discovery.rows import Features
from mmncd.discovery.sampling import Things, sample_things
from mmncd.discovery.search import Search
from mmncd.discovery.space import Space, fit_space


class Examples(NamedTuple):
    points: np.ndarray
    labels: np.ndarray


# The one step that `--method` replaces: (known examples, seed, novel points, count, cuts to start from) -> clusters
Method = Callable[[Examples, int, np.ndarray, int, Sequence[np.ndarray]], np.ndarray]


def by_prototypes(_: Examples, seed: int, novel: np.ndarray, count: int, starts: Sequence[np.ndarray]) -> np.ndarray:
    return partition(novel, count, seed, starts)


def by_kmeans(_: Examples, seed: int, novel: np.ndarray, count: int, starts: Sequence[np.ndarray]) -> np.ndarray:
    return kmeans(novel, count, starts=10, seed=seed)


@dataclass(frozen=True)
class Job:
    num_new: int | None = None
    closed: tuple[int, ...] = ()  # the classes that take no unlabelled row: all known ones, if the pile is all new
    method: Method = by_prototypes
    seed: int = 0


@dataclass(frozen=True)
class Draft:
    job: Job
    given: np.ndarray  # [row]: its label, which a copy of a labelled row has too
    originals: np.ndarray  # [row]: the row that it is a copy of, or itself
    things: Things
    space: Space  # as the labels alone shape it
    found: np.ndarray  # [thing]: its class
    first_new: int  # the classes from this number on are new
    likely: tuple[int, int]  # the range of their count


@dataclass(frozen=True)
class Fit:
    draft: Draft
    classes: np.ndarray  # the numbers of the classifier's classes, ascending
    classifier: Classifier
    labels: np.ndarray  # [row]
    confidence: np.ndarray  # [row]

    @property
    def num_new(self) -> int:
        return int(np.sum(self.classes >= self.draft.first_new))

    @property
    def likely(self) -> tuple[int, int]:
        """The range of the count of new classes. It holds the count itself, unless that was given."""
        ends = (*self.draft.likely, self.num_new) if self.draft.job.num_new is None else self.draft.likely
        return min(ends), max(ends)


def fit(features: Features, labels: np.ndarray, job: Job) -> Fit:
    """`labels` are any numbers from 0, or UNLABELLED. New classes follow the highest."""
    return conclude(features, search(features, labels, job, int(labels.max()) + 1))


def search(features: Features, labels: np.ndarray, job: Job, first_new: int) -> Draft:
    originals = without_copies(features, labels, job.closed)
    given, known = labels[originals], np.unique(labels[labels != UNLABELLED])
    compact = np.where(given == UNLABELLED, UNLABELLED, known.searchsorted(given))
    things = sample_things(features, compact, np.unique(originals), job.num_new or 0, job.seed)
    space, labelled = fit_space(things.features, things.labels), things.labels != UNLABELLED
    cluster = partial(job.method, Examples(space(things.features[labelled]), things.labels[labelled]), job.seed)
    found, likely = Search(things.features, things.labels, space, np.isin(known, job.closed), cluster).run(job.num_new)
    numbers = np.r_[known, first_new + np.arange(found.max() + 1)]
    return Draft(job, given, originals, things, space, numbers[found], first_new, likely)


def conclude(features: Features, draft: Draft) -> Fit:
    classes, found = np.unique(draft.found, return_inverse=True)
    classifier, pile = Classifier.fit(draft.things, found), draft.given == UNLABELLED
    nearest = classifier.classify(features, allowed=~np.isin(classes, draft.job.closed))[draft.originals]
    chosen = np.where(pile, nearest, classes.searchsorted(draft.given))
    confidence = confidence_of(features, chosen, draft.things, found, draft.space, draft.job.seed)

    # New classes are numbered from the largest down, and one that no row has chosen is dropped.
    num_old = classes.searchsorted(draft.first_new)
    sizes = np.bincount(chosen[np.unique(draft.originals)])[num_old:]
    order = np.r_[:num_old, num_old + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    numbers = classes.copy()
    numbers[order[num_old:]] = draft.first_new + np.arange(len(order) - num_old)
    confidence = np.where(pile, confidence[draft.originals], 1.0)
    return Fit(draft, numbers[order], classifier.select(order), numbers[chosen], confidence)
