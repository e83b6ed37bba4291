"""From the features of the known images and of a pile to classes, and to the model that gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from mmncd.discovery.clustering import kmeans, partition
from mmncd.discovery.counting import Count, estimate_count
from mmncd.discovery.options import METHODS, check_request
from mmncd.discovery.recognising import recognise
from mmncd.discovery.space import class_sums, principal_axes, renumber, sample, unit, whitening
from mmncd.models import NCDModel
from mmncd.ops.matching import matched_hits
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED

WIDTH = 384  # principal axes kept
SAMPLE = 5000  # pile images that the search sees, or ten for each class asked for; the model labels all of them
TEMPERATURE = 0.1
CHUNK = 4096

# (known features, their labels, novel features, count) -> each novel image's cluster
Method = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


@dataclass
class Classifier:
    """Cosines between (features − centre)·matrix and one prototype a class, the known classes first."""

    centre: np.ndarray
    matrix: np.ndarray
    prototypes: np.ndarray
    num_known: int

    def embed(self, features: np.ndarray) -> np.ndarray:
        return unit(_project(features, self.centre, self.matrix))


@dataclass
class Discovery:
    """Arrays have a row for each pile image. Known classes keep their labels, and novel ones follow, by size."""

    classifier: Classifier
    classes: np.ndarray
    confidence: np.ndarray
    typicality: np.ndarray  # the cosine to the image's own prototype
    embedding: np.ndarray
    nearest_known: np.ndarray  # [novel class]
    num_new_estimate: int
    num_new_range: tuple[int, int]
    self_check: float | None  # ACC from 0 to 1 on hidden known classes, if there are enough to hide
    warnings: list[str]

    @property
    def num_new(self) -> int:
        return len(self.nearest_known)

    def to_model(
        self, backbone_cfg: Mapping[str, Any], preprocessor_cfg: Mapping[str, Any], backbone: nn.Module
    ) -> tuple[NCDModel, dict[str, Any]]:
        """The classifier on top of the `backbone` that gave the features, as an ordinary model, and its config."""
        fitted = self.classifier
        width, out = fitted.matrix.shape
        cfg = dict(
            type="UNO",
            backbone=dict(type="Projected", backbone=dict(backbone_cfg), width=width, out=out),
            data_preprocessor=dict(preprocessor_cfg),
            num_known=fitted.num_known,
            num_novel=self.num_new,
            head=dict(type="DualHead", num_heads=1, overcluster=0, projector=None),
            temperature=TEMPERATURE,
        )
        model = MODELS.build(dict(cfg, _scope_="mmncd"))
        model.backbone.backbone.load_state_dict(backbone.state_dict())
        arrays = {
            "backbone.centre": fitted.centre,
            "backbone.matrix": fitted.matrix,
            "head.known.weight": fitted.prototypes[: fitted.num_known],
            "head.novel.prototypes.weight": fitted.prototypes[None, fitted.num_known :],
        }
        model.load_state_dict(model.state_dict() | {name: torch.from_numpy(array) for name, array in arrays.items()})
        return model.eval(), cfg


def fit(
    known: np.ndarray,
    labels: np.ndarray,
    pile: np.ndarray,
    *,
    num_new: int | None = None,
    all_new: bool = False,
    method: str | None = None,
) -> Discovery:
    """Sort `pile` [image, width], given the features `known` and their `labels` 0, 1, ..., two or more of each."""
    check_request(method, num_new, all_new, len(pile))
    cluster = _method(method or METHODS[0])
    num_known = int(labels.max()) + 1
    with tqdm(desc="Finding classes", total=5, unit="step") as bar:
        seen = pile[sample(len(pile), max(SAMPLE, 10 * (num_new or 0)))]
        both = np.concatenate([known[sample(len(known), SAMPLE)], seen])
        centre, axes = both.mean(0), principal_axes(both, WIDTH)
        known, seen = _project(known, centre, axes), _project(seen, centre, axes)
        bar.update()
        classes = np.full(len(seen), UNLABELLED) if all_new else recognise(known, labels, seen)
        novel = classes == UNLABELLED
        bar.update()
        count = estimate_count(unit(seen[novel] @ whitening(known, labels))) if novel.any() else Count(0, 0, 0)
        wanted = min(count.estimate if num_new is None else num_new, int(novel.sum()))
        bar.update()
        if wanted:
            classes[novel] = num_known + cluster(known, labels, seen[novel], wanted)
        bar.update()
        self_check = _self_check(known, labels, cluster)
        bar.update()

    # What was found now counts as labelled, so the novel classes too teach the whitening what does not matter.
    points = np.concatenate([known, seen[classes != UNLABELLED]])
    targets = np.concatenate([labels, classes[classes != UNLABELLED]])
    matrix = whitening(points, targets)
    classifier = Classifier(centre, axes @ matrix, unit(class_sums(unit(points @ matrix), targets)), num_known)
    embedding = classifier.embed(pile)
    cosines, classes = _order_by_size(classifier, embedding, all_new)
    typicality = cosines[np.arange(len(pile)), classes]
    prototypes = classifier.prototypes
    return Discovery(
        classifier,
        classes,
        confidence=torch.from_numpy(cosines / TEMPERATURE).softmax(1).numpy()[np.arange(len(pile)), classes],
        typicality=typicality,
        embedding=embedding,
        nearest_known=(prototypes[num_known:] @ prototypes[:num_known].T).argmax(1),
        num_new_estimate=count.estimate,
        num_new_range=(count.low, count.high),
        self_check=self_check,
        warnings=[],
    )


def _project(features: np.ndarray, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In pieces, since a centred copy of a large pile would double the memory."""
    return np.concatenate([(features[at : at + CHUNK] - centre) @ matrix for at in range(0, len(features), CHUNK)])


def _order_by_size(classifier: Classifier, embedding: np.ndarray, all_new: bool) -> tuple[np.ndarray, np.ndarray]:
    num_known = classifier.num_known
    cosines = embedding @ classifier.prototypes.T
    first = num_known if all_new else 0
    classes = first + cosines[:, first:].argmax(1)
    sizes = np.bincount(classes, minlength=cosines.shape[1])[num_known:]
    order = np.r_[:num_known, num_known + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    classifier.prototypes = classifier.prototypes[order]
    rank = np.zeros(cosines.shape[1], int)
    rank[order] = np.arange(len(order))
    return cosines[:, order], rank[classes]


def _method(name: str) -> Method:
    if name == "iic":
        from mmncd.discovery.iic import cluster_by_iic  # brings in the Runner

        return cluster_by_iic
    if name == "kmeans":
        return lambda known, labels, novel, count: kmeans(
            unit((novel - novel.mean(0)) @ whitening(known, labels, shrinkage=1)), count, starts=10
        )
    return lambda known, labels, novel, count: partition(unit(novel @ whitening(known, labels)), count)


def _self_check(known: np.ndarray, labels: np.ndarray, cluster: Method) -> float | None:
    num_known = labels.max() + 1
    if num_known < 3:
        return None
    count, scores = min(max(num_known // 2, 2), 20), []
    order = np.random.default_rng(0).permutation(num_known)
    for chosen in (order[:count], order[-count:]):
        hidden = np.isin(labels, chosen)
        rows = np.flatnonzero(hidden)[sample(hidden.sum(), 1000)]
        clusters = cluster(known[~hidden], renumber(labels[~hidden]), known[rows], count)
        scores.append(matched_hits(clusters, renumber(labels[rows])).mean())
    return float(np.mean(scores))
