"""MMPreTrain's and torchvision's classification data sets as sources. They only say where the images are."""

import inspect
import logging
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torchvision
from mmengine.dataset import BaseDataset
from mmengine.registry import DefaultScope

from mmncd.data.pipelines import is_plumbing
from mmncd.data.sources import Images, Source, by_file_name
from mmncd.errors import UserError, did_you_mean, first_line, is_out_of_memory
from mmncd.files.images import read_image
from mmncd.registry import DATASETS

logger = logging.getLogger(__name__)

_LARGEST_KEPT = 256  # squares of up to this side stay as they come, as CIFAR's do; others are reduced to data.canvas


@DATASETS.register_module("Datasets")
def read_datasets(train: Any = None, test: Any = None, root: str | None = None) -> Source:
    """The images of two data sets, whose configs are `train` and `test`. `root` is where they lie by default.

    Classes go by name if both name theirs, and otherwise by number. One without training images is left out.
    """
    if train and train == test:
        logger.warning("data.train and data.test are the same, so the test figures are of training images.")
    train_names, train_images, own_order = _read(train, root, "data.train")
    test_names, test_images, _ = _read(test, root, "data.test")
    train_classes = _classes_of(train_images, train_names or test_names, "data.train")
    test_classes = _classes_of(test_images, test_names or train_names, "data.test")
    classes = list(train_classes.values())
    if lacking := [name for name in test_classes.values() if name not in classes]:
        raise UserError(f"The class {lacking[0]} is in data.test but not in data.train. Add it there or remove it.")

    def renumbered(images: Images, names: dict[int, str]) -> Images:
        positions = {name: position for position, name in enumerate(classes)}
        return Images(images.images, np.array([positions[names[label]] for label in images.truth], int))

    return Source(classes, renumbered(train_images, train_classes), renumbered(test_images, test_classes), own_order)


def require_own_dataset(kind: Any, setting: str) -> None:
    """Refuse another library's data set where it would neither hide the novel labels nor serve whole batches."""
    found = DATASETS.get(kind) if isinstance(kind, str) else kind
    libraries = ("mmengine.", "mmpretrain.", "torchvision.")
    if found is None or any(base.__module__.startswith(libraries) for base in getattr(found, "__mro__", ())):
        fault = (
            "is not registered. Check its name, or load its file with --import" if found is None else "is not mmncd's"
        )
        raise UserError(
            f"{kind}, the type of {setting}, {fault}. A data set of MMPreTrain's or torchvision's goes into "
            'data=dict(type="Datasets", train=dict(...), test=dict(...)).'
        )


def _read(cfg: Any, root: str | None, setting: str) -> tuple[list[str], Images, np.ndarray | None]:
    """A data set's class names, if it has any, its images with its own labels, and its own order."""
    if not (isinstance(cfg, Mapping) and "type" in cfg):
        raise UserError(f'{setting} must be the config of a data set, such as dict(type="mmpretrain.CUB", ...).')
    try:
        with DefaultScope.overwrite_default_scope("mmpretrain"):
            dataset = _build(cfg, root, setting)
            images, own_order = _list_images(dataset, setting)
    except UserError:
        raise
    except Exception as error:  # another library's reader can fail in any way
        if is_out_of_memory(error):
            raise
        hint = " Each line of ann_file needs a path and a number; none may be empty." if cfg.get("ann_file") else ""
        raise UserError(
            f"{setting} cannot be read: {first_line(error) or type(error).__name__}. Check it and data.root.{hint}"
        ) from error
    return _class_names(dataset), images, own_order


