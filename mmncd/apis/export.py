"""Get a result's images out: into class folders, or as one table or COCO file."""

import logging
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import isclose
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmncd.discovery.options import JUNK
from mmncd.embedding.keys import content_key, item_key
from mmncd.errors import UserError, as_path
from mmncd.files.images import UnreadableImage
from mmncd.files.safe import check_output
from mmncd.files.tables import write_columns, write_table
from mmncd.listings.class_folders import SKIPPED, Sorted, write_class_folders
from mmncd.listings.coco import write_coco
from mmncd.listings.items import has_boxes
from mmncd.project.batches import about_missing, warn_of_missing
from mmncd.project.corrections import with_names
from mmncd.project.features import complete, embedded
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.project.table import SKIPPED_COLUMNS, as_columns, own_columns
from mmncd.views.folder import reading

FORMATS = {".csv": "csv", ".json": "coco"}
SIDES = {2: ("train", "test"), 3: ("train", "val", "test")}

logger = logging.getLogger(__name__)


def export(
    result: str | Path,
    out: str | Path,
    *,
    names: str | Path | None = None,
    link: bool = False,
    pile_only: bool = False,
    format: str | None = None,
    confirmed: bool = False,
    min_confidence: float = 0,
    split: str | Sequence[float] | None = None,
) -> dict[str, int]:
    """Write the known images and the pile by class, without the junk, ready to be the next run's known classes.

    Args:
        result: The folder that `discover` wrote. Answers from the page and edits to assignments.csv are followed.
        out: A new or empty folder, or for "csv" and "coco" a new file. Nothing is ever replaced.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.
        link: Make symbolic links in place of copies.
        pile_only: Leave out the known images.
        format: "folders" for one folder per class, with a crop for each box, and a manifest.csv; "csv" for one table
            of full paths; or "coco" for one JSON file of boxes. By default it follows the suffix of `out`.
        confirmed: Write only the known images and those that a person has answered for.
        min_confidence: Leave out the guesses whose confidence is lower.
        split: The percentages for train, val and test, such as "80,10,10", or for train and test. Copies, bursts and
            the boxes of one frame stay on one side. Each side gets a folder, a value in the column `split`, or a file.

    Returns:
        The number of images in each class.

    Examples:
        >>> sizes = mmncd.export("found", "sorted", names="names.csv")
    """
    folder, out = as_path(result, "The result"), as_path(out, "The output")
    format, shares = _checked_format(format, out, link), _checked_shares(split)
    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence must be from 0 to 1, not {min_confidence}.")
    with reading(folder) as store:
        project = store.load()
        if names is not None:
            project = replace(
                project, classes=with_names(project.classes, as_path(names, "names"), project.findings.run)
            )
        if format == "folders":
            check_output(out, *(batch.root for batch in project.batches.entries if batch.is_folder))
        is_wanted = (project.ids != JUNK) & (project.labelled | (not confirmed))
        is_wanted &= project.confidence.round(4) >= min_confidence - 1e-6  # as the table shows it
        is_wanted[: project.batches.num_known] &= not pile_only
        if not is_wanted.any():
            raise UserError("No image is left to export. Loosen the options, or confirm some with `mmncd review`.")
        if link and has_boxes(project.batches.items[row] for row in np.flatnonzero(is_wanted)):
            raise UserError("A box is written as a crop, to which nothing can link. Leave out --link.")
        rows, skipped = _in_place(project, np.flatnonzero(is_wanted).tolist(), format)
        sides = _sides(store, project, rows, shares) if shares else [""] * len(rows)
    labels = [project.classes.titles[number] for number in project.ids[rows]]
    images = list(map(Sorted, map(project.batches.located, rows), labels, sides))
    sizes, listing = dict(Counter(labels)), out.with_name(f"{out.stem}.skipped.csv")
    if format == "folders":
        sizes, listing = write_class_folders(out, images, skipped, link), out / SKIPPED
    else:
        files = {
            side: out.with_stem(f"{out.stem}_{side}") if side and format == "coco" else out
            for side in SIDES.get(len(shares), [""])
        }
        if taken := [file for file in (*files.values(), *[listing] * bool(skipped)) if file.exists()]:
            raise UserError(f"{taken[0]} exists, and export replaces nothing. Move it, or choose another --out.")
        if format == "csv":
            _write_csv(out, project, rows, images)
        else:
            _write_coco(files, project, rows, images)
        if skipped:
            write_table(listing, SKIPPED_COLUMNS, skipped)
    warn_of_missing(project.batches)
    if skipped:
        message = f"{len(skipped)} image(s) are gone or have changed, such as {skipped[0][0]}. {listing} lists them."
        warnings.warn(message, stacklevel=2)
    by_side = "".join(f", {sides.count(side)} for {side}" for side in SIDES.get(len(shares), ()))
    unit = "boxes" if has_boxes(image.item for image in images) else "images"
    logger.info("Wrote %d %s in %d classes to %s%s.", len(rows), unit, len(sizes), out, by_side)
    return sizes


