"""From the features of the known images and of a pile to each pile image's class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn
from tqdm import tqdm

from mmncd.discovery import checks
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.clusterers import BY_NAME
from mmncd.discovery.counting import estimate_count
from mmncd.discovery.options import METHODS, check_request
from mmncd.discovery.recognising import Recogniser
from mmncd.discovery.space import class_sums, principal_axes, project, sample, unit, whitening
from mmncd.models import NCDModel
from mmncd.structures import UNLABELLED

WIDTH = 384  # the principal axes that are kept
SAMPLE = 5000  # the pile images that the search sees, or ten for each class asked for; the classifier labels all


@dataclass(frozen=True)
class Discovery:
    """Known classes keep their labels, and the novel ones follow them, the largest first."""

    classifier: Classifier
    classes: np.ndarray  # [pile image]
    confidence: np.ndarray  # [pile image]
    embedding: np.ndarray  # [pile image, width], at unit length
    nearest_known: np.ndarray  # [novel class]
    num_new_range: tuple[int, int]
    self_check: float | None  # from 0 to 1
    warnings: list[str]

    @property
    def num_new(self) -> int:
        return len(self.nearest_known)

    def to_model(
        self, backbone_cfg: Mapping[str, Any], preprocessor_cfg: Mapping[str, Any], backbone: nn.Module
    ) -> tuple[NCDModel, dict[str, Any]]:
        return self.classifier.to_model(backbone_cfg, preprocessor_cfg, backbone)


def fit(
    known: np.ndarray,
    labels: np.ndarray,
    pile: np.ndarray,
    *,
    num_new: int | None = None,
    all_new: bool = False,
    method: str | None = None,
    self_check: bool = True,
) -> Discovery:
    """Sort `pile` [image, width], given the features `known` and their `labels` 0, 1, ..., two or more of each."""
    check_request(method, num_new, all_new, len(pile))
    cluster, num_known = BY_NAME[method or METHODS[0]], int(labels.max()) + 1
    with tqdm(desc="Finding classes", total=4, unit="step") as bar:
        seen = pile[sample(len(pile), max(SAMPLE, 10 * (num_new or 0)))]
        both = np.concatenate([known[sample(len(known), SAMPLE)], seen])
        centre, axes = both.mean(0), principal_axes(both, WIDTH)
        known, seen = project(known, centre, axes), project(seen, centre, axes)
        bar.update()

        recogniser = None if all_new else Recogniser(known, labels, seen)
        classes = recogniser.with_any_count() if recogniser else np.full(len(seen), UNLABELLED)
        count = estimate_count(unit(seen[classes == UNLABELLED] @ whitening(known, labels)))
        wanted = count.estimate if num_new is None else num_new
        bar.update()

        if recogniser:
            classes = recogniser.with_count(wanted)
        if (novel := classes == UNLABELLED).any():
            examples = np.concatenate([known, seen[~novel]]), np.concatenate([labels, classes[~novel]])
            classes[novel] = num_known + cluster(*examples, seen[novel], min(wanted, int(novel.sum())))
        bar.update()

        score = checks.self_check(known, labels, cluster) if self_check else None
        bar.update()

    # The pile now counts as labelled, so that its classes too teach the whitening what does not matter.
    points, targets = np.concatenate([known, seen]), np.concatenate([labels, classes])
    matrix = whitening(points, targets)
    classifier = Classifier(centre, axes @ matrix, unit(class_sums(unit(points @ matrix), targets)), num_known)
    embedding = classifier.embed(pile)
    classifier = classifier.ordered_by_size(classifier.classify(embedding, all_new)[0])
    classes, confidence = classifier.classify(embedding, all_new)

    strays = int((classifier.classify(embedding)[0] != classes).sum())
    sizes = np.bincount(classes)[num_known:]
    ends = (count.low, count.high) if num_new is not None else (count.low, count.high, len(sizes))
    return Discovery(
        classifier,
        classes,
        confidence,
        embedding,
        nearest_known=(classifier.prototypes[num_known:] @ classifier.prototypes[:num_known].T).argmax(1),
        num_new_range=(min(ends), max(ends)),
        self_check=score,
        warnings=list(checks.doubts(sizes, num_new, count, score, strays)),
    )
