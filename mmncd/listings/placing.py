"""Where a source's box lies in its image, which may have been turned or resized since."""

from concurrent.futures import ThreadPoolExecutor
from math import isclose
from pathlib import Path

from mmncd.files.images import UnreadableImage, read_layout
from mmncd.listings.entries import Region
from mmncd.listings.items import Box

TURNED = (5, 6, 7, 8)  # EXIF's orientations that swap width and height
Layout = tuple[int, int, int]  # the width and the height as stored, and EXIF's orientation


def read_layouts(root: Path, paths: set[str]) -> dict[str, Layout | UnreadableImage]:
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


def is_cut_already(region: Region, layout: Layout) -> bool:
    """A table of crops, such as export's manifest, may record where each was cut from."""
    is_alike = abs(region.width - layout[0]) <= 2 and abs(region.height - layout[1]) <= 2
    return is_alike and region.frame is None and max(region.x, region.y) >= 2


def is_turned_unknowably(region: Region, layout: Layout) -> bool:
    """The box was drawn on the photo on its side, and the file no longer says which side."""
    width, height, orientation = layout
    if region.frame is None or orientation in TURNED or isclose(width, height, rel_tol=0.03):
        return False
    return isclose(region.frame[0] * width, region.frame[1] * height, rel_tol=0.01)


def placed(region: Region, layout: Layout) -> tuple[Box, float]:
    """The part of `region` that lies within the upright frame, and the share of its area that this is."""
    stored_width, stored_height, orientation = layout
    is_turned = orientation in TURNED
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
