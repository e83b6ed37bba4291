"""The images that `discover` is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.folders import scan_classes, scan_images
from mmncd.files.tables import read_labels


@dataclass(frozen=True)
class Inputs:
    """Known classes and a pile. It cannot be made from too few images to work with."""

    known: Path  # a folder of class folders, or a table
    classes: dict[str, list[Path]]
    pile: Path
    paths: list[str]  # within the pile
    skipped: tuple[tuple[str, str], ...] = ()  # paths and reasons

    @classmethod
    def scan(cls, known: Path, pile: Path) -> "Inputs":
        if known.is_file():
            classes = read_labels(known)
        else:
            classes = {name: [known / path for path in paths] for name, paths in scan_classes(known).items()}
        return cls(known, classes, pile, scan_images(pile))

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            found = f"only one class, {next(iter(self.classes))}" if self.classes else "no labelled image"
            raise UserError(f"{self.known} has {found}. Give at least two, to show what tells classes apart.")
        damage = f" ({': '.join(self.skipped[-1])})" if self.skipped else ""
        for name, files in self.classes.items():
            if len(files) < 2:
                found = f"{'only one' if files else 'no'} {'readable ' * bool(damage)}image{damage}"
                raise UserError(f"The known class {name} has {found}. Give it at least two, or remove it.")
        if not self.paths:
            raise UserError(f"No image in {self.pile} can be read{damage}. Check the files.")

    def known_files(self) -> list[Path]:
        return [file for files in self.classes.values() for file in files]

    def pile_files(self) -> list[Path]:
        return [self.pile / path for path in self.paths]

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
