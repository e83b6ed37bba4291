"""What every reader gives: images or boxes as their source names them, before any file is looked at."""

from collections.abc import Sequence
from typing import NamedTuple

SHARES = (1, 1)
NO_BOX = "it has no box"
USUAL_THRESHOLD = 0.25  # Ultralytics' own. Raw results keep scores down to 0.001, most of which are nothing


class Region(NamedTuple):
    """A box as its source gives it, from the top left corner."""

    x: float
    y: float
    width: float
    height: float
    frame: tuple[float, float] | None = None  # the size that it was drawn at, such as SHARES. None is the file's own

    @classmethod
    def around(cls, xs: Sequence[float], ys: Sequence[float], frame: tuple[float, float] | None) -> "Region":
        return cls(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), frame)


class Entry(NamedTuple):
    place: str  # where its source has it, as in "Line 3"
    cell: str  # the image, as its source names it
    label: str = ""
    region: Region | None = None
    score: float | None = None  # a detector's
    left_out: str = ""  # why it is of no use, if its reader knows that
    is_nameless: bool = False  # its label is a number that the source's list of classes lacks


class Parsed(NamedTuple):
    kind: str  # as in "a COCO file"
    entries: list[Entry]
    threshold: float = USUAL_THRESHOLD  # the least score that counts


def declared_size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    """Tools that do not know a frame's size write 0, or nothing."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def in_shares_if_small(regions: list[Region | None]) -> list[Region | None]:
    """Boxes of which none passes the first pixel are shares of their frames."""
    if all(value <= 1.1 for region in regions if region for value in region[:4]):
        return [region and region._replace(frame=SHARES) for region in regions]
    return regions
