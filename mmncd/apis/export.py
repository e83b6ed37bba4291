"""Get a result's images out: into class folders, or as one table."""

import logging
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from mmncd.embedding.cache import content_key
from mmncd.errors import UserError, as_path
from mmncd.files.class_folders import SKIPPED, write_class_folders
from mmncd.files.images import UnreadableImage
from mmncd.files.tables import write_table
from mmncd.results.corrections import with_names
from mmncd.results.folder import COLUMNS, SKIPPED_COLUMNS, SOURCES, SUMMARY, check_output, table_row
from mmncd.results.result import Result
from mmncd.results.state import JUNK

logger = logging.getLogger(__name__)


class Item(NamedTuple):
    file: Path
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
        out: A new or empty folder, or for "csv" a new file. Nothing is ever replaced.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.
        link: Make symbolic links in place of copies.
        pile_only: Leave out the known images.
        format: "folders" for one folder per class and a manifest.csv, or "csv" for one table of full paths.

    Returns:
        The number of images in each class.
    """
    folder, out = as_path(result, "The result"), as_path(out, "The output")
    if format not in ("folders", "csv"):
        raise UserError(f"There is no format {format}. Choose folders or csv.")
    if format == "csv" and (link or out.suffix.lower() != ".csv" or out.exists()):
        raise UserError("--format csv makes no links, and needs an --out that ends in .csv and does not exist yet.")
    loaded = Result.load(folder)
    inputs = loaded.inputs
    if names is not None:
        state = with_names(loaded.state, as_path(names, "names"), loaded.summary.get("run"), folder / SUMMARY)
        loaded = replace(loaded, state=state)
    if format == "folders":
        check_output(out, inputs.pile, None if inputs.known_is_table else inputs.known_root)

    items, skipped = _items(loaded, pile_only)
    if skipped and set(inputs.pile_files()).isdisjoint(item.file for item in items):
        raise UserError(
            f"The pile's images are gone or have changed, such as {skipped[-1][0]}. Run `mmncd discover` again, "
            f"or, if their folder has moved, correct its path in {folder / SOURCES}."
        )
    if format == "csv":
        listing = out.with_name(f"{out.stem}.skipped.csv")
        if skipped and listing.exists():
            raise UserError(f"{listing} exists, and export replaces nothing. Move it, or choose another --out.")
        write_table(out, COLUMNS, (table_row(str(item.file.resolve()), *item[1:]) for item in items))
        sizes = dict(Counter(item.label for item in items))
        if skipped:
            write_table(listing, SKIPPED_COLUMNS, skipped)
    else:
        sizes, listing = write_class_folders(out, [item[:2] for item in items], skipped, link), out / SKIPPED
    if skipped:
        message = f"{len(skipped)} image(s) are gone or have changed, such as {skipped[0][0]}. {listing} lists them."
        warnings.warn(message, stacklevel=2)
    logger.info("Wrote %d images in %d classes to %s.", len(items), len(sizes), out)
    return sizes


def _items(result: Result, pile_only: bool) -> tuple[list[Item], list[tuple[str, str]]]:
    """The images that are still as they were, and the others with the reason."""
    state, items, skipped, known_content = result.state, [], [], set()
    rows = [(row, file) for row, file in enumerate(result.inputs.files()) if not (pile_only and row < state.num_known)]
    for row, file in tqdm([pair for pair in rows if state.ids[pair[0]] != JUNK], "Checking", unit="image"):
        try:
            key = content_key(file)
        except UnreadableImage as error:
            skipped.append((str(file), error.reason))
            continue
        if result.has_keys and key != state.keys[row]:
            skipped.append((str(file), "it has changed since it was sorted"))
        elif row < state.num_known or key not in known_content:  # a photo that is in both keeps its given label
            item = state.classes[state.ids[row]]
            items.append(Item(file, item.title, item.is_new, state.confidence[row]))
        if row < state.num_known:
            known_content.add(key)
    return items, skipped
