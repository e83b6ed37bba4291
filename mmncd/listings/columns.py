"""Which of a table's columns hold the paths, the labels and the boxes."""

import logging
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mmncd.errors import UserError
from mmncd.listings.entries import SHARES, Entry, Region
from mmncd.listings.finding import Finder, spread
from mmncd.listings.table import Table, column_key

# All as `column_key` gives them.
_PATH_WORDS = ("path", "file", "filename", "filepath", "name", "id", "")
PATH_NAMES = {
    *(subject + word for subject in ("image", "img", "photo", "picture") for word in _PATH_WORDS),
    *("path", "paths", "file", "files", "filename", "filenames", "filepath", "filepaths", "fname", "images", "id"),
    *("relativepath", "fullpath"),
}
LABEL_NAMES = {
    *(subject + word for subject in ("label", "class", "category", "species") for word in ("", "name", "id", "index")),
    *("labels", "classes", "target", "breed", "tag", "tags", "gtlabel", "diagnosis", "commonname", "scientificname"),
}
CORNERS = [("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom")]
CORNERS += [("xtl", "ytl", "xbr", "ybr"), ("bboxx1", "bboxy1", "bboxx2", "bboxy2")]
SIZES = [("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height")]
SIZES += [("bboxx", "bboxy", "bboxwidth", "bboxheight"), ("xmin", "ymin", "width", "height")]
CENTRES = [(x, y, *size) for x, y in (("xcenter", "ycenter"), ("cx", "cy")) for size in (("w", "h"), SIZES[1][2:])]
NEVER_LABELS = {"", "index", "unnamed:0", "split", "set", "subset", "fold", "isvalid", "width", "height", "bbox"}

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    """The columns that the user has named."""

    path: str | None = None
    label: str | None = None

    def usual_names(self) -> set[str]:
        return PATH_NAMES | LABEL_NAMES | {column_key(name) for name in self if name and not name.isdigit()}


def entries_in(table: Table, finder: Finder, choice: Choice, labelled: bool) -> list[Entry]:
    if not table.places:
        return []
    box_places, regions = _regions(table)
    path = _path_column(table, finder, choice, box_places)
    labels: Sequence[str] = [""] * len(table.places)
    if labelled:
        others = [place for place in range(len(table.header)) if place not in (path, *box_places)]
        labels = _labels(table, choice.label, others)
    rows = zip(table.places, table.columns[path], labels, regions, strict=True)
    return [Entry(*row) for row in rows if row[1] or row[2]]


def _named(table: Table, name: str) -> list[int]:
    places = [place for place, other in enumerate(table.header) if column_key(other) == column_key(name)]
    if len(places) > 1:
        raise UserError(f"The header of {table.name} names a column twice. Rename or remove one.")
    return places


def _unclear(table: Table, problem: str, flag: str) -> UserError:
    columns = [f"{name} ({cells[0][:30]})" for name, cells in zip(table.header, table.columns, strict=True)]
    listed = ", ".join(columns[:20]) + (", ..." if len(columns) > 20 else "")
    return UserError(f"{table.name} {problem}. Its columns are: {listed}. Name the right one with {flag}.")


def _path_column(table: Table, finder: Finder, choice: Choice, box_places: Sequence[int]) -> int:
    if places := _named(table, choice.path or "path"):
        return places[0]
    others = [place for place in range(len(table.header)) if place not in box_places]
    usual = [place for place in others if column_key(table.header[place]) in PATH_NAMES]
    # Searching may take long, so it comes last.
    for find in (finder.find_as_typed, finder.find):
        for places in (usual, others):
            files: dict[int, list[str]] = {}
            for place in places:
                with suppress(UserError):
                    files[place] = list(dict.fromkeys(find(spread(table.columns[place], 50))[1].values()))
            most = max(map(len, files.values()), default=0)
            best = [place for place in files if 2 * len(files[place]) > most]
            if best and choice.path is None and all(files[place] == files[best[0]] for place in best):
                return best[0]
            if best:
                problem = f"has no column {choice.path}" if choice.path else "has several columns of images"
                raise _unclear(table, problem, "--path-column")
    if len(usual or others) == 1:
        return (usual or others)[0]  # the first file that is missing makes the better message
    raise _unclear(table, f"names no image that can be found from {finder.folder.absolute()}", "--path-column")


