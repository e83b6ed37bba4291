"""Dividing a data set into known and novel classes. Only this file and protocols.py see all the labels."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from mmncd.data.decode import Skipped, decode_all, holds_paths
from mmncd.data.external import require_own_dataset
from mmncd.data.piles import Cutout, read_pile
from mmncd.data.protocols import is_generalised, training_rows
from mmncd.data.sources import Images, Source
from mmncd.errors import UserError, did_you_mean
from mmncd.files.images import READING, Framing
from mmncd.listings.columns import Choice
from mmncd.listings.items import Item
from mmncd.registry import DATASETS
from mmncd.structures import EVALUATED_SPLITS, UNLABELLED

logger = logging.getLogger(__name__)

MAX_NOVEL_CLASSES = 10_000
_UNEVEN = 3  # the ratio of the largest class to the smallest, from which they are also scored by size


@dataclass
class Task:
    """The four splits of a data set. Known classes are numbered first, then the novel ones."""

    known_classes: list[str]
    novel_classes: list[str]
    splits: dict[str, Images]  # labelled_train, unlabelled_train, known_test, novel_test
    canvas: int  # the side of the square images that batches hold
    skipped: Skipped
    # By split: paths or functions as in `Images`, or rows of a source's array.
    origins: dict[str, np.ndarray] = field(default_factory=dict)
    reading: int = READING
    generalised: bool = False  # the unlabelled images are of known classes too
    uneven: bool = False  # the classes differ much in size
    labelled_share: float = 1  # of the known classes' training images

    @property
    def has_truth(self) -> bool:
        """A person's own pile has none, and so no novel classes that could be named or scored."""
        return bool(self.novel_classes)

    def items(self, split: str) -> list[Item] | None:
        """The files or boxes of a split's images, if they are such."""
        if holds_paths(origins := self.origins[split]):
            return [Item(os.fsdecode(path)) for path in origins]
        return [origin.item for origin in origins] if len(origins) and isinstance(origins[0], Cutout) else None

    @property
    def visible(self) -> dict[str, float]:
        """By class, the share of its training images whose labels a run may learn from."""
        return dict.fromkeys(self.known_classes, self.labelled_share)

    @property
    def framing(self) -> Framing:
        return Framing(self.canvas, reading=self.reading)

    @property
    def streams(self) -> bool:
        return holds_paths(self.splits["labelled_train"].images)

    def training_images(self, subset: str) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the "labelled", "unlabelled" or "all" training images, and the labels that training may see."""
        labelled, unlabelled = self.splits["labelled_train"], self.splits["unlabelled_train"]
        hidden = Images(unlabelled.images, np.full(len(unlabelled.images), UNLABELLED))
        parts = {"labelled": [labelled], "unlabelled": [hidden], "all": [labelled, hidden]}[subset]
        return np.concatenate([part.images for part in parts]), np.concatenate([part.truth for part in parts])

    def training_origins(self, subset: str) -> np.ndarray:
        """Where each of `training_images` came from."""
        names = ("labelled_train", "unlabelled_train") if subset == "all" else (f"{subset}_train",)
        return np.concatenate([self.origins[name] for name in names])

    def fingerprint(self, subset: str) -> str:
        """A digest of `training_images`, wherever the data set lies. Streamed files count by name and size."""
        return self._digest(*self.training_images(subset))

    def scored_fingerprint(self) -> list[str]:
        """Digests of the evaluated splits, and whether they are scored by class size."""
        return [self._digest(*self.splits[name]) for name in EVALUATED_SPLITS] + ["uneven"] * self.uneven

    def _digest(self, images: np.ndarray, labels: np.ndarray) -> str:
        digest = hashlib.sha256(labels.astype("<i8").tobytes())
        if self.streams:
            digest.update(b"" if self.reading == 1 else b"reading %d" % self.reading)
            for path in map(Path, map(os.fsdecode, images)):
                digest.update(b"%b %d" % (os.fsencode(path.name), path.stat().st_size if path.exists() else 0))
        else:
            digest.update(np.ascontiguousarray(images).data)
        return digest.hexdigest()[:16]


_tasks_in_use: WeakValueDictionary[str, Task] = WeakValueDictionary()


def load_task(data: Mapping[str, Any]) -> Task:
    """The task that a config's `data` describes. It is read once for as long as someone holds it."""
    key = json.dumps(data, sort_keys=True, default=str)
    task = _tasks_in_use[key] = _tasks_in_use.get(key) or _read_task(**data)
    return task


def _read_task(
    limit: int | None = None,
    canvas: int | None = None,
    resident_mb: int = 2048,
    reading: int = READING,
    labelled: Any = None,
    unlabelled: Any = None,
    **settings: Any,
) -> Task:
    if limit is not None and not (isinstance(limit, int) and limit >= 2):
        raise UserError(f"data.limit is {limit!r}. Give a whole number of images, 2 or more.")
    if labelled is None and unlabelled is None:
        task = _split_by_class(limit, **settings)
    else:
        task = _own_pile(limit, labelled, unlabelled, **settings)
    return _decoded(replace(task, canvas=task.canvas or canvas or 256, reading=reading), resident_mb)


