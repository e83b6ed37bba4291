"""`ClassDiscoverer`: novel class discovery on anyone's embeddings, as a scikit-learn estimator."""

import warnings
from collections.abc import Collection
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from mmncd.discovery.arrays import UNLABELLED
from mmncd.discovery.fitting import Job, Method, fit
from mmncd.discovery.options import MAX_CLUSTERS, MAX_ESTIMATE
from mmncd.discovery.questions import most_telling
from mmncd.discovery.rows import Rows
from mmncd.discovery.tuning import Tuning
from mmncd.errors import UnusableValue

FLOATS = [np.float32, np.float64]
NEAR_THE_LIMIT = 0.9 * MAX_ESTIMATE
AT_THE_LIMIT = (
    f"The count of new classes has met its limit of about {MAX_ESTIMATE}, so there may be more. Give it if you can."
)


class ClassDiscoverer(ClusterMixin, BaseEstimator):
    """Sorts unlabelled rows into the classes of the labelled ones, and into new classes that it finds.

    Args:
        num_new: The number of new classes. By default it is estimated.
        all_new: No unlabelled row belongs to a known class. A list says so of those classes only.
        random_state: Seeds the samples of the pile.

    Attributes:
        labels_: Every row's class. Given labels stay, and new classes follow the highest, the largest first.
        confidence_: For every row, about the chance that its class is right. It is 1 for a labelled row.
        num_new_: The number of new classes. It is below `num_new` if the rows cannot fill that many.
        num_new_range_: The lowest and the highest likely number, even if one was given.
        classes_: The numbers of all classes, in order.

    Examples:
        >>> found = mmncd.ClassDiscoverer().fit(X, y)  # y is -1 for the unlabelled rows
        >>> for row in found.suggest(20):
        ...     y[row] = ask_a_person(row)
        >>> found.fit(X, y).labels_
    """

    _tuning: Tuning = Tuning()  # the benchmark tries others
    _method: Method | None = None  # as `--method` sets it

    def __init__(
        self, num_new: int | None = None, all_new: bool | Collection[int] = False, random_state: Any = 0
    ) -> None:
        self.num_new = num_new
        self.all_new = all_new
        self.random_state = random_state

    def fit(self, X: ArrayLike | Rows, y: ArrayLike | None = None, hints: ArrayLike | None = None) -> Self:
        """Find the class of every unlabelled row.

        Args:
            X: The features, [row, feature].
            y: Each row's class as a whole number, or -1 if it has no label. By default no row has one.
            hints: The same for classes that rows probably have, such as an earlier fit's. They teach as labels do, but
                their rows may still move.

        Returns:
            The estimator, with its attributes set.
        """
        features = X if isinstance(X, Rows) else validate_data(self, X, dtype=FLOATS)
        labels, hinted = _read_labels(y, len(features)), _read_labels(hints, len(features))
        self._unlabelled, known = labels == UNLABELLED, np.setdiff1d([labels, hinted], UNLABELLED)
        closed = known[
            np.isin(known, list(self.all_new))
            if isinstance(self.all_new, Collection)
            else bool(self.all_new) & (known >= 0)
        ]
        self._check_count(len(closed) < len(known), int(self._unlabelled.sum()))
        seed = int(check_random_state(self.random_state).randint(2**30))
        self._fit = found = fit(
            features, labels, hinted, Job(self.num_new, tuple(closed), self._method, seed, self._tuning)
        )
        self.labels_, self.confidence_, self.classes_ = found.labels, found.confidence, found.classes
        self.num_new_ = len(found.classes) - len(known)
        counts = found.counts if self.num_new is not None else [*found.counts, self.num_new_]
        # Samples miss small classes, so the truth is more often above their counts than below.
        self.num_new_range_ = min(counts), max(counts) + 1 + max(counts) // 10
        if self.num_new is None and self.num_new_ >= NEAR_THE_LIMIT:
            warnings.warn(AT_THE_LIMIT, stacklevel=2)
        return self

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """Call `fit` with `X` and `y`, and return `labels_`."""
        return self.fit(X, y).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest class, known or new, for each row of `X` [row, feature]."""
        features = self._checked(X)
        return self.classes_[self._fit.classifier.classify(features)]

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """How unlike every class, known or new, each row of `X` is. It runs from about 0 to 1."""
        features = self._checked(X)
        return self._fit.classifier.novelty(features)

    def suggest(self, n: int) -> np.ndarray:
        """The indices into X of the `n` unlabelled rows most worth a person's answer, the best first."""
        check_is_fitted(self)
        if not isinstance(n, Integral) or n < 0:
            raise UnusableValue(f"suggest takes a number of rows, not {n!r}.")
        found = self._fit
        points, pile = found.points.fitted, found.points.pile
        telling = found.things.first_rows()[pile][most_telling(points[pile], points[~pile], int(n))]
        # Past the sample come the least confident rows, and copies last.
        rest = np.lexsort((self.confidence_, found.originals != np.arange(len(found.originals))))
        return np.r_[telling, rest[self._unlabelled[rest] & ~np.isin(rest, telling)]][:n]

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False)

    def _check_count(self, has_open_class: bool, num_unlabelled: int) -> None:
        if self.num_new is None:
            return
        least, most = int(not has_open_class), min(MAX_CLUSTERS, num_unlabelled)
        if not isinstance(self.num_new, Integral) or not least <= self.num_new <= most:
            raise UnusableValue(
                f"num_new is {self.num_new!r}, but {num_unlabelled} unlabelled rows allow a whole number "
                f"from {least} to {most}. Give None to have it estimated."
            )


def _read_labels(y: ArrayLike | None, count: int) -> np.ndarray:
    given = np.full(count, UNLABELLED) if y is None else np.array(column_or_1d(y, warn=True).tolist())
    if len(given) != count:
        raise UnusableValue(f"X has {count} rows, but y has {len(given)} labels. Give -1 for each unlabelled row.")
    if given.dtype.kind not in "biuf" or not np.all((given >= -1) & (given < 2**62) & (given == given.round())):
        raise UnusableValue("Unknown label type: y takes whole numbers from 0, and -1 for an unlabelled row.")
    return given.astype(np.int64)