def _labels(table: Table, chosen: str | None, others: list[int]) -> Sequence[str]:
    if places := _named(table, chosen or "label"):
        return table.columns[places[0]]
    if chosen:
        raise _unclear(table, f"has no column {chosen}", "--label-column")
    others = [place for place in others if column_key(table.header[place]) not in NEVER_LABELS | PATH_NAMES]
    usual = [place for place in others if column_key(table.header[place]) in LABEL_NAMES]
    if len(usual) < len(others) and (labels := _one_hot(table, others)):
        return labels
    candidates = [table.columns[place] for place in usual or others]
    # A class's name and its number say the same.
    groupings = {len(set(cells)) for cells in candidates} | {len(set(zip(*candidates, strict=True)))}
    if not candidates or len(groupings) > 1 or (not usual and len(others) > 1):
        problem = "has several columns that could be the labels" if candidates else "has no column of labels"
        raise _unclear(table, problem, "--label-column")
    place = min(usual or others, key=lambda place: all(map(str.isdigit, filter(None, table.columns[place]))))
    logger.info("The labels of %s are taken from its column %s.", table.name, table.header[place])
    return table.columns[place]


def _one_hot(table: Table, places: list[int]) -> list[str] | None:
    """A column of 0 and 1 for each class, as in Roboflow's _classes.csv."""
    marks = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
    if any(cell.lower() not in marks for place in places for cell in set(table.columns[place])):
        return None
    names = [table.header[place] for place in places]
    rows = zip(*(table.columns[place] for place in places), strict=True)
    marked = [[name for name, cell in zip(names, row, strict=True) if marks[cell.lower()]] for row in rows]
    if sum(len(found) == 1 for found in marked) < (len(marked) / 2 if len(places) > 1 else len(marked)):
        return None
    if all(map(str.isdigit, names)) and len(places) == 1:  # it has no header, and its one class is 1
        return None
    if several := [place for place, found in zip(table.places, marked, strict=True) if len(found) > 1]:
        message = f"{len(several)} row(s) of {table.name}, from {several[0].lower()}, have several labels: none counts."
        warnings.warn(message, stacklevel=2)
    return [found[0] if len(found) == 1 and found != ["Unlabeled"] else "" for found in marked]


def _regions(table: Table) -> tuple[Sequence[int], Sequence[Region | None]]:
    """The box's columns, and each row's box. A row whose box is blank stands for the whole image."""
    keys = [column_key(name) for name in table.header]
    names = next((names for names in (*CORNERS, *SIZES, *CENTRES, ("bbox",)) if set(names) <= set(keys)), None)
    if names is None or keys[:3] == ["path", "original", "label"]:  # export's manifest names crops, already cut
        return (), [None] * len(table.places)
    places = [keys.index(name) for name in names]
    boxes: list[list[float]] = []
    for place, *cells in zip(table.places, *(table.columns[column] for column in places), strict=True):
        cells = re.findall(r"[^\s,;()\[\]]+", cells[0]) if names == ("bbox",) else cells
        try:
            x, y, width, height = (float(cell.replace(",", ".")) for cell in cells) if any(cells) else [0.0] * 4
        except ValueError:
            raise UserError(f"{place} of {table.name} has the box {cells}. Give four numbers, or none.") from None
        if names in CORNERS:
            width, height = width - x, height - y
        elif names in CENTRES:
            x, y = x - width / 2, y - height / 2
        boxes.append([x, y, width, height] if any(cells) else [])
    frame = SHARES if all(value <= 1.1 for box in boxes for value in box) else None
    return places, [Region(box[0], box[1], box[2], box[3], frame) if box else None for box in boxes]
