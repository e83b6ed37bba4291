"""Which training images are used, and which of them keep their labels. No draw depends on the run's seed."""

from hashlib import blake2b

import numpy as np

from mmncd.data.sources import Source
from mmncd.errors import UserError

LEAST = 2  # images that a class keeps, however long the tail


def is_generalised(labelled_share: object) -> bool:
    if labelled_share is not None and not (isinstance(labelled_share, int | float) and 0 < labelled_share <= 1):
        raise UserError(f"data.labelled_share is {labelled_share!r}. Give a share above 0 and up to 1, such as 0.5.")
    return labelled_share not in (None, 1)


def training_rows(
    source: Source, truth: np.ndarray, num_known: int, labelled_share: float | None, imbalance: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The labelled and the unlabelled rows. In `truth` the known classes come first, and -1 is left out."""
    rows = np.arange(len(truth)) if source.own_order is None else source.own_order
    known, novel = rows[(truth[rows] >= 0) & (truth[rows] < num_known)], rows[truth[rows] >= num_known]
    if imbalance is not None:
        known, novel = (part[_long_tail(truth[part], imbalance)] for part in (known, novel))
    if labelled_share is None or labelled_share == 1:
        return np.sort(known), np.sort(novel)
    # As GCD's code draws them: from the pool in the data set's own order, and not class by class.
    drawn, hidden = np.split(np.random.RandomState(0).permutation(len(known)), [int(labelled_share * len(known))])
    unlabelled = np.sort(np.r_[known[hidden], novel])
    digests = [_digest(source.train.images[row]) for row in unlabelled]
    return np.sort(known[drawn]), unlabelled[np.argsort(digests, kind="stable")]


def _digest(image: np.ndarray | bytes) -> str:
    """What to sort by. Arrays may lie class by class, and so may files by name, as in Abyssinian_1.jpg."""
    content = image.rpartition(b"/")[2] if isinstance(image, bytes) else image.tobytes()
    return blake2b(content, digest_size=8).hexdigest()


def _long_tail(truth: np.ndarray, imbalance: float) -> np.ndarray:
    """A mask that keeps n·ρ^(−c / (C − 1)) images of class c at most, where n is the size of the largest class."""
    if not (isinstance(imbalance, int | float) and imbalance >= 1):
        raise UserError(
            f"data.imbalance is {imbalance!r}. Give the ratio of the largest class to the smallest, 1 or more."
        )
    classes, sizes = np.unique(truth, return_counts=True)
    limits = np.geomspace(sizes.max(), sizes.max() / imbalance, len(classes)).round().clip(min=LEAST).astype(int)
    kept, random = np.zeros(len(truth), bool), np.random.RandomState(0)
    for number, limit in zip(classes, limits, strict=True):
        kept[random.permutation(np.flatnonzero(truth == number))[:limit]] = True
    return kept
