"""Pascal VOC and LabelMe, which keep one file of annotations for each image."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from math import dist
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mmncd.files.companions import subject_of
from mmncd.files.documents import in_format, read_json, read_xml
from mmncd.files.folders import Tree
from mmncd.files.kinds import suffix_of
from mmncd.files.text import glimpse
from mmncd.listings.entries import Entry, Region, declared_size

Shapes = Iterator[tuple[str, Region | None]]  # each with its label


def _voc(file: Path) -> Shapes:
    """MIT's LabelMe writes the same XML, with polygons."""
    annotation = read_xml(file)
    size = declared_size(annotation.findtext("size/width"), annotation.findtext("size/height"))
    for thing in annotation.findall("object"):  # not the parts within each, such as a person's hands
        xs, ys = (
            [float(found.text or "") for path in paths for found in thing.findall(path)]
            for paths in ((f"bndbox/{axis}min", f"bndbox/{axis}max", f"polygon/pt/{axis}") for axis in "xy")
        )
        if min(len(xs), len(ys)) < 2:
            raise ValueError("an object has no whole bndbox")
        if thing.findtext("deleted") != "1":
            yield thing.findtext("name", "").strip(), Region.around(xs, ys, size)


def _labelme(file: Path) -> Shapes:
    """Shapes of one label and group are the parts of one thing. Without shapes, a flag labels the whole image."""
    content, things = read_json(file), defaultdict[tuple[str, int | str], list[tuple[float, float]]](list)
    size = declared_size(content.get("imageWidth"), content.get("imageHeight"))
    for number, shape in enumerate(content["shapes"]):
        points = [(float(x), float(y)) for x, y in shape["points"]]
        if shape.get("shape_type") == "circle":  # its centre, and a point on its rim
            (x, y), radius = points[0], dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        things[shape["label"], number if shape.get("group_id") is None else str(shape["group_id"])] += points
    for (label, _), points in things.items():
        yield str(label).strip(), Region.around([x for x, _ in points], [y for _, y in points], size)
    if not things:
        yield from ((flag, None) for flag, is_set in (content.get("flags") or {}).items() if is_set)


class Format(NamedTuple):
    name: str
    suffix: str
    sign: re.Pattern[str]
    read: Callable[[Path], Shapes]

    def has(self, file: Path) -> bool:
        return suffix_of(file.name) == self.suffix and bool(self.sign.search(glimpse(file)))


FORMATS = (
    Format("Pascal VOC", "xml", re.compile(r"<annotation[\s>]"), _voc),
    Format("LabelMe", "json", re.compile(r'"shapes"\s*:\s*\[.*"(points|imagePath)"', re.DOTALL), _labelme),
)


def sidecar_entries(tree: Tree, form: Format) -> list[Entry] | None:
    """None if no file is of that format. Each goes by its own name, since the one within it outlasts any renaming."""
    notes = [path for path in tree.notes if suffix_of(path) == form.suffix]
    if not any(form.has(tree.root / path) for path in notes):
        return None
    entries, images = [], _images_of(notes, tree.images)
    for path in (path for path in notes if path in images or form.has(tree.root / path)):
        with in_format(form.name, tree.root / path):
            shapes = list(form.read(tree.root / path))
        if path in images:
            entries += [Entry(f"Shape {n}", images[path], *shape) for n, shape in enumerate(shapes, 1)]
        else:
            entries.append(Entry(path, path, left_out="it annotates no image, or none that has its name alone"))
    return entries


def _images_of(notes: list[str], images: list[str]) -> dict[str, str]:
    """A note's image is beside it, or in the matching folder, or anywhere if no other has that name."""
    found: dict[str, str] = {}
    for key in (lambda path: path.rpartition(".")[0], subject_of, lambda path: PurePosixPath(path).stem):
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((notes, images)):
            for path in paths:
                groups[key(path)][side].append(path)
        found = {own[0]: theirs[0] for own, theirs in groups.values() if len(own) == len(theirs) == 1} | found
    return found