def _own_pile(
    limit: int | None,
    labelled: Any,
    unlabelled: Any,
    labelled_share: float | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    **replaced: Any,
) -> Task:
    """These take the place of the config's data set. Every label is kept: a share only marks the setting."""
    classes, known, pile = read_pile(labelled, unlabelled, Choice(path_column, label_column))
    kept = {"labelled_train": (known, limit), "unlabelled_train": (pile, limit), "known_test": (known, 0)}
    splits = {name: Images(part.images[:end], part.truth[:end]) for name, (part, end) in kept.items()}
    splits["novel_test"] = splits["known_test"]
    origins = {name: split.images for name, split in splits.items()}
    return Task(classes, [], splits, 0, {}, origins, generalised=is_generalised(labelled_share))


def _split_by_class(
    limit: int | None,
    known: int | Sequence[str] | None = None,
    novel: Sequence[str] | None = None,
    held_out: Sequence[str] = (),
    labelled_share: float | None = None,
    imbalance: float | None = None,
    **source_cfg: Any,
) -> Task:
    generalised = is_generalised(labelled_share)
    require_own_dataset(source_cfg.get("type"), "data")
    source: Source = DATASETS.build(source_cfg)
    known_classes, novel_classes = _choose_classes(source.classes, known, novel, held_out)
    number_of = {name: number for number, name in enumerate(known_classes + novel_classes)}
    renumber = np.array([number_of.get(name, -1) for name in source.classes])
    for name, count in zip(source.classes, np.bincount(source.train.truth), strict=False):
        if count == 1 and name in number_of:
            raise UserError(f"The class {name} has only one training image. Add more, or remove the class.")

    num_known, test_truth = len(known_classes), renumber[source.test.truth]
    labelled, unlabelled = training_rows(source, renumber[source.train.truth], num_known, labelled_share, imbalance)
    if lacking := sorted(set(range(num_known)) - set(renumber[source.train.truth[labelled]])):
        logger.warning(f"{len(lacking)} known class(es), such as {known_classes[lacking[0]]}, have no labelled image.")
    parts = {
        "labelled_train": (source.train, labelled),
        "unlabelled_train": (source.train, unlabelled),
        "known_test": (source.test, np.flatnonzero((test_truth >= 0) & (test_truth < num_known))),
        "novel_test": (source.test, np.flatnonzero(test_truth >= num_known)),
    }
    splits, origins = {}, {}
    for name, (part, rows) in parts.items():
        # One shuffle that ignores labels and the run's seed, so that an image's position tells nothing.
        rows, truth = np.random.RandomState(0).permutation(rows)[:limit], renumber[part.truth]
        splits[name] = Images(part.images[rows], truth[rows])
        origins[name] = rows if _is_decoded(part.images) else splits[name].images
    canvas = source.train.images.shape[-1] if _is_decoded(source.train.images) else 0
    sizes = np.unique(source.train.truth[np.r_[labelled, unlabelled]], return_counts=True)[1]
    protocol = generalised, bool((imbalance or 1) > 1 or sizes.max() >= _UNEVEN * sizes.min()), labelled_share or 1
    return Task(known_classes, novel_classes, splits, canvas, {}, origins, READING, *protocol)


def _decoded(task: Task, resident_mb: int) -> Task:
    """With its images in memory, unless they are too many and are files, which can stream."""
    splits, side = task.splits, task.canvas
    fits = sum(len(split.images) for split in splits.values()) * 3 * side**2 <= resident_mb * 2**20
    if fits or not all(holds_paths(split.images) for split in splits.values()):
        for name, split in splits.items():
            if split.images.shape[1:] != (3, side, side):
                images, readable = decode_all(split.images, task.framing, task.skipped)
                splits[name], task.origins[name] = Images(images, split.truth[readable]), task.origins[name][readable]
    for name in ("labelled_train", "unlabelled_train"):
        if len(splits[name].images) < 2:
            raise UserError(f"The split {name} has fewer than two readable images. Check its files.")
    return task


def _is_decoded(images: np.ndarray) -> bool:
    return images.ndim > 1


def _choose_classes(
    classes: list[str],
    known: int | Sequence[str] | None,
    novel: Sequence[str] | None,
    held_out: Sequence[str],
) -> tuple[list[str], list[str]]:
    """Known: the first `known` classes, those named, or all not set aside. Novel: those named, or the rest."""
    if isinstance(known, int):
        known_classes = classes[: max(known, 0)]
    elif known is not None:
        known_classes = _find("data.known", known, classes)
    elif novel is not None:
        known_classes = [name for name in classes if name not in {*held_out, *novel}]
    else:
        raise UserError("data.known is not set. Give the number of known classes, or a list of their names.")
    taken = set(known_classes)
    rest = [name for name in classes if name not in taken]
    novel_classes = (
        [name for name in rest if name not in held_out] if novel is None else _find("data.novel", novel, rest)
    )
    for kind, chosen in (("known", known_classes), ("novel", novel_classes)):
        if len(chosen) < 2:
            raise UserError(
                f"Of {len(classes)} classes, {len(chosen)} would be {kind}, and discovery needs two or more of each "
                "kind. Change data.known, or add classes."
            )
    if len(novel_classes) > MAX_NOVEL_CLASSES:
        raise UserError(f"{len(novel_classes)} novel classes are over the limit of {MAX_NOVEL_CLASSES}. Use fewer.")
    return known_classes, novel_classes


def _find(setting: str, names: Sequence[Any], classes: list[str]) -> list[str]:
    found = list(dict.fromkeys(map(str, [names] if isinstance(names, str) else names)))
    for name in found:
        if name not in classes:
            hint = did_you_mean(name, classes) or f"The classes start with {', '.join(classes[:3])}."
            raise UserError(f"{setting} names {name}, which is not a class that it can take. {hint}")
    return found
