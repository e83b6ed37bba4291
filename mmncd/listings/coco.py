"""COCO files, read and written: https://cocodataset.org/#format-data"""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmncd.files.images import read_layout
from mmncd.files.paths import common_folder, relative_name
from mmncd.files.safe import write_text
from mmncd.listings.entries import Entry, Region, in_shares_if_small, warn_of_empty_frames
from mmncd.listings.items import Box, Item


def coco_entries(content: Mapping[str, Any], source: Path) -> list[Entry]:
    """An annotation without a box labels its whole image, as in COCO Camera Traps."""
    names = {str(category["id"]): str(category["name"]).strip() for category in content.get("categories") or ()}
    images = {str(image["id"]): image for image in content["images"]}
    if not (annotations := content.get("annotations")):
        return [Entry(f"Image {number}", str(image["file_name"])) for number, image in images.items()]
    singles = [annotation for annotation in annotations if not int(annotation.get("iscrowd") or 0)]
    regions = in_shares_if_small([_region(annotation, images[str(annotation["image_id"])]) for annotation in singles])
    entries, crowds = [], len(annotations) - len(singles)
    for number, (annotation, region) in enumerate(zip(singles, regions, strict=True)):
        file, category = images[str(annotation["image_id"])]["file_name"], annotation.get("category_id")
        label = "" if category is None else names.get(str(category), str(category))
        entries.append(Entry(f"Annotation {annotation.get('id', number)}", str(file), label, region))
    if crowds:
        warnings.warn(f"Left out {crowds} box(es) of {source} that hold a crowd (iscrowd).", stacklevel=2)
    annotated = {str(annotation["image_id"]) for annotation in annotations}
    warn_of_empty_frames(source, [image["file_name"] for number, image in images.items() if number not in annotated])
    return entries


def _region(annotation: Mapping[str, Any], image: Mapping[str, Any]) -> Region | None:
    size = float(image.get("width") or 0), float(image.get("height") or 0)
    if box := annotation.get("bbox"):
        x, y, width, height = map(float, box)
    elif polygons := annotation.get("segmentation"):
        if not isinstance(polygons, list):
            raise ValueError("an annotation has a mask but no bbox")
        xs, ys = ([float(value) for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
        x, y, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    else:
        return None
    return Region(x, y, width, height, size if min(size) > 0 else None)


def write_coco(
    path: Path, items: Sequence[Item], labels: Sequence[str], details: Sequence[dict[str, Any]], classes: Iterable[str]
) -> None:
    """An item without a box gets its whole frame's. File names start from the folder that holds all the images."""
    files = [Path(item.path).absolute() for item in items]
    root = common_folder(files or [path.absolute()])
    categories = {label: number for number, label in enumerate(sorted(classes), 1)}
    images: dict[str, dict[str, Any]] = {}
    annotations = []
    for number, (file, item, label, detail) in enumerate(zip(files, items, labels, details, strict=True), 1):
        box, name = item.box or _whole(item.path), relative_name(file, root)
        image = images.setdefault(
            name, dict(id=len(images) + 1, file_name=name, width=box.frame_width, height=box.frame_height)
        )
        annotation = dict(id=number, image_id=image["id"], category_id=categories[label], bbox=box[:4])
        # pycocotools fails on an empty segmentation, so it is the box's outline.
        left, top, right, bottom = box.x, box.y, round(box.x + box.width, 2), round(box.y + box.height, 2)
        outline = [left, top, right, top, right, bottom, left, bottom]
        annotation |= dict(area=round(box.width * box.height, 2), iscrowd=0, segmentation=[outline])
        annotations.append(annotation | detail)
    content = dict(
        info=dict(description="Classes found by mmncd", image_root=root.as_posix()),
        licenses=[],
        categories=[dict(id=number, name=label, supercategory="") for label, number in categories.items()],
        images=list(images.values()),
        annotations=annotations,
    )
    write_text(path, json.dumps(content))


def _whole(path: str) -> Box:
    width, height, orientation = read_layout(path)
    width, height = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    return Box(0, 0, width, height, width, height)
