"""The part of the data that the search looks at: a bounded number of distinct things, on a bounded number of axes."""

from dataclasses import dataclass, replace

import numpy as np

from mmncd.discovery.arrays import (
    UNLABELLED,
    class_means,
    in_chunks,
    principal_axes,
    sample,
    sample_by_class,
    squared_distances,
)
from mmncd.discovery.bursts import find_bursts
from mmncd.discovery.rows import Features
from mmncd.discovery.space import Space

WIDTH = 384  # the principal axes that are kept
KNOWN_ROWS, PILE_ROWS = 1500, 2500  # the rows that are sampled, or ten for each class if that is more
UNUSUAL = 600  # rows that may be added to the sample of a larger pile
REFERENCES = 1000  # rows that stand for its bulk
TOGETHER = 0.8  # a far row is added if other far rows are this much nearer to it than the bulk is


@dataclass(frozen=True)
class Things:
    """Each thing is one photo, or the mean of a burst. `rows` are the sampled rows, and `owners` their things."""

    features: np.ndarray  # [thing, axis]: (x − centre)·axes, with a mean of 0
    labels: np.ndarray  # [thing]
    rows: np.ndarray
    owners: np.ndarray
    centre: np.ndarray
    axes: np.ndarray

    def place(self, features: Features, space: Space) -> np.ndarray:
        """Any rows as points of a `space` that was fitted on the things."""
        return in_chunks(lambda chunk: space((chunk - self.centre).astype(np.float32) @ self.axes), features)

    def narrowed(self, width: int) -> "Things":
        """On the first axes alone."""
        return replace(self, features=self.features[:, :width].copy(), axes=self.axes[:, :width])

    def first_rows(self) -> np.ndarray:
        """A row for each thing."""
        return self.rows[np.unique(self.owners, return_index=True)[1]]


def sample_things(features: Features, labels: np.ndarray, rows: np.ndarray, num_new: int, seed: int) -> Things:
    """Draw from `rows` of the features, enough to hold `num_new` classes."""
    known, pile = rows[labels[rows] != UNLABELLED], rows[labels[rows] == UNLABELLED]
    known = known[sample_by_class(labels[known], max(KNOWN_ROWS, 10 * labels.max()), seed)]
    rows = np.concatenate([known, _sample_pile(features, pile, max(PILE_ROWS, 10 * num_new), seed)])
    return as_things(features, rows, labels[rows], num_new)


def as_things(features: Features, rows: np.ndarray, labels: np.ndarray, num_new: int) -> Things:
    """All of `rows`, which have these `labels`."""
    reduced, centre, axes = reduce(features[rows])
    owners = find_bursts(reduced, labels, num_new)
    means, firsts = class_means(reduced, owners), np.unique(owners, return_index=True)[1]
    return Things(means - means.mean(0), labels[firsts], rows, owners, centre + axes @ means.mean(0), axes)


def reduce(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(features − centre)·axes, with that centre and those axes."""
    centred = (features - (centre := features.mean(0))).astype(np.float32)
    return centred @ (axes := principal_axes(centred, WIDTH)), centre, axes


def _sample_pile(features: Features, rows: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """Rows at random, which would miss a rare class, and those that lie far from the bulk but near each other."""
    drawn = sample(len(rows), limit, seed)
    if len(rows) <= 2 * limit:
        return rows[drawn]
    bulk = features[rows[sample(len(rows), REFERENCES, seed)]]
    to_bulk = in_chunks(lambda chunk: _to_fifth_nearest(features[chunk], bulk), rows)
    far = np.argsort(to_bulk)[-UNUSUAL:]
    # The mere outliers of a common class stay out. So many of them would pass for a class.
    together = _to_fifth_nearest(features[rows[far]], features[rows[far]]) < TOGETHER * to_bulk[far]
    return rows[np.union1d(drawn, far[together])]


def _to_fifth_nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    centre = others.mean(0)
    return np.partition(squared_distances(points - centre, others - centre), 5)[:, 5].copy()  # a view holds all
