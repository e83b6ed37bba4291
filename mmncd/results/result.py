"""A result as its folder holds it. Opening one needs neither PyTorch nor its images."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.files.tables import read_table, write_table
from mmncd.listings.items import BOX_COLUMNS, Item, with_box_cells
from mmncd.results import folder as layout
from mmncd.results.corrections import with_edits
from mmncd.results.index import read_index, write_index
from mmncd.results.sources import read_sources, write_sources
from mmncd.results.state import JUNK, Class, State


@dataclass(frozen=True)
class Result:
    inputs: Inputs
    state: State
    summary: dict[str, Any]  # what is not counted from the state: the settings, the checks and the warnings
    written: list[str]  # the labels in assignments.csv

    @property
    def has_keys(self) -> bool:
        """Format 1 has none, and its state's keys are stand-ins."""
        return "fingerprint" in self.summary

    @classmethod
    def load(cls, folder: Path, summary: dict[str, Any] | None = None) -> "Result":
        """With all the answers, and with any edits to assignments.csv as further ones."""
        summary = summary or layout.read_summary(folder)
        table = read_table(folder / layout.ASSIGNMENTS, ["path", "label"], BOX_COLUMNS)
        skipped = read_table(folder / layout.SKIPPED, layout.SKIPPED_COLUMNS) if summary.get("num_skipped") else {}
        paths = [path for path, *_ in table.values()]
        inputs = read_sources(folder, paths, [(path, reason) for path, reason in skipped.values()])
        if "fingerprint" not in summary:
            inputs = replace(inputs, unlabelled=list(map(Item, paths)))
            return cls._of_format_1(inputs, summary, [label for _, label, *_ in table.values()])
        state, written = read_index(folder / layout.INDEX)
        if len(written) != len(inputs.unlabelled) or state.num_known != len(inputs.known_items()):
            raise UserError(f"{folder / layout.SOURCES} lists other images than the result has. Undo that edit.")
        state, written = with_edits(state, written, inputs.unlabelled, table, folder / layout.ASSIGNMENTS)
        return cls(inputs, state, summary, written)

    @classmethod
    def _of_format_1(cls, inputs: Inputs, summary: dict[str, Any], labels: list[str]) -> "Result":
        files = inputs.items()
        known = [Class(name, is_new=False) for name in inputs.classes]
        keys = [hashlib.sha256(repr(file).encode()).digest() for file in files]
        ids = inputs.labels().tolist()[: len(files) - len(labels)]
        state = State(
            (*known, *map(Class, summary.get("cluster_sizes", ()))), keys, len(ids), np.empty(0), np.ones(len(files))
        )
        for label in labels:
            state, number = state.with_class(label) if label else (state, JUNK)
            ids.append(number)
        return cls(inputs, replace(state, ids=np.array(ids)), summary, labels)

    def counts(self) -> dict[str, Any]:
        """The part of the summary that follows from the state."""
        state = self.state
        classes = {state.classes[number]: number for number in state.present}
        new = {item.title: int(state.sizes[number]) for item, number in classes.items() if item.is_new}
        return {
            "num_new": len(new),
            "cluster_sizes": new,
            "known_sizes": {item.title: int(state.sizes[n]) for item, n in classes.items() if not item.is_new},
            "class_ids": {item.title: number for item, number in classes.items()},
            "num_images": len(self.inputs.unlabelled),
            "num_skipped": len(self.inputs.skipped),
            "num_junk": int(np.sum(state.ids[state.num_known :] == JUNK)),
            "num_answers": int(state.answered.sum()),
        }

    def table(self) -> tuple[Sequence[str], Iterable[Sequence[str]]]:
        """The columns and the rows of assignments.csv."""
        state, pile = self.state, slice(self.state.num_known, None)
        is_new = (number >= 0 and state.classes[number].is_new for number in state.ids[pile].tolist())
        paths = (item.path for item in self.inputs.unlabelled)
        rows = map(layout.table_row, paths, state.titles(), is_new, state.confidence[pile])
        return with_box_cells(layout.COLUMNS, rows, self.inputs.unlabelled)

    def save_state(self, folder: Path) -> None:
        write_index(folder / layout.INDEX, self.state, self.written)

    def save(self, staging: Path, out: Path) -> "Result":
        """Write all but the model and the report into `staging`, from where it will move to `out`."""
        saved = replace(self, summary=self.summary | self.counts(), written=self.state.titles())
        write_table(staging / layout.ASSIGNMENTS, *self.table())
        write_table(staging / layout.SKIPPED, layout.SKIPPED_COLUMNS, self.inputs.skipped)
        write_sources(staging, out, self.inputs)
        saved.save_state(staging)
        layout.write_summary(staging, saved.summary)
        return saved


def root_of_assignments(table: object) -> Path | None:
    """The paths in a result's own table start from its pile."""
    if not isinstance(table, str | Path) or Path(table).name != layout.ASSIGNMENTS:
        return None
    return Result.load(folder).inputs.pile if layout.is_finished(folder := Path(table).parent) else None
