"""CIFAR-10 and CIFAR-100 in the official Python layout (Krizhevsky, 2009)."""

import logging
import pickle
import tarfile
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.datasets import CIFAR10, CIFAR100
from torchvision.datasets.utils import check_md5

from mmncd.data.sources import Images, Source
from mmncd.errors import UserError
from mmncd.files.safe import locked, write_whole
from mmncd.files.saved import numpy_globals
from mmncd.registry import DATASETS

logger = logging.getLogger(__name__)

Layout = type[CIFAR10]  # torchvision's classes list the file names, the address and the checksums


@DATASETS.register_module("CIFAR10")
def read_cifar10(root: str, url: str = CIFAR10.url, md5: str = CIFAR10.tgz_md5) -> Source:
    """CIFAR-10 under `root`. If absent, it comes from the archive at `url`."""
    return _read(CIFAR10, "labels", Path(root), url, md5)


@DATASETS.register_module("CIFAR100")
def read_cifar100(root: str, url: str = CIFAR100.url, md5: str = CIFAR100.tgz_md5) -> Source:
    """CIFAR-100 under `root`. If absent, it comes from the archive at `url`."""
    return _read(CIFAR100, "fine_labels", Path(root), url, md5)


def _read(layout: Layout, label_key: str, root: Path, url: str, md5: str) -> Source:
    folder = root / layout.base_folder
    checksums = dict([*layout.train_list, *layout.test_list, (layout.meta["filename"], layout.meta["md5"])])
    if not all((folder / name).exists() for name in checksums):
        with locked(root, wait=True):
            missing = [name for name in checksums if not (folder / name).exists()]  # another run may have been first
            if missing:
                _unpack(_fetch(url, md5, root / layout.filename), folder, missing)
    if not all(check_md5(folder / name, checksum) for name, checksum in checksums.items()):
        logger.warning(f"{folder} differs from the official files. It is used as it is; say so beside your figures.")

    def read_batches(files: list[list[str]]) -> Images:
        images, labels = zip(*(_unpickle(folder / name, "data", label_key) for name, _ in files), strict=True)
        return Images(np.concatenate(images).reshape(-1, 3, 32, 32), np.concatenate(labels))

    (classes,) = _unpickle(folder / layout.meta["filename"], layout.meta["key"])
    return Source(classes, read_batches(layout.train_list), read_batches(layout.test_list))


def _fetch(url: str, md5: str, archive: Path) -> Path:
    if archive.exists():
        if not check_md5(archive, md5):
            raise UserError(f"{archive} has the wrong checksum, so it is damaged. Delete it and run the command again.")
        return archive
    remedy = f"Fetch it elsewhere and put it at {archive}, or point data.root at an unpacked copy."
    unchecked = archive.with_name(f".{archive.name}.partial")
    try:
        torch.hub.download_url_to_file(url, str(unchecked))
    except (OSError, HTTPException) as error:
        raise UserError(f"Cannot download {url} ({getattr(error, 'reason', error)}). {remedy}") from error
    if not check_md5(unchecked, md5):
        unchecked.unlink()
        raise UserError(f"The download of {url} has the wrong checksum, so it was dropped. Try again. {remedy}")
    return unchecked.replace(archive)


def _unpack(archive: Path, folder: Path, names: list[str]) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            name = Path(member.name).name
            if name in names and (packed := tar.extractfile(member)):
                with write_whole(folder / name) as file:
                    file.write(packed.read())


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return numpy_globals()[f"{module}.{name}"]
        except KeyError:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and loading that could run code") from None


def _unpickle(path: Path, *keys: str) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = _ArraysOnly(file, encoding="latin1").load()
        return [content[key] for key in keys]
    except (pickle.UnpicklingError, EOFError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a sound CIFAR file: {error}. Delete it to have it fetched again.") from error
