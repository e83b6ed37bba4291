"""The boxes in a table's columns."""

import re
from collections.abc import Sequence

from mmncd.errors import UserError
from mmncd.listings.entries import Region, in_shares_if_small
from mmncd.listings.table import Table

# The names of each number, the likeliest first: beside `w`, a `width` is the frame's. `bbox` or `box` may precede any.
NAMES = {
    "left": ("xmin", "minx", "x1", "xtl", "left", "x"),
    "top": ("ymin", "miny", "y1", "ytl", "top", "y"),
    "right": ("xmax", "maxx", "x2", "xbr", "right"),
    "bottom": ("ymax", "maxy", "y2", "ybr", "bottom"),
    "width": ("w", "width"),
    "height": ("h", "height"),
    "middle x": ("xcenter", "xcentre", "centerx", "centrex", "cx", "xc"),
    "middle y": ("ycenter", "ycentre", "centery", "centrey", "cy", "yc"),
    "all": ("bbox", "box"),
}
CORNERS, SIZE = ("left", "top", "right", "bottom"), ("left", "top", "width", "height")
MIDDLE = ("middle x", "middle y", "width", "height")


def box_columns(table: Table) -> tuple[Sequence[int], Sequence[Region | None]]:
    """The places of the box's columns, and each row's box. A row whose box is blank stands for the whole image."""
    found: dict[str, int] = {}
    for role, names in NAMES.items():
        keys = [prefix + name for prefix in ("bbox", "box", "") for name in names if prefix + name in table.keys]
        found |= {role: table.keys.index(keys[0])} if keys else {}
    form = next((form for form in (CORNERS, SIZE, MIDDLE, ("all",)) if found.keys() >= set(form)), None)
    if form is None:
        return (), [None] * len(table.places)
    places, regions = [found[role] for role in form], list[Region | None]()
    for place, *cells in zip(table.places, *(table.columns[column] for column in places), strict=True):
        cells = re.findall(r"[^\s,;()\[\]]+", cells[0]) if len(cells) == 1 else cells
        if all(cell.lower() in ("", "na", "nan", "null") for cell in cells):
            regions.append(None)
            continue
        try:
            x, y, width, height = (float(cell.replace(",", ".")) for cell in cells)
        except ValueError:
            raise UserError(f"{place} of {table.name} has the box {cells!s:.80}. Give four numbers, or none.") from None
        if form == CORNERS:
            width, height = width - x, height - y
        elif form == MIDDLE:
            x, y = x - width / 2, y - height / 2
        regions.append(Region(x, y, width, height))
    return places, in_shares_if_small(regions)
