"""The images and boxes that `discover` is given."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from mmncd.discovery.options import UNLABELLED
from mmncd.errors import UserError
from mmncd.files.names import same_name
from mmncd.listings.items import Item, Listing

DEFAULT_BACKBONE = "facebook/dinov2-small"


@dataclass(frozen=True)
class Inputs:
    """A pile, and any known classes. It cannot be made with an empty pile or an empty class."""

    known_root: Path | None
    known_is_table: bool
    classes: dict[str, list[Item]]  # from `known_root`
    pile: Path
    unlabelled: list[Item]  # from `pile`
    skipped: tuple[tuple[str, str], ...] = ()  # paths and reasons. Known images stand under their full path
    pile_is_table: bool = False

    @classmethod
    def of(cls, known: Listing | None, pile: Listing) -> "Inputs":
        unlabelled = list(dict.fromkeys(pile.items))
        if known is None:
            return cls(None, False, {}, pile.root, unlabelled, tuple(pile.skipped), not pile.is_folder)
        skipped = (*((str(known.root.absolute() / path), reason) for path, reason in known.skipped), *pile.skipped)
        return cls(known.root, not known.is_folder, _classes(known), pile.root, unlabelled, skipped, not pile.is_folder)

    def __post_init__(self) -> None:
        damage = f" ({': '.join(self.skipped[-1])})" if self.skipped else ""
        for name, items in self.classes.items():
            if not items:
                found = f"readable image{damage}" if damage else "image"
                raise UserError(f"The known class {name} has no {found}. Give it one, or remove it.")
        if not self.unlabelled:
            raise UserError(f"No image in {self.pile} can be read{damage}. Check the files.")

    def known_items(self) -> list[Item]:
        return [item.rooted_at(self.known_root or Path()) for items in self.classes.values() for item in items]

    def pile_items(self) -> list[Item]:
        return [item.rooted_at(self.pile) for item in self.unlabelled]

    def items(self) -> list[Item]:
        """With paths that can be opened."""
        return self.known_items() + self.pile_items()

    def folders(self) -> list[Path | None]:
        """Those that are scanned for images, so that no output may go into them."""
        return [None if self.pile_is_table else self.pile, None if self.known_is_table else self.known_root]

    def labels(self) -> np.ndarray:
        """For each of `items`, its class's place in `classes`, or UNLABELLED."""
        counts = [*map(len, self.classes.values()), len(self.unlabelled)]
        return np.repeat([*range(len(self.classes)), UNLABELLED], counts)

    def without(self, known: Sequence[str | None], pile: Sequence[str | None]) -> "Inputs":
        """Move the items that have a reason to `skipped`. There is one or None for each item of a part, or for none."""
        skipped = dict(self.skipped)

        def kept(items: list[Item], reasons: "chain[str | None]", root: Path) -> list[Item]:
            pairs = list(zip(items, reasons, strict=False))
            skipped.update((item.rooted_at(root).path, reason) for item, reason in pairs if reason)
            return [item for item, reason in pairs if not reason]

        reasons, root = chain(known, repeat(None)), (self.known_root or Path()).absolute()
        classes = {name: kept(items, reasons, root) for name, items in self.classes.items()}
        unlabelled = kept(self.unlabelled, chain(pile, repeat(None)), Path())
        return replace(self, classes=classes, unlabelled=unlabelled, skipped=tuple(skipped.items()))


def _classes(known: Listing) -> dict[str, list[Item]]:
    """By name, with like names joined. A table's order plays no part."""
    pairs = list(zip(known.labels, known.items, strict=True))
    if not known.is_folder:
        pairs.sort(key=lambda pair: (pair[1].path.split("/"), pair[1].box or ()))
    spellings: dict[str, str] = {}
    names = {name: spellings.setdefault(same_name(name), name) for name in sorted(set(known.labels))}
    for name, first in names.items():
        if first != name:
            message = f"The known classes {first!a} and {name!a} are taken for one. If they are two, rename one."
            warnings.warn(message, stacklevel=2)
    classes: dict[str, list[Item]] = {name: [] for name in spellings.values()}
    for label, item in pairs:
        classes[names[label]].append(item)
    if not classes:
        raise UserError(f"No known image can be read ({': '.join(known.skipped[0])}). Check the files.")
    return classes
