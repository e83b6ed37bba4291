"""Which class each photo is in, and what a person has said about that. Every change makes a new `State`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from mmncd.files.names import plain, same_name

JUNK = -2  # in place of a class, beside UNLABELLED


@dataclass(frozen=True)
class Class:
    label: str  # a known class's name as it was given, or new_03. It never changes, and is never used again
    name: str = ""
    is_new: bool = True
    is_held: bool = False  # a person has shaped it, so learning keeps it
    merged_into: int | None = None

    @property
    def title(self) -> str:
        return self.name or self.label


@dataclass(frozen=True)
class State:
    """The rows are the known photos and then the pile. A class's id is its place in `classes`, where it stays."""

    classes: tuple[Class, ...]
    keys: Sequence[bytes]  # [row]: the hash of the file's content
    num_known: int  # rows
    ids: np.ndarray  # [row]: its class, or JUNK
    confidence: np.ndarray  # [row]
    answers: Mapping[bytes, int] = field(default_factory=dict)  # by content, so they outlast any move of the files
    keeps_count: bool = False  # a person chose the number of new classes

    @cached_property
    def answered(self) -> np.ndarray:
        return np.array([key in self.answers for key in self.keys], bool)

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.answered | (np.arange(len(self.keys)) < self.num_known)

    @cached_property
    def sizes(self) -> np.ndarray:
        """[class]: its photos in the pile."""
        pile = self.ids[self.num_known :]
        return np.bincount(pile[pile >= 0], minlength=len(self.classes))

    @cached_property
    def present(self) -> list[int]:
        """The classes that hold any photo, the known ones first."""
        return sorted(np.unique(self.ids[self.ids >= 0]).tolist(), key=lambda number: self.classes[number].is_new)

    @property
    def is_reviewed(self) -> bool:
        return bool(self.answers) or any(item.name or item.is_held for item in self.classes)

    def titles(self) -> list[str]:
        """Of the pile's photos. Junk has none."""
        titles = [item.title for item in self.classes]
        return [titles[number] if number >= 0 else "" for number in self.ids[self.num_known :].tolist()]

    def find(self, text: str, label_first: bool = False) -> int | None:
        """The class whose name is `text`, or else whose label it is. A merged class leads to where its photos went."""
        wanted, (labels, names) = same_name(text), self._numbers
        number = labels.get(wanted, names.get(wanted)) if label_first else names.get(wanted, labels.get(wanted))
        while number is not None and (target := self.classes[number].merged_into) is not None:
            number = target
        return number

    @cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        labels = {same_name(item.label): number for number, item in enumerate(self.classes)}
        return labels, {same_name(item.name): number for number, item in enumerate(self.classes) if item.name}

    def with_classes(self, number: int) -> Self:
        """With that many further new classes, still empty."""
        free = (label for n in count() if self.find(label := f"new_{n:02}") is None)
        return replace(self, classes=(*self.classes, *(Class(next(free)) for _ in range(number))))

    def with_class(self, text: str) -> tuple[Self, int]:
        """The class that goes by `text`, which is made if there is none or `text` is blank."""
        if (number := self.find(text)) is not None:
            return self, number
        return self.with_classes(1).changed(len(self.classes), name=plain(text)), len(self.classes)

    def changed(self, number: int, **fields: Any) -> Self:
        classes = list(self.classes)
        classes[number] = replace(classes[number], **fields)
        return replace(self, classes=tuple(classes))

    def answer(self, answers: Iterable[tuple[int, int]]) -> Self:
        """Put rows into classes, or into JUNK, for good. Their exact copies follow."""
        return self.with_answers({self.keys[row]: int(number) for row, number in answers})

    def with_answers(self, answers: Mapping[bytes, int]) -> Self:
        ids, confidence = self.ids.copy(), self.confidence.copy()
        for row, key in enumerate(self.keys):
            if key in answers:
                ids[row], confidence[row] = answers[key], 1
        return replace(self, ids=ids, confidence=confidence, answers={**self.answers, **answers})

    def regroup(self, rows: np.ndarray, ids: np.ndarray) -> Self:
        """Move rows without vouching for each of them. Answers among them move along."""
        moved = self.ids.copy()
        moved[rows] = ids
        return replace(self, ids=moved).answer((row, moved[row]) for row in rows[self.labelled[rows]])

    def merge(self, source: int, target: int) -> Self:
        if source == target:
            return self
        rows = np.flatnonzero(self.ids == source)
        answers = {key: target if number == source else number for key, number in self.answers.items()}
        merged = replace(self, answers=answers).regroup(rows, np.full(len(rows), target))
        name = self.classes[target].name or (self.classes[source].name if self.classes[target].is_new else "")
        return merged.changed(source, name="", is_held=False, merged_into=target).changed(
            target, name=name, is_held=True, merged_into=None
        )

    def rename(self, names: Mapping[int, str]) -> Self:
        """Classes that end up with one name are merged, into a known one if there is one. A blank takes a name away."""
        state = self
        for number, name in names.items():
            state = state.changed(number, name=plain(name))
        owners: dict[str, int] = {}
        for number in sorted(self.present, key=lambda number: (self.classes[number].is_new, number in names)):
            owner = owners.setdefault(same_name(state.classes[number].title), number)
            if number in names or owner in names:
                state = state.merge(number, owner)
        return state
