"""Which of a table's columns hold the paths and the labels."""

import logging
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mmncd.errors import UserError
from mmncd.files.folders import has_image_suffix
from mmncd.listings.box_columns import box_columns
from mmncd.listings.entries import Entry
from mmncd.listings.finding import Finder, spread
from mmncd.listings.table import LABEL_NAMES, PATH_NAMES, Table, column_key

NEVER_LABELS = {"", "index", "unnamed:0", "split", "set", "subset", "fold", "isvalid", "width", "height", *PATH_NAMES}
COORDINATES = re.compile(r"\[?\{|\[?[\d.]+([, ]+[\d.]+){3}")  # as a cell of some other tool's boxes starts
AS_BOXES = "Give boxes as COCO, as YOLO, or in the columns x, y, width and height."

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    """The columns that the user has named."""

    path: str | None = None
    label: str | None = None


def entries_in(table: Table, finder: Finder, choice: Choice, labelled: bool) -> list[Entry]:
    if not table.places:
        return []
    box_places, regions = box_columns(table)
    places = [place for place in range(len(table.header)) if place not in box_places]
    path = _path_column(table, finder, choice.path, places)
    places.remove(path)
    labels = _labels(table, choice.label, places) if labelled else [""] * len(table.places)
    if all(map(COORDINATES.match, spread(labels))):
        raise UserError(f"The labels of {table.name} look like boxes, as {labels[0]!r:.60} does. {AS_BOXES}")
    if not box_places and _seems_to_hold_boxes(table, path, places):
        warnings.warn(f"{table.name} seems to hold boxes, but its images are taken whole. {AS_BOXES}", stacklevel=2)
    return [Entry(*row) for row in zip(table.places, table.columns[path], labels, regions, strict=True)]


def _seems_to_hold_boxes(table: Table, path: int, others: list[int]) -> bool:
    """A cell holds coordinates, or an image has several rows that differ in four columns or more."""
    if any(COORDINATES.match(table.columns[place][0]) for place in others):
        return True
    paths = table.columns[path]
    differing = (len(set(zip(paths, table.columns[place], strict=True))) > len(set(paths)) for place in others)
    return len(set(paths)) < len(paths) and len(others) >= 4 and sum(differing) >= 2


def _named(table: Table, name: str | None) -> int | None:
    if name is None or column_key(name) not in table.keys:
        return None
    if table.keys.count(column_key(name)) > 1:
        raise UserError(f"The header of {table.name} names a column twice. Rename or remove one.")
    return table.keys.index(column_key(name))


def _unclear(table: Table, problem: str, flag: str) -> UserError:
    columns = [f"{name} ({cells[0][:30]})" for name, cells in zip(table.header, table.columns, strict=True)]
    listed = ", ".join(columns[:20]) + (", ..." if len(columns) > 20 else "")
    return UserError(f"{table.name} {problem}. Its columns are: {listed}. Name the right one with {flag}.")


def _path_column(table: Table, finder: Finder, chosen: str | None, places: list[int]) -> int:
    if (place := _named(table, chosen)) is not None:
        return place
    # One flag serves KNOWN and PILE, of which only one may have that column.
    if (place := _named(table, "path")) is None:
        place = _column_of_files(table, finder, places)
    if chosen and len(places) > 1:
        warnings.warn(f"{table.name} has no column {chosen}, so its images are in {table.header[place]}.", stacklevel=2)
    return place


def _column_of_files(table: Table, finder: Finder, places: list[int]) -> int:
    """Numbers may be any image's id by chance, so whole file names go first, and then the usual column names."""
    named = [place for place in places if any(map(has_image_suffix, spread(table.columns[place])))] or places
    candidates = [place for place in named if table.keys[place] in PATH_NAMES] or named
    if len(candidates) == 1:
        return candidates[0]
    files = {}
    for place in candidates:
        with suppress(UserError):
            files[place] = list(finder.find(spread(table.columns[place]), quietly=True)[1].values())
    most = max(map(len, files.values()), default=0)
    best = [place for place in files if 2 * len(files[place]) > most]
    if not best:
        raise _unclear(table, f"names no image that can be found from {finder.folder.absolute()}", "--path-column")
    if any(files[place] != files[best[0]] for place in best):
        raise _unclear(table, "has several columns of images", "--path-column")
    return best[0]


def _labels(table: Table, chosen: str | None, places: list[int]) -> Sequence[str]:
    if not chosen and table.name.endswith("_classes.csv") and (labels := _one_hot(table, places)):
        return labels  # Roboflow's, whose classes may have any name
    if (place := _named(table, chosen or "label")) is not None:
        return table.columns[place]
    if chosen:
        raise _unclear(table, f"has no column {chosen}", "--label-column")
    places = [place for place in places if table.keys[place] not in NEVER_LABELS]
    usual = [place for place in places if table.keys[place] in LABEL_NAMES]
    if not usual and places and (labels := _one_hot(table, places)):
        return labels
    candidates = [table.columns[place] for place in usual or places]
    # A class's name and its number say the same.
    groupings = {len(set(cells)) for cells in candidates} | {len(set(zip(*candidates, strict=True)))}
    if not candidates or len(groupings) > 1 or (not usual and len(places) > 1):
        problem = "has several columns that could be the labels" if candidates else "has no column of labels"
        raise _unclear(table, problem, "--label-column")
    place = min(usual or places, key=lambda place: all(map(str.isdigit, filter(None, table.columns[place]))))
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
