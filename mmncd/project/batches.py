"""A project's photos and boxes: which they are, by content, and where they were last seen."""

import os
import posixpath
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path

import numpy as np

from mmncd.files.paths import relative_name
from mmncd.listings.finding import spread
from mmncd.listings.items import Item


@dataclass(frozen=True)
class Batch:
    """What came in at one time: the known photos, or one pile."""

    root: Path = Path()  # absolute, if it has any item
    items: Sequence[Item] = ()  # from `root`
    keys: Sequence[bytes] = ()  # [item]: the hash of its content
    skipped: Sequence[tuple[str, str]] = ()  # paths and reasons
    is_folder: bool = False  # `root` was scanned for images, so no output may go into it
    prefix: str = ""  # leads from the first pile to `root`, for the paths in tables
    may_be_several: bool = False  # batches may have been appended to it, with no record of where they begin
    # Only the known photos have these.
    labels: Sequence[int] = ()  # [item]: its class
    source: Mapping[str, str | None] = field(default_factory=dict)  # a path from `root`, and a table's two columns

    def file(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))  # noqa: PTH118

    def files(self) -> list[str]:
        return [self.file(item.path) for item in self.items]

    def num_in_place(self) -> int:
        """Of a sample."""
        return sum(Path(self.file(item.path)).is_file() for item in spread(self.items))

    def moved(self, files: Sequence[str], root: Path) -> "Batch":
        """With each item at its one of `files`. Its path changes only if it does not lead there from `root`."""
        there = replace(self, root=root)
        paths = [
            item.path if there.file(item.path) == file else relative_name(Path(file), root)
            for item, file in zip(self.items, files, strict=True)
        ]
        return replace(there, items=[Item(path, item.box) for path, item in zip(paths, self.items, strict=True)])

    def missing_folders(self) -> set[Path]:
        """The highest that are not there. A drive that is not mounted may leave an empty one."""
        if self.items and not self.num_in_place() and self.is_folder:
            return {self.root}
        folders = {Path(self.file(folder)) for folder in {posixpath.dirname(item.path) for item in self.items}}
        return {
            next(above for above in (*reversed(folder.parents), folder) if not above.is_dir())
            for folder in folders
            if not folder.is_dir()
        }


@dataclass(frozen=True)
class Batches:
    """Batch 0 holds the known photos, and the others are the pile. A *row* is an item's place among all."""

    entries: tuple[Batch, ...] = (Batch(),)

    @classmethod
    def of(cls, known: Batch, first: Batch, *later: Batch) -> "Batches":
        piles = (replace(batch, prefix=relative_name(batch.root, first.root)) for batch in (first, *later))
        return cls((known, *piles))

    @property
    def known(self) -> Batch:
        return self.entries[0]

    @property
    def piles(self) -> tuple[Batch, ...]:
        return self.entries[1:]

    @property
    def num_known(self) -> int:
        return len(self.known.items)

    @cached_property
    def items(self) -> list[Item]:
        """[row], each with its path from the root of its batch."""
        return [item for batch in self.entries for item in batch.items]

    @cached_property
    def keys(self) -> list[bytes]:
        return [key for batch in self.entries for key in batch.keys]

    @cached_property
    def numbers(self) -> np.ndarray:
        """[row]: its batch."""
        return np.repeat(range(len(self.entries)), [len(batch.items) for batch in self.entries])

    @cached_property
    def row_of(self) -> dict[bytes, int]:
        """The first row that has each content."""
        return {key: row for row, key in reversed(list(enumerate(self.keys)))}

    @cached_property
    def originals(self) -> np.ndarray:
        """[row]: the first row that it is an exact copy of, which may be itself."""
        return np.array([self.row_of[key] for key in self.keys], int)

    @cached_property
    def identities(self) -> list[str]:
        """[row]: a name that outlasts any move, and that tells exact copies in the pile apart. Known rows have none."""
        copies: dict[bytes, Iterator[int]] = defaultdict(count)
        return [""] * self.num_known + [f"{key.hex()}/{next(copies[key])}" for key in self.keys[self.num_known :]]

    @cached_property
    def edition(self) -> str:
        """Equal as long as every row means the same photo."""
        return sha256(b"".join(self.keys)).hexdigest()[:12]

    @cached_property
    def paths(self) -> list[str]:
        """[row], as tables have them: from the first pile, or in full for a known photo."""
        return [path for batch in self.entries for path in _as_listed(batch, (item.path for item in batch.items))]

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The reasons, by paths as `paths` has them. A file that could be read later is no longer among them."""
        reasons: dict[str, str] = {}
        for batch in self.entries:
            for path in _as_listed(batch, (item.path for item in batch.items if reasons)):
                reasons.pop(path, None)
            given = dict(batch.skipped)
            reasons.update(zip(_as_listed(batch, given), given.values(), strict=True))
        return reasons

    def located(self, row: int) -> Item:
        """With a path that can be opened."""
        path, box = self.items[row]
        return Item(self.entries[self.numbers[row]].file(path), box)

    def missing_folders(self) -> list[Path]:
        return sorted({folder for batch in self.entries for folder in batch.missing_folders()})


def _as_listed(batch: Batch, paths: Iterable[str]) -> list[str]:
    if batch.prefix == ".":
        return list(paths)
    return [posixpath.normpath(posixpath.join(batch.prefix, p)) if batch.prefix else batch.file(p) for p in paths]


def warn_of_missing(batches: Batches) -> None:
    if folders := batches.missing_folders():
        warnings.warn(about_missing(folders), stacklevel=3)


def about_missing(folders: Sequence[Path]) -> str:
    more = f" and {len(folders) - 1} other folder(s)" if len(folders) > 1 else ""
    return (
        f"The photos in {folders[0]}{more} are not there. They keep their classes. "
        "If they have moved, run: mmncd relocate DIR OLD NEW"
    )
