"""Warnings about a result, judged without ground truth. Each names what to do."""

from collections.abc import Iterator

import numpy as np

from mmncd.discovery.estimator import AT_THE_LIMIT, NEAR_THE_LIMIT, ClassDiscoverer
from mmncd.discovery.rows import Features

# Of the measured runs under ACC 60, nine in ten fell below one of these, and of those over 80, one in ten.
LEAST_SELF_CHECK = 0.55
LEAST_CONFIDENCE = 0.73  # the mean over the images in new classes


def warnings_about(
    found: ClassDiscoverer, features: Features, self_check: float | None, asked: int | None = None
) -> Iterator[str]:
    """`found` was fitted on `features`, and `asked` for that many classes. Only its own new classes are judged."""
    job, is_new = found._fit.job, np.isin(found.labels_, found.classes_[len(found.classes_) - found.num_new_ :])
    yield from _about_sizes(np.unique(found.labels_[is_new], return_counts=True)[1], asked)
    if not is_new.any():
        return
    if job.num_new is None and found.num_new_ >= NEAR_THE_LIMIT:
        yield AT_THE_LIMIT
    count = ", give --num-new if you know it" if job.num_new is None else ""
    remedies = f"Correct them with `mmncd review`{count}, or try another --backbone."
    if self_check is not None and self_check < LEAST_SELF_CHECK:
        yield (
            f"The self-check rediscovered only {self_check:.0%} of the hidden known images, so expect mixed or split "
            f"classes. {remedies}"
        )
    elif (confidence := found.confidence_[is_new].mean()) < LEAST_CONFIDENCE:
        yield f"The new classes are unstable: their mean confidence is only {confidence:.2f}. {remedies}"

    if job.closed:
        num_like_known = np.isin(found.classes_[found._fit.classifier.classify(features)[is_new]], job.closed).sum()
        if num_like_known > 0.02 * is_new.sum():
            yield (
                f"{num_like_known} of the pile's images look more like a known class than a new one, and `predict` "
                "will name them so. Leave out --all-new if the pile may hold known classes."
            )


def _about_sizes(sizes: np.ndarray, num_new: int | None) -> Iterator[str]:
    largest_share = max(0.8, 10 / (9 + len(sizes)))  # what sizes ten to one can explain, or four fifths
    if num_new is not None and len(sizes) < num_new:
        yield (
            f"The result has collapsed: only {len(sizes)} of the {num_new} new classes asked for hold any image. "
            "Lower --num-new, or leave it out."
        )
    elif num_new and sizes.max() > largest_share * sizes.sum():
        yield (
            f"The result may have collapsed: one new class holds {sizes.max() / sizes.sum():.0%} of the new images. "
            "If it mixes several kinds, raise --num-new or try another --backbone."
        )
