"""A project at one step of its history. Every change makes a new `Project`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from mmncd.discovery.options import JUNK, UNLABELLED
from mmncd.project.batches import Batch, Batches
from mmncd.project.classes import Classes
from mmncd.project.settings import Findings, Settings

# What the last fit says of a row. A row with an answer keeps the `id` of the class that it was taken from.
GUESS = np.dtype([("id", "<i4"), ("confidence", "<f4"), ("novelty", "<f4"), ("nearest", "<i4", 3)])
NO_GUESS = np.array([(UNLABELLED, 0, np.nan, UNLABELLED)], GUESS)


class Round(NamedTuple):
    """A person's check of photos that were drawn at random from one set of guesses."""

    basis: str  # a hash of those guesses
    step: int  # when it began
    pool: int  # how many guesses there were
    checked: int = 0
    right: int = 0


@dataclass(frozen=True, eq=False)
class Project:
    """A row's class is its answer, or else the label of the known photo that it is, or else its guess."""

    batches: Batches = field(default_factory=Batches)
    classes: Classes = field(default_factory=Classes)
    answers: Mapping[bytes, int] = field(default_factory=dict)  # by content, so they hold for copies and outlast moves
    guesses: np.ndarray = field(default_factory=lambda: np.empty(0, GUESS))  # [row]
    notes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # a person's own columns, by rows' identities
    settings: Settings = field(default_factory=Settings)
    findings: Findings = field(default_factory=Findings)
    checks: Sequence[Round] = ()
    step: int = 0

    @cached_property
    def _answers(self) -> np.ndarray:
        row_of, given = self.batches.row_of, np.full(len(self.guesses) + 1, UNLABELLED)
        given[[row_of.get(key, -1) for key in self.answers]] = list(self.answers.values())
        return given[self.batches.originals]

    @cached_property
    def answered(self) -> np.ndarray:
        return self._answers != UNLABELLED

    @cached_property
    def labelled(self) -> np.ndarray:
        """[row]: whether a person vouches for its class."""
        return self.answered | (self.batches.originals < self.batches.num_known)

    @cached_property
    def ids(self) -> np.ndarray:
        """[row]: its class, or JUNK."""
        ids, originals, num_known = self.guesses["id"].astype(int), self.batches.originals, self.batches.num_known
        ids[:num_known] = self.batches.known.labels
        copies = num_known + np.flatnonzero(originals[num_known:] < num_known)
        ids[copies] = ids[originals[copies]]
        return self.classes.roots[np.where(self.answered, self._answers, ids)]

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.where(self.labelled, 1, self.guesses["confidence"])

    @cached_property
    def sources(self) -> np.ndarray:
        return np.select([self.answered, self.labelled], ["answer", "known"], "guess")

    @cached_property
    def runners_up(self) -> np.ndarray:
        """[row]: the nearest class but its own, or UNLABELLED."""
        nearest = self.classes.roots[self.guesses["nearest"]]
        fits = (nearest != self.ids[:, None]) & np.isin(nearest, self.present)
        return np.where(fits.any(1), nearest[np.arange(len(nearest)), fits.argmax(1)], UNLABELLED)

    @cached_property
    def sizes(self) -> np.ndarray:
        """[class]: its rows in the pile."""
        pile = self.ids[self.batches.num_known :]
        return np.bincount(pile[pile >= 0], minlength=len(self.classes))

    @cached_property
    def present(self) -> list[int]:
        """The classes that hold any row, the known ones first."""
        return sorted(np.unique(self.ids[self.ids >= 0]).tolist(), key=lambda number: self.classes[number].is_new)

    @property
    def new_classes(self) -> list[int]:
        return [number for number in self.present if self.classes[number].is_new]

    @property
    def is_reviewed(self) -> bool:
        return bool(self.answers) or any(item.name or item.is_held for item in self.classes)

    def with_batches(self, *batches: Batch) -> "Project":
        """Content that the project had keeps its guess."""
        held, rows = Batches.of(*batches), {key: row for row, key in enumerate(self.batches.keys)}
        guesses = np.r_[self.guesses, NO_GUESS][[rows.get(key, -1) for key in held.keys]]
        guesses["id"][: held.num_known] = held.known.labels
        return replace(self, batches=held, guesses=guesses)

    def answer(self, answers: Iterable[tuple[int, int]]) -> "Project":
        """Put rows into classes, or into JUNK, for good."""
        given = {self.batches.keys[row]: int(number) for row, number in answers}
        return replace(self, answers={**self.answers, **given})

    def guess(self, rows: Sequence[int] | np.ndarray, **fields: np.ndarray | float) -> "Project":
        guesses = self.guesses.copy()
        for name, values in fields.items():
            guesses[name][rows] = values
        return replace(self, guesses=guesses)

    def as_new_run(self) -> "Project":
        """For when labels have come to mean other photos. Names that were saved before then are refused."""
        run = f"run-{sha256(self.batches.edition.encode() + self.ids.tobytes()).hexdigest()[:12]}"
        return replace(self, findings=replace(self.findings, run=run))

    def counts(self) -> dict[str, Any]:
        """As summary.json has them."""
        classes, is_junk = self.classes, self.ids[self.batches.num_known :] == JUNK
        sizes = {classes[number].title: int(self.sizes[number]) for number in self.present}
        new = {classes[number].title for number in self.new_classes}
        return {
            "num_new": len(new),
            "cluster_sizes": {title: size for title, size in sizes.items() if title in new},
            "known_sizes": {title: size for title, size in sizes.items() if title not in new},
            "num_images": len(is_junk),
            "num_skipped": len(self.batches.skipped),
            "num_junk": int(is_junk.sum()),
            "num_answers": int(self.answered.sum()),
        }
