"""assignments.csv is the one view that a person may write to.

They may save a copy that has been open for hours. So every row carries the step that it shows, and an edit is a cell
that differs from the project as it was at that step.
"""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmncd.errors import UserError
from mmncd.files.names import same_name
from mmncd.files.spreadsheets import may_become
from mmncd.files.tables import read_whole_table
from mmncd.listings.items import BOX_COLUMNS
from mmncd.project.corrections import Numbers, as_typed, box_of, find_typed, in_batch, in_words, typed_box, with_typed
from mmncd.project.marks import digest_of, mark, marked
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.project.table import ASSIGNMENTS, COLUMNS, DETAILS, STAMP

OURS = (*COLUMNS, *BOX_COLUMNS, *DETAILS, STAMP)
UNSTAMPED = 0  # stands for the step of a copy that has lost that column


class Cell(NamedTuple):
    line: int
    stamp: int
    copy: "Copy"
    row: int  # of the copy's project
    column: str
    text: str

    @property
    def name(self) -> str:
        return f"{self.copy.project.batches.identities[self.row]} {self.column}"

    @property
    def is_as_written(self) -> bool:
        project = self.copy.project
        if self.column != "label":
            return self.text == project.notes.get(self.column, {}).get(project.batches.identities[self.row], "")
        return _is_same(project.classes.titles[project.ids[self.row]], self.text)


class Copy:
    """The table as it was written at one step."""

    def __init__(self, project: Project) -> None:
        self.project = project

    @cached_property
    def rows(self) -> dict[tuple[str, Numbers], list[int]]:
        batches, rows = self.project.batches, defaultdict(list)
        for row in range(batches.num_known, len(batches.items)):
            for path in {batches.paths[row], as_typed(batches.paths[row])}:
                rows[path, box_of(batches.items[row])].append(row)
        return rows

    def row_of(self, cells: Mapping[str, str], line: int, file: Path) -> int:
        path, box = cells["path"], [cells.get(column, "") for column in BOX_COLUMNS]
        if not (rows := self.rows.get((path, typed_box(box))) or self.rows.get((as_typed(path), typed_box(box)))):
            raise UserError(
                f"Line {line} of {file} names {in_words(path, box)}, which is not in the result. Restore or delete it."
            )
        exact = [row for row in rows if self.project.batches.paths[row] == path]
        return in_batch(self.project.batches, exact or rows, cells.get("batch", ""), line, file)

    def meant(self, text: str, now: Project) -> int | None:
        """The class that `text` meant in this copy. Since then it may have got another name, or another number."""
        then = self.project
        if then.step == now.step or (was := find_typed(then.classes, text)) is None or was < 0:
            return None
        rows = [now.batches.row_of.get(then.batches.keys[row], -1) for row in np.flatnonzero(then.ids == was).tolist()]
        ids = np.r_[now.ids, -1][rows]
        ids, namesake = ids[ids >= 0], now.classes.find(then.classes[was].title)
        if not len(ids) or ((then.classes[was].name or not then.classes[was].is_new) and namesake in ids):
            return namesake
        return int(np.bincount(ids).argmax())


def take_edits(store: Store) -> str:
    """Make what a person has changed in assignments.csv the next step. Return the digest of the file that was read."""
    file, written = store.folder / ASSIGNMENTS, marked(store, ASSIGNMENTS)
    digest = digest_of(file)
    if not (written and digest) or digest == written.digest:
        return digest
    header, cells = _read(store, file, written.step)
    with store.writing() as project:
        saves = {stamp: store.noted(f"saved from {stamp}") or {} for stamp in {cell.stamp for cell in cells}}
        edits = _edits(cells, saves, file)
        for stamp, save in saves.items():
            store.note(f"saved from {stamp}", save)
        edited = _with_answers(project, [cell for cell in edits if cell.column == "label"], file)
        edited = _with_notes(edited, header, [cell for cell in edits if cell.column != "label"])
        if (edited.answers, edited.notes) != (project.answers, project.notes):
            store.save(edited, f"editing {len(edits):,} cell{'s' * (len(edits) != 1)} of {ASSIGNMENTS}")
    return digest


