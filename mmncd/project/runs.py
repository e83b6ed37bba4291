"""A training run's classes: as two tables in its work directory, and from those as a project."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmncd.embedding.keys import content_key, item_key
from mmncd.errors import UserError
from mmncd.files.tables import read_table, write_columns
from mmncd.listings.columns import Choice
from mmncd.listings.items import BOX_COLUMNS, Item, Listing, box_columns, has_boxes, in_order
from mmncd.listings.reading import read_listing
from mmncd.project.classes import Class, Classes
from mmncd.project.project import Project
from mmncd.project.table import ASSIGNMENTS, COLUMNS, as_cell

LABELLED = "labelled.csv"
RESULT = "result"  # the folder within a work directory that holds its project


def write_run(
    folder: Path,
    names: Sequence[str],
    known: Sequence[Item],
    labels: np.ndarray,
    pile: Sequence[Item],
    shares: np.ndarray,
) -> None:
    """`shares` is [pile item, class], with the classes called `names` first. The others are named as by `predict`."""
    classes = Classes(tuple(Class(name, is_new=False) for name in names)).with_more(shares.shape[1] - len(names))
    titles, chosen = np.array(classes.titles, object), shares.argmax(1)
    write_columns(folder / LABELLED, dict(path=_paths(known), label=titles[labels]) | box_columns(known))
    is_new = np.where(chosen >= len(names), "true", "false").tolist()
    cells = _paths(pile), titles[chosen], is_new, map(as_cell, shares.max(1).tolist())
    write_columns(folder / ASSIGNMENTS, dict(zip(COLUMNS, cells, strict=True)) | box_columns(pile))


def _paths(items: Sequence[Item]) -> list[str]:
    return [str(Path(item.path).absolute()) for item in items]


def read_run(folder: Path) -> tuple[Listing, Listing]:
    """The known images, and the pile with the run's classes as its labels."""
    if not (folder / ASSIGNMENTS).exists():
        raise UserError(
            f"The run in {folder} has no {ASSIGNMENTS}. Repeat its `mmncd train` command, which writes one if the "
            "images are files. Those of CIFAR and the digits are not: see them with `mmncd test --figures`."
        )
    known, pile = (read_listing(folder / name, name, Choice("path", "label"), True) for name in (LABELLED, ASSIGNMENTS))
    return in_order(known), pile


def digest_of_run(folder: Path) -> str:
    return content_key(str(folder / ASSIGNMENTS)).hex()


def with_classes_of_run(project: Project, folder: Path, pile: Listing) -> Project:
    """The first pile's guesses become the run's. A class that a person has touched keeps its photos."""
    batch, classes, numbers = project.batches.piles[0], project.classes, {}
    for label in sorted(set(pile.labels)):
        if (number := classes.find(label, label_first=True)) is None or classes[number].is_new:
            # An earlier run's class of that label is another one.
            number, fresh = len(classes), Classes((*classes, Class(label)))
            classes = fresh if classes.find(label) is None else classes.with_more(1)
        numbers[label] = number
    columns = ["confidence", "path", *BOX_COLUMNS[: 4 * has_boxes(pile.items)]]
    sureness = {tuple(filter(None, key)): cell for cell, *key in read_table(folder / ASSIGNMENTS, columns).values()}
    said = {item.rooted_at(pile.root): label for item, label in zip(pile.items, pile.labels, strict=True)}
    touched = [number for number, item in enumerate(project.classes) if item.is_new and (item.name or item.is_held)]
    rows = project.batches.num_known + np.arange(len(batch.items))
    items = {row: project.batches.located(row) for row in rows[~np.isin(project.ids[rows], touched)].tolist()}
    ids = [numbers[said[item]] for item in items.values()]
    confidence = [float(sureness.get((path, *(box.cells() if box else ()))) or 0) for path, box in items.values()]
    return replace(project, classes=classes).guess(list(items), id=np.array(ids), confidence=np.array(confidence))


def taught_in_run(folder: Path, items: Sequence[Item]) -> dict[bytes, bool]:
    """By content: whether the run in `folder` had an image's label. Only what may be among `items` is hashed."""
    if not (folder / LABELLED).exists():
        warnings.warn(f"{folder} lists no training images, so none can be left out. Give only others.", stacklevel=4)
        return {}
    sizes, (known, pile) = {Path(item.path).stat().st_size for item in items}, read_run(folder)
    return {
        item_key(content_key(str(file)), item.box): listing is known
        for listing in (pile, known)
        for item in listing.items
        if (file := listing.root / item.path).stat().st_size in sizes
    }
