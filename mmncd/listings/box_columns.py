"""The boxes in a table's columns."""

import re
from collections.abc import Sequence

from mmncd.errors import UserError
from mmncd.files.kinds import has_image_suffix
from mmncd.listings.entries import Region, in_shares_if_small
from mmncd.listings.finding import spread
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
SCORE_NAMES = ("score", "conf", "confidence", "detectionconfidence", "detectionscore")
NUMBER = re.compile(r"-?(\d+([.,]\d+)?|[.,]\d+)(e-?\d+)?")
# Some other tool's boxes in one cell: four numbers, a short list of numbers, or JSON with coordinates.
COORDINATES = re.compile(
    r"([^\d\s\[(]\S* )?[\d.]+([, ]+[\d.]+){3}|[\[(]+[\d.]+([, ]+[\d.]+){3,5}[\])]"
    r"""|\[?\{.*["'](x|xmin|x1|bbox|points)["']:"""
)


def holds_boxes(table: Table) -> bool:
    return bool(_form(table)[0]) or _has_unnamed_boxes(table)


def box_columns(table: Table) -> tuple[Sequence[int], Sequence[Region | None]]:
    """The places of the box's columns, and each row's box. A row whose box is blank stands for the whole image."""
    form, places = _form(table)
    if not form and _has_unnamed_boxes(table):
        raise UserError(
            f"{table.name} seems to hold boxes, but does not say which number is which. Give them the header "
            "xmin,ymin,xmax,ymax or x,y,width,height, or export them as COCO. To sort whole images, remove them."
        )
    if not form:
        return (), [None] * len(table.places)
    regions: list[Region | None] = []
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


def box_scores(table: Table) -> Sequence[float | None]:
    """A detector's. In our own tables, which have is_new, the confidence is of the class and not of the box."""
    place = next((table.keys.index(name) for name in SCORE_NAMES if name in table.keys), None)
    if place is None or "isnew" in table.keys:
        return [None] * len(table.places)
    scores = [float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else None for cell in table.columns[place]]
    whole = 100 if max(filter(None, scores), default=0) > 10 else 1  # they may be percentages
    return [score and score / whole for score in scores]


def _form(table: Table) -> tuple[Sequence[str], list[int]]:
    """Which four numbers the table has, and in which columns."""
    found = _roles(table)
    form = next((form for form in (CORNERS, SIZE, MIDDLE, ("all",)) if found.keys() >= set(form)), ())
    return form, [found[role] for role in form]


def _roles(table: Table) -> dict[str, int]:
    keys, found = table.keys, dict[str, int]()
    if "x0" in keys:  # then x1 is the far corner
        keys = [dict(x0="x1", y0="y1", x1="x2", y1="y2").get(key, key) for key in keys]
    for role, names in NAMES.items():
        fitting = [prefix + name for prefix in ("bbox", "box", "") for name in names if prefix + name in keys]
        found |= {role: keys.index(fitting[0])} if fitting else {}
    return found


def _has_unnamed_boxes(table: Table) -> bool:
    """Three corners; coordinates in a cell; or four columns of numbers, with no header or several rows an image."""
    samples = [list(filter(None, spread(column))) for column in table.columns]
    if len(_roles(table).keys() & CORNERS) == 3 or any(
        cells and all(map(COORDINATES.match, cells)) for cells in samples
    ):
        return True
    are_numbers = [bool(cells) and all(map(NUMBER.fullmatch, cells)) for cells in samples]
    # A box ends in a far corner or a size, which unlike a count of animals is never 0.
    starts = [
        start
        for start in range(len(samples) - 3)
        if all(are_numbers[start : start + 4]) and all(c.strip("0.,") for c in samples[start + 2] + samples[start + 3])
    ]
    if not (starts and table.has_header):
        return bool(starts)
    images = next((column for column in table.columns if any(map(has_image_suffix, spread(column)))), ())
    if (count := len(set(images))) == len(images):
        return False
    varies = [len(set(zip(images, column, strict=True))) > count for column in table.columns]
    return any(sum(varies[start : start + 4]) >= 2 for start in starts)