def adopt_table(store: Store, project: Project, labels: Sequence[str]) -> None:
    """Take a table without stamps for ours. It was written with these `labels`, one for each row of the pile."""
    identities = project.batches.identities[project.batches.num_known :]
    store.note(
        f"saved from {UNSTAMPED}", {f"{name} label": text for name, text in zip(identities, labels, strict=True)}
    )
    mark(store, ASSIGNMENTS, project.step, "")


def _read(store: Store, file: Path, last_written: int) -> tuple[list[str], list[Cell]]:
    """The person's own columns, and every cell of those and of the labels."""
    header, lines = read_whole_table(file, ["path", "label"])
    header = [name.lower() if name.lower() in OURS else name for name in header]
    own, stamps = [name for name in header if name not in OURS], set(map(str, range(1, store.step + 1)))
    if (
        lines
        and STAMP in header
        and not lines[max(lines)][header.index(STAMP)]
        and file.read_bytes()[-1] not in b"\r\n\0"
    ):
        del lines[max(lines)]  # the file is cut off within this line
    copy_at, cells = cache(lambda step: Copy(store.load(step))), []
    for line, texts in lines.items():
        given = dict(zip(header, texts, strict=False))
        if given["path"] or given["label"]:
            stamp = int(text) if (text := given.get(STAMP, "").partition(".")[0]) in stamps else UNSTAMPED
            row = (copy := copy_at(stamp or last_written)).row_of(given, line, file)
            cells += [Cell(line, stamp, copy, row, column, given[column]) for column in ("label", *own)]
    return own, cells


def _edits(cells: list[Cell], saves: Mapping[int, dict[str, str]], file: Path) -> list[Cell]:
    """`saves` has what earlier saves of each copy said, and is brought up to date. An edit counts only once."""
    edits, firsts, reverted = [], dict[tuple[int, str], Cell](), []
    for cell in cells:
        first, save = firsts.setdefault((cell.stamp, name := cell.name), cell), saves[cell.stamp]
        if cell.column == "label" and not _is_same(first.text, cell.text):
            raise _disagreement(first, cell, file)
        if not cell.is_as_written:
            is_repeated = name in save and (_is_same if cell.column == "label" else str.__eq__)(save[name], cell.text)
            edits += [] if is_repeated else [cell]
        elif cell.stamp and name in save:
            reverted.append(cell)
            continue
        if not (cell.stamp and cell.is_as_written):
            save[name] = cell.text
    if reverted:
        warnings.warn(
            f"Line {reverted[0].line} of {file} is back as it was written, which is no edit, so your earlier edit of "
            "it stands. To change that, open the file again.",
            stacklevel=2,
        )
    return edits


def _with_answers(project: Project, edits: list[Cell], file: Path) -> Project:
    classes, answers, firsts = project.classes, dict(project.answers), dict[bytes, Cell]()
    meant = cache(lambda copy, text: copy.meant(text, project))
    for cell in edits:
        key = cell.copy.project.batches.keys[cell.row]
        if not _is_same((first := firsts.setdefault(key, cell)).text, cell.text):
            raise _disagreement(first, cell, file)
        number = meant(cell.copy, cell.text)
        classes, answers[key] = with_typed(classes, cell.text) if number is None else (classes, number)
    return replace(project, classes=classes, answers=answers)


def _with_notes(project: Project, columns: list[str], edits: list[Cell]) -> Project:
    """A column goes only once it is both empty and deleted."""
    notes = {name: dict(project.notes.get(name, {})) for name in (*project.notes, *columns)}
    for cell in edits:
        notes[cell.column][cell.copy.project.batches.identities[cell.row]] = cell.text
    notes = {name: cells for name, cells in notes.items() if name in columns or any(cells.values())}
    return project if notes == project.notes else replace(project, notes=notes)


def _is_same(written: str, saved: str) -> bool:
    return written == saved or same_name(written) == same_name(saved) or may_become(written, saved)


def _disagreement(first: Cell, second: Cell, file: Path) -> UserError:
    return UserError(
        f"Lines {first.line} and {second.line} of {file} give one photo, "
        f"{second.copy.project.batches.paths[second.row]}, the labels {first.text!r} and {second.text!r}. Keep one."
    )