def _checked_format(format: str | None, out: Path, link: bool) -> str:
    format = format or ("folders" if out.is_dir() else FORMATS.get(out.suffix.lower(), "folders"))
    suffixes = {name: suffix for suffix, name in FORMATS.items()}
    if format not in ("folders", *suffixes):
        raise UserError(f"There is no format {format}. Choose folders, csv or coco.")
    if (suffix := suffixes.get(format)) and (link or out.suffix.lower() != suffix or out.exists()):
        raise UserError(
            f"--format {format} makes no links, and needs an --out that ends in {suffix} and does not exist yet."
        )
    return format


def _checked_shares(split: str | Sequence[float] | None) -> list[float]:
    if split is None:
        return []
    with suppress(TypeError, ValueError):
        shares = list(map(float, split.split(",") if isinstance(split, str) else split))
        if (
            len(shares) in SIDES
            and min(shares) >= 0
            and any(isclose(sum(shares), whole, rel_tol=0.011) for whole in (1, 100))
        ):
            return shares
    raise UserError(f"--split takes two or three percentages that add up to 100, such as 80,10,10, not {split}.")


def _sides(store: Store, project: Project, rows: np.ndarray, shares: list[float]) -> list[str]:
    from mmncd.project.splitting import split_rows

    complete(store, project.settings.fingerprint, project.batches.entries)
    sides = split_rows(project, embedded(store, project), rows, shares)
    if (np.bincount(sides, minlength=len(shares)) / len(rows) < np.divide(shares, sum(shares)) / 2).any():
        message = "A side has under half of its share, since there are few photos or many must stay together."
        warnings.warn(message, stacklevel=3)
    return [SIDES[len(shares)][side] for side in sides]


def _write_csv(out: Path, project: Project, rows: np.ndarray, images: list[Sorted]) -> None:
    columns = as_columns(project, rows, [os.path.realpath(image.item.path) for image in images])
    sides = dict(split=[image.side for image in images]) if images[0].side else {}
    write_columns(out, columns | own_columns(project, rows) | sides)


def _write_coco(files: dict[str, Path], project: Project, rows: np.ndarray, images: list[Sorted]) -> None:
    for side, file in files.items():
        own = {row: image for row, image in zip(rows.tolist(), images, strict=True) if image.side == side}
        details = [
            dict(
                score=round(float(project.confidence[row]), 4),
                attributes=dict(is_new=bool(project.classes.are_new[project.ids[row]]), source=project.sources[row]),
            )
            for row in own
        ]
        items, labels = [image.item for image in own.values()], [image.label for image in own.values()]
        write_coco(file, items, labels, details, {image.label for image in images})


def _in_place(project: Project, rows: list[int], format: str) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Those whose files are as they were, and the other files with the reason. A table needs no file at hand."""
    batches, found, skipped, content_of = project.batches, [], {}, cache(content_key)
    missing, known_content = batches.missing_folders(), set[bytes]()
    for row in tqdm(rows, "Checking", unit="image"):
        (path, box), key = batches.located(row), batches.keys[row]
        needs_no_pixels = format == "csv" or (format == "coco" and box)
        try:
            is_away = needs_no_pixels and any(map(Path(path).is_relative_to, missing))
            if not is_away and item_key(content_of(path), box) != key:
                skipped[path] = "it has changed since it was sorted"
            elif row < batches.num_known:
                found.append(row)
                known_content.add(key)
            elif key not in known_content:
                found.append(row)
        except UnreadableImage as error:
            skipped[path] = error.reason
    if skipped and (not found or found[-1] < batches.num_known <= batches.row_of[batches.keys[rows[-1]]]):
        remedy = about_missing(missing) if missing else "If they have moved, run: mmncd relocate DIR OLD NEW"
        raise UserError(f"The images are gone or have changed, such as {max(skipped)}. {remedy}")
    return np.array(found), list(skipped.items())
