"""Answers and names that arrive in tables."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from mmncd.discovery.options import JUNK
from mmncd.errors import UserError
from mmncd.files.names import same_name
from mmncd.files.spreadsheets import may_become
from mmncd.files.tables import read_names, read_table
from mmncd.listings.items import BOX_COLUMNS, Item
from mmncd.project.batches import Batches
from mmncd.project.classes import Classes
from mmncd.project.project import Project

Numbers = tuple[float, ...]  # of a box, or none for a whole image


def with_corrections(project: Project, file: Path) -> tuple[Project, int]:
    """Paths are as assignments.csv has them, or absolute, or start from the table's folder or the current one."""
    batches, real = project.batches, cache(os.path.realpath)
    frames: dict[str, list[int]] = defaultdict(list)
    for row in range(len(batches.items)):
        frames[as_typed(real(batches.located(row).path))].append(row)
    roots = [batches.piles[0].root, file.parent, Path(), *(batch.root for batch in batches.entries)]
    labels: dict[bytes, tuple[int, str]] = {}
    for line, (path, label, batch, *cells) in read_table(file, ["path", "label"], ["batch", *BOX_COLUMNS]).items():
        if not label:
            continue
        places = (as_typed(real(root / form)) for form in (path, as_typed(path)) for root in roots)
        rows, box = next((frames[place] for place in places if place in frames), []), typed_box(cells)
        if not box and len(boxes := {box_of(batches.items[row]) for row in rows}) == 1:
            (box,) = boxes
        if rows and not box and all(batches.items[row].box for row in rows):
            raise UserError(
                f"Line {line} of {file} names {path!r}, which has {len(rows)} boxes. "
                "Say which with the columns x, y, width and height, as assignments.csv has them."
            )
        if not (rows := [row for row in rows if box_of(batches.items[row]) == box]):
            raise UserError(
                f"Line {line} of {file} names {in_words(path, cells)}, which is not an image of this result. "
                "Give paths as assignments.csv has them, or in full."
            )
        first, given = labels.setdefault(batches.keys[in_batch(batches, rows, batch, line, file)], (line, label))
        if same_name(given) != same_name(label):
            raise UserError(
                f"Line {line} of {file} gives the photo of line {first} a second label. Keep one of the two."
            )
    if not labels:
        warnings.warn(f"{file} gives no labels, so nothing is corrected.", stacklevel=2)
    classes, answers = project.classes, dict(project.answers)
    for key, (_, label) in labels.items():
        classes, answers[key] = with_typed(classes, label)
    return replace(project, classes=classes, answers=answers), len(labels)


def in_batch(batches: Batches, rows: Sequence[int], batch: str, line: int, file: Path) -> int:
    """The one of `rows` that a table means. A camera may have given their file name to several photos."""
    rows = [row for row in rows if str(batches.numbers[row]) == batch] or rows
    if len(rows) > 1 and len({batches.keys[row] for row in rows}) > 1:
        raise UserError(
            f"Line {line} of {file} names {batches.paths[rows[0]]!r}, which is another photo in batch "
            f"{batches.numbers[rows[0]]} than in batch {batches.numbers[rows[-1]]}. Say which in a column `batch`."
        )
    return rows[-1]


def find_typed(classes: Classes, text: str) -> int | None:
    """The class that a cell names, perhaps as a spreadsheet has changed it. A blank or the word junk is JUNK."""
    if (number := classes.find(text)) is not None:
        return number
    if same_name(text) in ("", "junk", "(junk)", classes.reserved("junk")):
        return JUNK
    alike = {int(classes.roots[number]) for number, item in enumerate(classes) if may_become(item.title, text)}
    return alike.pop() if len(alike) == 1 else None


def with_typed(classes: Classes, text: str) -> tuple[Classes, int]:
    """A label that no class has makes one."""
    return classes.with_class(text) if (number := find_typed(classes, text)) is None else (classes, number)


def with_names(classes: Classes, file: Path, run: str | None) -> Classes:
    """Rename the classes of this `run`. A name is refused if it could reach other photos than it was meant for."""
    rows = list(read_table(file, ["label", "name"], optional=["run", "was"]).values())
    runs, given = {cells[2] for cells in rows} - {""}, defaultdict[int | None, dict[str, str]](dict)
    for label, name in read_names(file, {text for item in classes for text in (item.label, item.title)}).items():
        given[classes.find(label, label_first=True)][label] = name
    # The report saves a row for every class that it shows, even for one with no name.
    unnamed = {classes.find(label, label_first=True) for label, name, *_ in rows if runs and not name}
    names = {}
    for number, item in enumerate(classes):
        if not (wanted := {same_name(name): name for name in given.get(number, {}).values()}):
            continue
        is_whole = len(wanted) == 1 and number not in unnamed and given[number].keys() & {item.label, item.title}
        if not is_whole and wanted.keys() != {same_name(item.title)}:
            raise UserError(
                f"{file} names {' and '.join(given[number])}, but other photos have been merged with those into "
                f"{item.title}. Name that class as a whole, or take the merge back with `mmncd undo`."
            )
        names[number] = next(iter(wanted.values()))
    renamed = classes.rename(names)
    if runs - {run} and renamed.titles != classes.titles:
        raise UserError(
            f"{file} was saved from another run, or before classes were merged or split. "
            "Save it again from this result's report.html."
        )
    _refuse_outdated(classes, rows, file)
    return renamed


def _refuse_outdated(classes: Classes, rows: Sequence[Sequence[str]], file: Path) -> None:
    """A report may be old, so its file says what each class `was` called. A name that was given since then stands."""
    for label, name, _, was in rows:
        title = classes.titles[number] if (number := classes.find(label, label_first=True)) is not None else was
        if name and was and same_name(title) not in (same_name(was), same_name(name)):
            raise UserError(
                f"{file} calls {label} {name!r}, but it has been named {title!r} since that report was written. "
                "Delete that row, or empty its cell `was` to rename the class all the same."
            )


def box_of(item: Item) -> Numbers:
    return item.box[:4] if item.box else ()


def typed_box(cells: Sequence[str]) -> Numbers:
    """A spreadsheet may save 1.5 as 1,50. Cells that are not four numbers are no box."""
    try:
        return tuple(round(float(cell.replace(",", ".")), 2) for cell in cells) if any(cells) else ()
    except ValueError:
        return ()


def in_words(path: str, cells: Sequence[str]) -> str:
    return f"{path!r} at {','.join(cells)}" if typed_box(cells) else repr(path)


def as_typed(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/"))
