"""From the entries of a table or an annotation file to items: files that exist, and boxes that lie within them."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from mmncd.errors import UserError
from mmncd.files.images import UnreadableImage, read_layout
from mmncd.files.names import same_name
from mmncd.listings.finding import Finder
from mmncd.listings.items import Box, Item, Listing

SHARES = (1, 1)
Layout = tuple[int, int, int]  # the width and the height as stored, and EXIF's orientation


class Region(NamedTuple):
    """A box as its source gives it, from the top left corner."""

    x: float
    y: float
    width: float
    height: float
    frame: tuple[float, float] | None = None  # the size that it was drawn at, such as SHARES. None is the file's own


class Entry(NamedTuple):
    place: str  # where its source has it, as in "Line 3"
    cell: str  # the image, as its source names it
    label: str = ""
    region: Region | None = None


def to_listing(source: str, entries: Sequence[Entry], finder: Finder, labelled: bool) -> Listing:
    """A file that is not found is an error among `labelled` entries, and is skipped among others."""
    if labelled:
        entries = _with_labels(source, entries)
    if not entries:
        raise UserError(f"{source} has no {'labelled ' if labelled else ''}image. Check it, or leave it out.")
    root, paths = finder.find([entry.cell for entry in entries])
    missing = [entry for entry in entries if entry.cell not in paths]
    if missing and (labelled or not paths):
        raise UserError(
            f"{missing[0].place} of {source} names {missing[0].cell!r}, which is not a file. Give paths in full, or "
            f"relative to {finder.folder.absolute()} or to the current folder."
        )
    skipped = {entry.cell: "there is no such file" for entry in missing}
    layouts = _layouts(root, {paths[entry.cell] for entry in entries if entry.region and entry.cell in paths})
    labels: dict[Item, str] = {}
    overhanging = []
    for entry in entries:
        if (path := paths.get(entry.cell)) is None:
            continue
        item = Item(path)
        if entry.region:
            if isinstance(layout := layouts[path], UnreadableImage):
                skipped[path] = layout.reason
                continue
            if not all(map(isfinite, entry.region[:4])):
                raise UserError(f"{entry.place} of {source} has a box that is not four numbers. Mend it.")
            box, share_within = _placed(entry.region, layout)
            if not share_within:
                skipped[f"{path} ({entry.place.lower()})"] = "its box is empty or lies outside the image"
                continue
            item = Item(path, box)
            overhanging += [entry] if share_within < 0.5 else []
        first = labels.setdefault(item, entry.label)
        # Two annotations may coincide by chance. The same content in two classes is reported later.
        if labelled and not item.box and same_name(first) != same_name(entry.label):
            raise UserError(
                f"{entry.place} of {source} labels {entry.cell!r} as {entry.label!r}, but it is {first!r} above. "
                "Keep one of the two."
            )
        if labelled and same_name(first) != same_name(entry.label):
            warnings.warn(f"{source} labels {item} as {first!r} and {entry.label!r}. The first is kept.", stacklevel=2)
    if overhanging:
        warnings.warn(
            f"{len(overhanging)} box(es) of {source} lie mostly outside their image ({overhanging[0].place.lower()}). "
            "Check that they are x, y, width and height, and that the images were not resized.",
            stacklevel=2,
        )
    return Listing(root, list(labels), list(labels.values()) if labelled else (), list(skipped.items()))


def warn_of_empty_frames(source: object, frames: Sequence[str]) -> None:
    if frames:
        warnings.warn(f"Left out {len(frames)} image(s) of {source} with no box, such as {frames[0]}.", stacklevel=3)


def _with_labels(source: str, entries: Sequence[Entry]) -> list[Entry]:
    if blank := [entry for entry in entries if not entry.label]:
        message = f"{len(blank)} row(s) of {source}, from {blank[0].place.lower()}, have no label and are left out."
        warnings.warn(message, stacklevel=3)
    return [entry for entry in entries if entry.label]


def _layouts(root: Path, paths: set[str]) -> dict[str, Layout | UnreadableImage]:
    def read(paths: list[str]) -> dict[str, Layout | UnreadableImage]:
        layouts: dict[str, Layout | UnreadableImage] = {}
        for path in paths:
            try:
                layouts[path] = read_layout(str(root / path))
            except UnreadableImage as error:
                layouts[path] = UnreadableImage(error.source, error.reason)
        return layouts

    with ThreadPoolExecutor(8) as pool:  # on a network drive, the waiting is what takes time
        parts = pool.map(read, (list(paths)[start::8] for start in range(8)))
        return {path: layout for part in parts for path, layout in part.items()}


def _placed(region: Region, layout: Layout) -> tuple[Box, float]:
    """The part of `region` that lies within the upright frame, and the share of its area that this is."""
    stored_width, stored_height, orientation = layout
    is_turned = orientation in (5, 6, 7, 8)
    width, height = (stored_height, stored_width) if is_turned else (stored_width, stored_height)
    drawn_width, drawn_height = region.frame or (width, height)
    xs = [region.x / drawn_width, (region.x + region.width) / drawn_width]
    ys = [region.y / drawn_height, (region.y + region.height) / drawn_height]
    if is_turned and (drawn_width - drawn_height) * (width - height) < 0:  # its tool ignored EXIF's orientation
        xs, ys = (
            [1 - y for y in ys[::-1]] if orientation in (6, 7) else ys,
            [1 - x for x in xs[::-1]] if orientation in (7, 8) else xs,
        )
    left, right = (round(float(min(max(x, 0), 1) * width), 2) for x in xs)
    top, bottom = (round(float(min(max(y, 0), 1) * height), 2) for y in ys)
    box = Box(left, top, round(right - left, 2), round(bottom - top, 2), width, height)
    if min(box.width, box.height) <= 0:
        return box, 0
    return box, box.width * box.height / ((xs[1] - xs[0]) * width * (ys[1] - ys[0]) * height)
