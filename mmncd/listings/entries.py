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
EMPTY_BOX = "its box is empty or lies outside the image"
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


def in_shares_if_small(regions: list[Region | None]) -> list[Region | None]:
    """Boxes of which none passes the first pixel are shares of their frames."""
    if all(value <= 1.1 for region in regions if region for value in region[:4]):
        return [region and region._replace(frame=SHARES) for region in regions]
    return regions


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
    skipped = {entry.cell or f"({entry.place.lower()})": "there is no such file" for entry in missing}
    found = [(entry, paths[entry.cell]) for entry in entries if entry.cell in paths]
    items = _as_items(source, found, _layouts(root, {path for entry, path in found if entry.region}), skipped)
    if not labelled:
        return Listing(root, [item for _, item in items], skipped=list(skipped.items()))
    labels = _one_label_each(source, items)
    return Listing(root, list(labels), list(labels.values()), list(skipped.items()))


def _as_items(
    source: str, found: list[tuple[Entry, str]], layouts: dict[str, Layout | UnreadableImage], skipped: dict[str, str]
) -> list[tuple[Entry, Item]]:
    """What cannot be used goes into `skipped`."""
    items, overhanging = [], []
    for entry, path in found:
        if entry.region is None:
            items.append((entry, Item(path)))
        elif isinstance(layout := layouts[path], UnreadableImage):
            skipped[path] = layout.reason
        elif not all(map(isfinite, entry.region[:4])):
            raise UserError(f"{entry.place} of {source} has a box that is not four numbers. Mend it.")
        elif _is_cut_already(entry.region, layout):
            items.append((entry, Item(path)))
        else:
            box, share_within = _placed(entry.region, layout)
            if share_within:
                items.append((entry, Item(path, box)))
                overhanging += [entry] if share_within < 0.5 else []
            else:
                skipped[f"{path} ({entry.place.lower()})"] = EMPTY_BOX
    if overhanging:
        warnings.warn(
            f"{len(overhanging)} box(es) of {source} lie mostly outside their image ({overhanging[0].place.lower()}). "
            "Check that they are x, y, width and height, and that the images were not resized.",
            stacklevel=2,
        )
    return items


def _is_cut_already(region: Region, layout: Layout) -> bool:
    """A table of crops, such as export's manifest, may record where each was cut from."""
    is_alike = abs(region.width - layout[0]) <= 2 and abs(region.height - layout[1]) <= 2
    return is_alike and region.frame is None and max(region.x, region.y) >= 2


def _one_label_each(source: str, items: list[tuple[Entry, Item]]) -> dict[Item, str]:
    labels: dict[Item, str] = {}
    for entry, item in items:
        first = labels.setdefault(item, entry.label)
        if first == entry.label or same_name(first) == same_name(entry.label):
            continue
        if not item.box:
            raise UserError(
                f"{entry.place} of {source} labels {entry.cell!r} as {entry.label!r}, but it is {first!r} above. "
                "Keep one of the two."
            )
        # Large sets of annotations have such twins, and their users cannot mend them.
        warnings.warn(f"{source} labels {item} as {first!r} and {entry.label!r}. The first is kept.", stacklevel=2)
    return labels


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
