"""Get a result's images out: into class folders, or as one table or COCO file."""

import logging
import os
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from mmncd.embedding.keys import content_key, item_key
from mmncd.errors import UserError, as_path
from mmncd.files.images import UnreadableImage
from mmncd.files.tables import write_table
from mmncd.listings.class_folders import SKIPPED, write_class_folders
from mmncd.listings.coco import write_coco
from mmncd.listings.items import Item, has_boxes, with_box_cells
from mmncd.results.corrections import with_names
from mmncd.results.folder import COLUMNS, SKIPPED_COLUMNS, SOURCES, SUMMARY, check_output, table_row
from mmncd.results.result import Result
from mmncd.results.state import JUNK

SUFFIXES = {"csv": ".csv", "coco": ".json"}

logger = logging.getLogger(__name__)


class Sorted(NamedTuple):
    item: Item
    label: str
    is_new: bool
    confidence: float


def export(
    result: str | Path,
    out: str | Path,
    *,
    names: str | Path | None = None,
    link: bool = False,
    pile_only: bool = False,
    format: str = "folders",
) -> dict[str, int]:
    """Write the known images and the pile by class, without the junk, ready to be the next run's known classes.

    Args:
        result: The folder that `discover` wrote. Answers from the page and edits to assignments.csv are followed.
        out: A new or empty folder, or for "csv" and "coco" a new file. Nothing is ever replaced.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.
        link: Make symbolic links in place of copies.
        pile_only: Leave out the known images.
        format: "folders" for one folder per class, with a crop for each box, and a manifest.csv; "csv" for one table
            of full paths; or "coco" for one JSON file of boxes.

    Returns:
        The number of images in each class.

    Example:
        >>> sizes = mmncd.export("found", "sorted", names="names.csv")
    """
    folder, out = as_path(result, "The result"), as_path(out, "The output")
    if format not in ("folders", *SUFFIXES):
        raise UserError(f"There is no format {format}. Choose folders, csv or coco.")
    if (suffix := SUFFIXES.get(format)) and (link or out.suffix.lower() != suffix or out.exists()):
        raise UserError(
            f"--format {format} makes no links, and needs an --out that ends in {suffix} and does not exist yet."
        )
    loaded = Result.load(folder)
    inputs = loaded.inputs
    if names is not None:
        state = with_names(loaded.state, as_path(names, "names"), loaded.summary.get("run"), folder / SUMMARY)
        loaded = replace(loaded, state=state)
    if format == "folders":
        check_output(out, *inputs.folders())
    if link and has_boxes(inputs.unlabelled if pile_only else inputs.items()):
        raise UserError("A box is written as a crop, to which nothing can link. Leave out --link.")

    found, skipped = _sorted_items(loaded, pile_only)
    if skipped and set(inputs.pile_items()).isdisjoint(entry.item for entry in found):
        raise UserError(
            f"The pile's images are gone or have changed, such as {skipped[-1][0]}. Run `mmncd discover` again, "
            f"or, if their folder has moved, correct its path in {folder / SOURCES}."
        )
    if format == "folders":
        sizes, listing = write_class_folders(out, [entry[:2] for entry in found], skipped, link), out / SKIPPED
    else:
        sizes, listing = dict(Counter(entry.label for entry in found)), out.with_name(f"{out.stem}.skipped.csv")
        if skipped and listing.exists():
            raise UserError(f"{listing} exists, and export replaces nothing. Move it, or choose another --out.")
        (_write_csv if format == "csv" else _write_coco)(out, found)
        if skipped:
            write_table(listing, SKIPPED_COLUMNS, skipped)
    if skipped:
        message = f"{len(skipped)} image(s) are gone or have changed, such as {skipped[0][0]}. {listing} lists them."
        warnings.warn(message, stacklevel=2)
    logger.info("Wrote %d images in %d classes to %s.", len(found), len(sizes), out)
    return sizes


def _write_csv(out: Path, found: list[Sorted]) -> None:
    rows = (table_row(os.path.realpath(entry.item.path), *entry[1:]) for entry in found)
    write_table(out, *with_box_cells(COLUMNS, rows, [entry.item for entry in found]))


def _write_coco(out: Path, found: list[Sorted]) -> None:
    details = [dict(score=round(float(entry.confidence), 4), attributes=dict(is_new=entry.is_new)) for entry in found]
    write_coco(out, [entry.item for entry in found], [entry.label for entry in found], details)


def _sorted_items(result: Result, pile_only: bool) -> tuple[list[Sorted], list[tuple[str, str]]]:
    """The items whose files are still as they were, and the other files with the reason."""
    state, found, skipped, known_content = result.state, [], {}, set()
    rows = [(row, item) for row, item in enumerate(result.inputs.items()) if not (pile_only and row < state.num_known)]
    content_of = cache(content_key)
    for row, item in tqdm([pair for pair in rows if state.ids[pair[0]] != JUNK], "Checking", unit="image"):
        try:
            key = item_key(content_of(item.path), item.box)
        except UnreadableImage as error:
            skipped[item.path] = error.reason
            continue
        if result.has_keys and key != state.keys[row]:
            skipped[item.path] = "it has changed since it was sorted"
        elif row < state.num_known or key not in known_content:  # a photo that is in both keeps its given label
            its_class = state.classes[state.ids[row]]
            found.append(Sorted(item, its_class.title, its_class.is_new, state.confidence[row]))
        if row < state.num_known:
            known_content.add(key)
    return found, list(skipped.items())
