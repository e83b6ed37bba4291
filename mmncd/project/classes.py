"""A project's classes. Naming and merging change only these, and no photo."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from mmncd.discovery.options import JUNK, UNLABELLED
from mmncd.files.names import plain, same_name


@dataclass(frozen=True)
class Class:
    label: str  # a known class's name as it was given, or new_03. It never changes
    name: str = ""
    is_new: bool = True
    is_held: bool = False  # a person has shaped it, so learning keeps it
    merged_into: int | None = None

    @property
    def title(self) -> str:
        return self.name or self.label


@dataclass(frozen=True)
class Classes:
    """A class's id is its place among the `entries`, where it stays even once it is empty or merged."""

    entries: tuple[Class, ...] = ()

    def __getitem__(self, number: int) -> Class:
        return self.entries[number]

    def __iter__(self) -> Iterator[Class]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def roots(self) -> np.ndarray:
        """By id: the class that it has been merged into, or itself. JUNK and UNLABELLED index from the end."""

        def root(number: int) -> int:
            while (target := self[number].merged_into) is not None:
                number = target
            return number

        return np.array([*map(root, range(len(self))), JUNK, UNLABELLED])

    @cached_property
    def titles(self) -> list[str]:
        """Indexed like `roots`. What is no class has no title."""
        return [self[root].title if root >= 0 else "" for root in self.roots.tolist()]

    @cached_property
    def are_new(self) -> np.ndarray:
        """Indexed like `roots`."""
        return np.array([root >= 0 and self[root].is_new for root in self.roots.tolist()])

    def find(self, text: str, label_first: bool = False) -> int | None:
        """The class whose name is `text`, or else whose label it is. A merged class leads to where its photos went."""
        wanted, (labels, names) = same_name(text), self._numbers
        number = labels.get(wanted, names.get(wanted)) if label_first else names.get(wanted, labels.get(wanted))
        return None if number is None else int(self.roots[number])

    @cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        labels = {same_name(item.label): number for number, item in enumerate(self)}
        return labels, {same_name(item.name): number for number, item in enumerate(self) if item.name}

    def with_more(self, number: int) -> "Classes":
        """With that many further new classes."""
        free = (label for n in count() if self.find(label := f"new_{n:02}") is None)
        return Classes((*self, *(Class(next(free)) for _ in range(number))))

    def with_class(self, text: str) -> tuple["Classes", int]:
        """The class that goes by `text`, which is made if there is none or `text` is blank."""
        if (number := self.find(text)) is not None:
            return self, number
        return self.with_more(1).changed(len(self), name=plain(text)), len(self)

    def with_known(self, label: str, label_first: bool = True) -> tuple["Classes", int]:
        if (number := self.find(label, label_first)) is None:
            return Classes((*self, Class(label, is_new=False))), len(self)
        return self.changed(number, is_new=False) if self[number].is_new else self, number

    def sparing(self, later: "Classes") -> "Classes":
        """With the labels that came `later` as empty classes, so that none of them ever means another class."""
        return Classes((*self, *(Class(c.label) for c in later.entries[len(self) :] if self.find(c.label) is None)))

    def changed(self, number: int, **fields: Any) -> "Classes":
        return Classes((*self.entries[:number], replace(self[number], **fields), *self.entries[number + 1 :]))

    def merge(self, source: int, target: int) -> "Classes":
        """A known class absorbs a new one, whichever way round they are given."""
        source, target = self.roots[[source, target]].tolist()
        if source == target:
            return self
        if self[target].is_new and not self[source].is_new:
            source, target = target, source
        name = self[target].name or (self[source].name if self[target].is_new else "")
        return self.changed(source, name="", is_held=False, merged_into=target).changed(target, name=name, is_held=True)

    def rename(self, names: Mapping[int, str]) -> "Classes":
        """Classes that end up with one name are merged. A blank takes a name away."""
        classes, names = self, {int(self.roots[number]): name for number, name in names.items()}
        for number, name in names.items():
            classes = classes.changed(number, name=plain(name))
        owners: dict[str, int] = {}
        unmerged = [number for number, item in enumerate(self) if item.merged_into is None]
        for number in sorted(unmerged, key=lambda number: (self[number].is_new, number in names)):
            owner = owners.setdefault(same_name(classes[number].title), number)
            if number in names or owner in names:
                classes = classes.merge(number, owner)
        return classes

    def reserved(self, word: str) -> str:
        """`word`, such as unknown, in brackets if a class is called so."""
        return word if self.find(word) is None else self.reserved(f"({word})")
