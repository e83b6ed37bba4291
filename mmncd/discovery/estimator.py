"""`ClassDiscoverer`: novel class discovery on anyone's embeddings, as a scikit-learn estimator."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from mmncd.discovery.arrays import UNLABELLED, renumber
from mmncd.discovery.bursts import without_copies
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.clustering import kmeans, partition
from mmncd.discovery.confidence import confidence_of
from mmncd.discovery.options import MAX_CLUSTERS
from mmncd.discovery.questions import most_telling
from mmncd.discovery.sampling import sample_things
from mmncd.discovery.search import Search
from mmncd.discovery.space import fit_space
from mmncd.errors import UnusableValue

FLOATS = [np.float32, np.float64]


class ClassDiscoverer(ClusterMixin, BaseEstimator):
    """Sorts unlabelled rows into the classes of the labelled ones, and into new classes that it finds.

    Args:
        num_new: The number of new classes. By default it is estimated.
        all_new: No unlabelled row belongs to a known class.
        random_state: Seeds the sample of a large pile and the starts of the clustering.

    Attributes:
        labels_: Every row's class. Given labels stay, and new classes follow the highest, the largest first.
        confidence_: From 0 to 1 for every row, to rank them by. It is 1 for a labelled row.
        num_new_: The number of new classes. It is below `num_new` if the rows cannot fill that many.
        num_new_range_: The lowest and the highest likely number, even if one was given.
        classes_: The numbers of all classes, in order. Any other attribute is internal.

    Example:
        >>> found = ClassDiscoverer().fit(X, y)  # y is -1 for the unlabelled rows
        >>> for row in found.suggest(20):
        ...     y[row] = ask_a_person(row)
        >>> found.fit(X, y).labels_
    """

    def __init__(self, num_new: int | None = None, all_new: bool = False, random_state: Any = 0) -> None:
        self.num_new = num_new
        self.all_new = all_new
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the classes of `X` [row, feature]. `y` holds whole numbers, and -1 where a row has no label."""
        features = validate_data(self, X, dtype=FLOATS)
        known, labels = _read_labels(y, len(features))
        self._check_count(len(known), int(np.sum(labels == UNLABELLED)))
        seed = int(check_random_state(self.random_state).randint(2**31 - 100))

        self._asked, originals = labels == UNLABELLED, without_copies(features, labels, self.all_new)
        labels, distinct = labels[originals], np.unique(originals)
        things = sample_things(features, labels, distinct, self.num_new or 0, seed)
        self.things_, self.space_, self._originals = things, fit_space(things.features, things.labels), originals
        examples = things.labels != UNLABELLED
        cluster = partial(self._cluster, self.space_(things.features[examples]), things.labels[examples], seed)
        found, likely = Search(things.features, things.labels, self.space_, self.all_new, cluster).run(self.num_new)

        classifier, pile = Classifier.fit(things, found), labels == UNLABELLED
        classes = labels.copy()
        if pile.any():
            classes[pile] = classifier.classify(features, first=len(known) if self.all_new else 0)[originals][pile]
        confidence = confidence_of(features, classes, things, found, self.space_, seed)
        self.confidence_ = np.where(pile, confidence[originals], 1.0)

        # New classes are numbered from the largest down, and one that no row has chosen is dropped.
        sizes = np.bincount(classes[distinct])[len(known) :]
        order = np.r_[: len(known), len(known) + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
        self.classifier_, self.num_new_ = classifier.select(order), len(order) - len(known)
        self.classes_ = np.r_[known, known.max(initial=-1) + 1 + np.arange(self.num_new_)]
        self.labels_ = self.classes_[np.argsort(order)[renumber(classes)]]
        ends = likely if self.num_new is not None else (*likely, self.num_new_)
        self.num_new_range_ = min(ends), max(ends)
        return self

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """`fit`, and return `labels_`."""
        return self.fit(X, y).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's nearest class, known or new."""
        features = self._checked(X)
        return self.classes_[self.classifier_.classify(features)]

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """How unlike every class, known or new, each row is: 1 less the cosine to the nearest."""
        features = self._checked(X)
        return self.classifier_.novelty(features)

    def suggest(self, n: int) -> np.ndarray:
        """The indices into X of the `n` unlabelled rows most worth a person's answer, the best first."""
        check_is_fitted(self)
        if not isinstance(n, Integral) or n < 0:
            raise UnusableValue(f"suggest takes a number of rows, not {n!r}.")
        things, points = self.things_, self.space_(self.things_.features)
        pile = things.labels == UNLABELLED
        telling = things.first_rows()[pile][most_telling(points[pile], points[~pile], int(n))]
        is_copy = self._originals != np.arange(len(self._originals))
        rest = np.lexsort((self.confidence_, is_copy))
        return np.r_[telling, rest[self._asked[rest] & ~np.isin(rest, telling)]][:n]

    def _cluster(
        self,
        known: np.ndarray,
        labels: np.ndarray,
        seed: int,
        novel: np.ndarray,
        count: int,
        starts: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Cut the `novel` points into `count` clusters. This is the one step that `--method` replaces."""
        return partition(novel, count, seed, starts)

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False)

    def _check_count(self, num_known: int, num_unlabelled: int) -> None:
        if self.num_new is None:
            return
        least, most = int(self.all_new or not num_known), min(MAX_CLUSTERS, num_unlabelled)
        if not isinstance(self.num_new, Integral) or not least <= self.num_new <= most:
            raise UnusableValue(
                f"num_new is {self.num_new!r}, but {num_unlabelled} unlabelled rows allow a whole number "
                f"from {least} to {most}. Give None to have it estimated."
            )


class KMeansDiscoverer(ClassDiscoverer):
    """`--method kmeans`."""

    def _cluster(
        self,
        known: np.ndarray,
        labels: np.ndarray,
        seed: int,
        novel: np.ndarray,
        count: int,
        starts: Sequence[np.ndarray],
    ) -> np.ndarray:
        return kmeans(novel, count, starts=10, seed=seed)


def _read_labels(y: ArrayLike | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the known classes, and each row's index among them or UNLABELLED."""
    given = np.full(count, UNLABELLED) if y is None else column_or_1d(y, warn=True)
    if len(given) != count:
        raise UnusableValue(f"X has {count} rows, but y has {len(given)} labels. Give -1 for each unlabelled row.")
    if given.dtype.kind not in "biuf" or not np.all(np.isfinite(given) & (given == given.round()) & (given >= -1)):
        raise UnusableValue("Unknown label type: y takes whole numbers from 0, and -1 for an unlabelled row.")
    given = given.astype(np.int64)
    known = np.unique(given[given != UNLABELLED])
    return known, np.where(given == UNLABELLED, UNLABELLED, np.searchsorted(known, given))
