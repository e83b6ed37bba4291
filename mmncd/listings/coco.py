"""COCO files, read and written: https://cocodataset.org/#format-data"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmncd.files.images import read_layout
from mmncd.files.paths import common_folder, relative_name
from mmncd.files.safe import write_text
from mmncd.listings.entries import NO_BOX, Entry, Parsed, Region, declared_size, in_shares_if_small
from mmncd.listings.items import Box, Item
from mmncd.listings.placing import TURNED


def parse_coco(content: Mapping[str, Any]) -> Parsed:
    """An annotation without a box labels its whole image, as in COCO Camera Traps."""
    names = {str(category["id"]): _name(category) for category in content.get("categories") or ()}
    images = {str(image["id"]): image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise ValueError("two images have the same id")
    if not (annotations := content.get("annotations")):
        return Parsed("a COCO file", [Entry(f"Image {key}", str(image["file_name"])) for key, image in images.items()])
    regions = in_shares_if_small([_region(each, images[str(each["image_id"])]) for each in annotations])
    entries, has_singles = [], not all(int(annotation.get("iscrowd") or 0) for annotation in annotations)
    for number, (annotation, region) in enumerate(zip(annotations, regions, strict=True)):
        place, category = f"Annotation {annotation.get('id', number)}", annotation.get("category_id")
        # CVAT, which is told by its attributes, calls every mask a crowd.
        is_crowd = has_singles and int(annotation.get("iscrowd") or 0) and "attributes" not in annotation
        # In our own export, the score is of the class and not of the box.
        score = None if "is_new" in (annotation.get("attributes") or ()) else annotation.get("score")
        entries.append(
            Entry(
                place,
                str(images[str(annotation["image_id"])]["file_name"]),
                "" if category is None else names.get(str(category), str(category)),
                region,
                None if score is None else float(score),
                "its box holds a crowd (iscrowd)" if is_crowd else "",
                bool(names) and category is not None and str(category) not in names,
            )
        )
    annotated = {str(annotation["image_id"]) for annotation in annotations}
    empty = [(key, str(image["file_name"])) for key, image in images.items() if key not in annotated]
    return Parsed("a COCO file", entries + [Entry(f"Image {key}", file, left_out=NO_BOX) for key, file in empty])


def _name(category: Mapping[str, Any]) -> str:
    return "" if category["name"] is None else str(category["name"]).strip()


def _region(annotation: Mapping[str, Any], image: Mapping[str, Any]) -> Region | None:
    size = declared_size(image.get("width"), image.get("height"))
    if box := annotation.get("bbox"):
        x, y, width, height = map(float, box)
        return Region(x, y, width, height, size)
    if polygons := annotation.get("segmentation"):
        if not isinstance(polygons, list):
            raise ValueError("an annotation has a mask but no bbox")
        xs, ys = ([float(value) for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
        return Region.around(xs, ys, size)
    return None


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
    width, height = (height, width) if orientation in TURNED else (width, height)
    return Box(0, 0, width, height, width, height)
