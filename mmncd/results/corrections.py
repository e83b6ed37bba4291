"""Answers that arrive in tables: edits to assignments.csv, corrections and names."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.files.names import same_name
from mmncd.files.tables import read_names, read_table
from mmncd.listings.items import BOX_COLUMNS, Item
from mmncd.results.state import JUNK, State

Numbers = tuple[float, ...]  # of a box, or none for a whole image


def with_edits(
    state: State, written: list[str], items: Sequence[Item], table: Mapping[int, list[str]], file: Path
) -> tuple[State, list[str]]:
    """Take every label in `table` that is not as it was `written` for an answer. Return the labels as they are now."""
    rows, labels = {(item.path, _numbers(item)): row for row, item in enumerate(items)}, [""] * len(items)
    rows = {(_as_typed(path), box): row for (path, box), row in rows.items()} | rows
    for line, (path, label, *cells) in table.items():
        box = _typed_numbers(cells)
        if (row := rows.get((path, box), rows.get((_as_typed(path), box)))) is None:
            raise UserError(
                f"Line {line} of {file} names {_in_words(path, cells)}, which is not in the result. "
                "Restore or delete it."
            )
        labels[row] = label
    edited = [row for row, pair in enumerate(zip(written, labels, strict=True)) if _differ(*pair)]
    if len(table) < len(items) and edited:
        warnings.warn(f"{len(items) - len(table)} row(s) were deleted from {file}, and count as junk.", stacklevel=2)
    return _answered(state, ((state.num_known + row, labels[row]) for row in edited)), labels


def with_corrections(state: State, inputs: Inputs, file: Path) -> State:
    """Paths are as assignments.csv has them, or absolute, or start from the table's folder or the current one."""
    frames: dict[str, dict[Numbers, int]] = defaultdict(dict)
    for number, item in enumerate(inputs.items()):
        frames[_as_typed(os.path.realpath(item.path))][_numbers(item)] = number
    roots, labels = [inputs.pile, file.parent, Path(), inputs.known_root or inputs.pile], dict[int, str]()
    for line, (path, label, *cells) in read_table(file, ["path", "label"], BOX_COLUMNS).items():
        if not label:
            continue
        places = (_as_typed(os.path.realpath(root / form)) for form in (path, _as_typed(path)) for root in roots)
        rows, box = next((frames[place] for place in places if place in frames), {}), _typed_numbers(cells)
        if len(rows) > 1 and not box and box not in rows:
            raise UserError(
                f"Line {line} of {file} names {path!r}, which has {len(rows)} boxes. "
                "Say which with the columns x, y, width and height, as assignments.csv has them."
            )
        if (row := rows.get(box) if box else rows.get(box, min(rows.values(), default=None))) is None:
            raise UserError(
                f"Line {line} of {file} names {_in_words(path, cells)}, which is not an image of this result. "
                "Give paths as assignments.csv has them, or in full."
            )
        if same_name(labels.setdefault(row, label)) != same_name(label):
            raise UserError(f"Line {line} of {file} gives {path!r} a second label. Keep one of the two.")
    if not labels:
        warnings.warn(f"{file} gives no labels, so nothing is corrected.", stacklevel=2)
    return _answered(state, labels.items())


def with_names(state: State, file: Path, run: str | None, made: Path) -> State:
    labels = {text for item in state.classes for text in (item.label, item.title)}
    names: dict[int, str] = {}
    for label, name in names_for(file, labels, run, made).items():
        # The label of a class that has been merged away does not rename the one that it joined, if that has a row.
        if (number := state.find(label, label_first=True)) is not None and (
            number not in names or label == state.classes[number].label
        ):
            names[number] = name
    return state.rename(names)


def names_for(file: Path, labels: Iterable[str], run: str | None, made: Path) -> dict[str, str]:
    """The names that `file` gives to the `labels` of this `run`, which wrote the file `made`."""
    runs = {cells[2] for cells in read_table(file, ["label", "name"], optional=["run"]).values()} - {""}
    if runs - {run}:
        raise UserError(f"{file} was saved from another run, whose classes differ. Save it from this result's page.")
    if not runs and file.stat().st_mtime < made.stat().st_mtime - 2:
        message = f"{file} is older than the result. Names saved from an earlier run fit other classes."
        warnings.warn(message, stacklevel=3)
    return read_names(file, labels)


def _answered(state: State, labels: Iterable[tuple[int, str]]) -> State:
    """A blank label discards an image, and so does `junk`, unless a class goes by that name."""
    answers = []
    padded = {item.title.lstrip("0"): item.title for item in state.classes if item.title.isdigit()}
    for row, typed in labels:
        label = padded.get(typed, typed) if typed and state.find(typed) is None else typed
        is_junk = not label or (same_name(label) == "junk" and state.find(label) is None)
        state, number = (state, JUNK) if is_junk else state.with_class(label)
        answers.append((row, number))
    return state.answer(answers) if answers else state


def _numbers(item: Item) -> Numbers:
    return item.box[:4] if item.box else ()


def _typed_numbers(cells: Sequence[str]) -> Numbers:
    """A spreadsheet may save 1.5 as 1,50. Cells that are not four numbers are no box."""
    try:
        return tuple(round(float(cell.replace(",", ".")), 2) for cell in cells) if any(cells) else ()
    except ValueError:
        return ()


def _in_words(path: str, cells: Sequence[str]) -> str:
    return f"{path!r} at {','.join(cells)}" if _typed_numbers(cells) else repr(path)


def _differ(written: str, label: str) -> bool:
    """A spreadsheet saves 001 as 1, which is no edit."""
    return written != label and not (written.isdigit() and written.lstrip("0") == label.lstrip("0") and label)


def _as_typed(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/"))