def _build(cfg: Mapping[str, Any], root: str | None, setting: str) -> Any:
    arguments, kind = dict(cfg), _find(cfg["type"], setting)
    del arguments["type"]
    for key in ("pipeline", "transform"):
        steps = arguments.pop(key, None) or []
        if not (isinstance(steps, list | tuple) and all(map(is_plumbing, steps))):
            raise UserError(f"{setting}.{key} would have no effect. Give it as a view's pipeline, under data.views.")
    if kind.__name__ == "ClassBalancedDataset":
        raise UserError(f"{setting} repeats images by class, so hidden labels would steer training. Unwrap it.")
    if "dataset" in arguments:
        arguments["dataset"] = _build(arguments["dataset"], root, setting)
    if "datasets" in arguments:
        arguments["datasets"] = [_build(part, root, setting) for part in arguments["datasets"]]
    accepted = inspect.signature(kind).parameters
    is_wrapper = "dataset" in arguments or "datasets" in arguments
    if root is not None and not is_wrapper and ("root" in accepted or issubclass(kind, BaseDataset)):
        arguments.setdefault("root" if "root" in accepted else "data_root", root)
    if "loader" in accepted or issubclass(kind, torchvision.datasets.DatasetFolder):
        arguments.setdefault("loader", os.fspath)  # torchvision then gives paths, and mmncd reads the files
    return kind(**arguments)


def _find(kind: Any, setting: str) -> Any:
    if not isinstance(kind, str):
        return kind
    name = kind.replace("/", ".").rpartition(".")[2]
    if kind.startswith("torchvision"):
        found, choices = getattr(torchvision.datasets, name, None), torchvision.datasets.__all__
    else:
        from mmpretrain import datasets  # takes seconds, so only when needed
        from mmpretrain.registry import DATASETS as THEIRS

        found, choices = THEIRS.get(kind) or DATASETS.get(kind), datasets.__all__
    if not isinstance(found, type):
        hint = did_you_mean(name, choices) or "Give one such as mmpretrain.CUB or torchvision.datasets.Food101."
        raise UserError(f"There is no data set {kind}, which {setting} names. {hint}")
    return found


def _list_images(dataset: Any, setting: str) -> tuple[Images, np.ndarray | None]:
    """As files if all are; as an array if all are small squares of one size; otherwise as calls of the data set."""
    squares: list[np.ndarray] = []
    paths, labels = [], []
    for index in range(len(dataset)):
        image, label = _item(dataset, index)
        label = label.item() if getattr(label, "ndim", None) == 0 else label
        if not (isinstance(label, Integral) and int(label) >= 0):
            raise UserError(
                f"An image of {setting} has the label {label!r:.40}, and each needs one class number from 0. "
                "For images without labels, use mmncd discover."
            )
        labels.append(int(label))
        if isinstance(image, str | os.PathLike):
            paths.append(os.fspath(image))
        elif len(squares) == index:
            pixels = np.asarray(read_image(image)).transpose(2, 0, 1)
            side = (squares[0] if squares else pixels).shape[-1]
            if pixels.shape[1:] == (side, side) and side <= _LARGEST_KEPT:
                squares.append(pixels)
    if len(paths) == len(labels):
        return by_file_name(list(zip(paths, labels, strict=True)))
    if len(squares) == len(labels):
        return Images(np.stack(squares), np.array(labels)), None
    return Images(np.array([Item(dataset, index) for index in range(len(labels))]), np.array(labels)), None


def _item(dataset: Any, index: int) -> tuple[Any, Any]:
    """A path or an image, and its label. MMPreTrain's arrays, such as CIFAR's, are in RGB order."""
    if not hasattr(dataset, "get_data_info"):
        return dataset[index][:2]
    info = dataset.get_data_info(index)
    return info["img"] if "img" in info else info["img_path"], info.get("gt_label")


@dataclass(repr=False)
class Item:
    """An image that its data set gives only on request."""

    dataset: Any
    index: int

    def __call__(self) -> Any:
        return _item(self.dataset, self.index)[0]

    def __int__(self) -> int:
        return self.index


def _class_names(dataset: Any) -> list[str]:
    """Each is made unique by its number, if need be: ImageNet has two classes called crane."""
    own = getattr(dataset, "classes", getattr(dataset, "categories", ()))
    listed = getattr(dataset, "metainfo", {}).get("classes") or own
    names = [str(name[0] if isinstance(name, tuple) else name) for name in listed]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names)]


def _classes_of(images: Images, names: list[str], setting: str) -> dict[int, str]:
    """The name of each label that occurs, in order."""
    labels = np.unique(images.truth).tolist()
    if names and labels and labels[-1] >= len(names):
        raise UserError(f"{setting} has the label {labels[-1]}, but only {len(names)} classes. Labels count from 0.")
    return {label: names[label] if names else str(label) for label in labels}
