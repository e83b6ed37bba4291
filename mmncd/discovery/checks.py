"""How far to trust a result, judged without ground truth."""

from collections.abc import Iterator

import numpy as np

from mmncd.discovery.clusterers import Method
from mmncd.discovery.counting import Count
from mmncd.discovery.space import renumber, sample
from mmncd.ops.matching import matched_hits

MAX_HIDDEN_CLASSES = 20
MAX_HIDDEN_IMAGES = 1000


def self_check(known: np.ndarray, labels: np.ndarray, method: Method) -> float | None:
    """ACC when one half of the known classes is hidden and rediscovered, and then the other. It takes three classes."""
    num_known = labels.max() + 1
    if num_known < 3:
        return None
    count = min(max(num_known // 2, 2), MAX_HIDDEN_CLASSES)
    order, scores = np.random.default_rng(0).permutation(num_known), []
    for chosen in (order[:count], order[-count:]):
        hidden = np.isin(labels, chosen)
        rows = np.flatnonzero(hidden)[sample(hidden.sum(), MAX_HIDDEN_IMAGES)]
        clusters = method(known[~hidden], renumber(labels[~hidden]), known[rows], count)
        scores.append(matched_hits(clusters, renumber(labels[rows])).mean())
    return float(np.mean(scores))


def doubts(sizes: np.ndarray, num_new: int | None, count: Count, score: float | None, strays: int) -> Iterator[str]:
    """Warnings about novel classes of `sizes`, in which `strays` images are closer to a known class."""
    # The largest share that sizes ten to one can explain, or four fifths if that is more.
    largest_share = max(0.8, 10 / (9 + len(sizes)))
    if num_new is not None and len(sizes) < num_new:
        yield (
            f"The result has collapsed: only {len(sizes)} of the {num_new} new classes asked for hold any image. "
            "Lower --num-new, or leave it out."
        )
    elif len(sizes) > 1 and sizes.max() > largest_share * sizes.sum():
        yield (
            f"The result may have collapsed: one new class holds {sizes.max() / sizes.sum():.0%} of the new images. "
            "If it mixes several kinds, raise --num-new or try another --backbone."
        )
    elif len(sizes) and count.estimate == 1 < count.high:
        yield (
            "The new images form no clear groups: they are of one kind, or the result has collapsed. "
            "If you can see several kinds, try another --backbone."
        )
    if score is not None and score < 0.6:
        yield (
            f"The self-check rediscovered only {score:.0%} of the hidden known images, so check the new classes "
            "by eye. More known classes, or another --backbone, may help."
        )
    if strays > 0.02 * sizes.sum():
        yield (
            f"{strays} of the pile's images look more like a known class than a new one, and `predict` will name them "
            "so. Leave out --all-new if the pile may hold known classes."
        )
