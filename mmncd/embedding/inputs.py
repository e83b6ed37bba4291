"""The images that `discover`, `embed` and `predict` are given."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmncd.discovery.arrays import UNLABELLED
from mmncd.errors import UserError
from mmncd.files.folders import scan_classes, scan_images
from mmncd.files.images import ImageLike
from mmncd.files.names import same_name
from mmncd.files.tables import read_labels

DEFAULT_BACKBONE = "facebook/dinov2-small"


@dataclass(frozen=True)
class Inputs:
    """A pile, and any known classes. It cannot be made with an empty pile or an empty class."""

    known_root: Path | None  # the folder that the known images' paths start from
    known_is_table: bool
    classes: dict[str, list[Path]]
    pile: Path
    paths: list[str]  # from the pile's folder
    skipped: tuple[tuple[str, str], ...] = ()  # paths and reasons

    @classmethod
    def scan(cls, known: Path | None, pile: Path, table_root: Path | None = None) -> "Inputs":
        """`known` is a folder of class folders, or a table whose paths start from its own folder or `table_root`."""
        if known is None:
            return cls(None, False, {}, pile, scan_images(pile))
        if is_table := known.is_file():
            root, classes = table_root or known.parent, read_labels(known, table_root)
        else:
            root, classes = (
                known,
                {name: [known / path for path in paths] for name, paths in scan_classes(known).items()},
            )
        if not classes:
            raise UserError(f"{known} has no labelled image. Leave it out, if no class is known.")
        return cls(root, is_table, _with_like_names_joined(classes), pile, scan_images(pile))

    def __post_init__(self) -> None:
        damage = f" ({': '.join(self.skipped[-1])})" if self.skipped else ""
        for name, files in self.classes.items():
            if not files:
                found = f"readable image{damage}" if damage else "image"
                raise UserError(f"The known class {name} has no {found}. Give it one, or remove it.")
        if not self.paths:
            raise UserError(f"No image in {self.pile} can be read{damage}. Check the files.")

    def known_files(self) -> list[Path]:
        return [file for files in self.classes.values() for file in files]

    def pile_files(self) -> list[Path]:
        return [self.pile / path for path in self.paths]

    def files(self) -> list[Path]:
        return self.known_files() + self.pile_files()

    def labels(self) -> np.ndarray:
        """For each of `files`, its class's place in `classes`, or UNLABELLED."""
        return np.repeat([*range(len(self.classes)), UNLABELLED], [*map(len, self.classes.values()), len(self.paths)])

    def without(self, unreadable: Mapping[Path, str]) -> "Inputs":
        """Move files to `skipped`. Known images are listed by their full path, to tell them from the pile's."""
        skipped = [(str(file.absolute()), unreadable[file]) for file in self.known_files() if file in unreadable]
        skipped += [(path, unreadable[self.pile / path]) for path in self.paths if self.pile / path in unreadable]
        return replace(
            self,
            classes={name: [file for file in files if file not in unreadable] for name, files in self.classes.items()},
            paths=[path for path in self.paths if self.pile / path not in unreadable],
            skipped=(*self.skipped, *skipped),
        )


def _with_like_names_joined(classes: dict[str, list[Path]]) -> dict[str, list[Path]]:
    spellings: dict[str, str] = {}
    joined: dict[str, list[Path]] = {}
    for name, files in classes.items():
        if (first := spellings.setdefault(same_name(name), name)) != name:
            message = f"The known classes {first!a} and {name!a} are taken for one. If they are two, rename one."
            warnings.warn(message, stacklevel=2)
        joined.setdefault(first, []).extend(files)
    return joined


def list_images(inputs: Any) -> list[ImageLike]:
    """One entry per image, with paths as strings. A 4-D array is a batch."""
    single = isinstance(inputs, str) or not isinstance(inputs, Iterable) or getattr(inputs, "ndim", 4) not in (1, 4)
    if hasattr(inputs, "columns"):
        raise UserError("A table is not a list of images. Give its column of paths.")
    images: list[ImageLike] = []
    for item in [inputs] if single else inputs:
        if isinstance(item, Image.Image | np.ndarray):
            images.append(item)
        elif not isinstance(item, str | os.PathLike):
            raise UserError(f"A {type(item).__name__} is not an image. Give paths, PIL images or numpy arrays.")
        elif Path(item).is_dir():
            images += [Path(item, path).as_posix() for path in scan_images(Path(item))]
        else:
            images.append(os.fspath(item))
    return images
