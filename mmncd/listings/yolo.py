"""YOLO data sets: https://docs.ultralytics.com/datasets/detect/"""

import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from mmncd.errors import UserError
from mmncd.files.folders import has_image_suffix, scan_images, split_of
from mmncd.files.paths import relative_name
from mmncd.files.tables import read_lines
from mmncd.listings.entries import SHARES, Entry, Region, warn_of_empty_frames

SPLIT_KEYS = ("train", "val", "valid", "test")
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt")


def is_yolo_folder(folder: Path) -> bool:
    """By where its label files lie: in labels/ beside images/, also within each split, or beside the images."""
    for labels in (folder / "labels", *folder.glob("*/labels")):
        is_part = labels.parent == folder or split_of(labels.parent.name) or _description_in(folder)
        if is_part and labels.with_name("images").is_dir() and any(labels.rglob("*.txt")):
            return True
    if not any((folder / name).is_file() for name in NAME_FILES):
        return False
    files = [*folder.iterdir(), *folder.glob("obj_*_data/*")]
    return any(has_image_suffix(file.name) and file.with_suffix(".txt").exists() for file in files)


def yolo_entries(source: Path) -> tuple[Path, list[Entry]]:
    """The data set's folder, and its boxes. `source` is that folder, one split's folder or the YAML file."""
    if source.is_dir():
        root, description, own = source, _description_in(source) or {}, source.resolve()
        if not description and (above := _description_in(own.parent)):
            description = (
                above if any(f"{own.name}/" in str(above.get(key)) for key in SPLIT_KEYS) or split_of(own.name) else {}
            )
        inner = "images/" if (source / "images").is_dir() else ""
        images = [inner + path for path in scan_images(source / inner)]
    else:
        root, description = source.parent, _read_description(source)
        images = [relative_name(file, root) for file in _listed_images(source, description)]
    names, entries, empty, has_polygons = _names(description, root), [], [], False
    for image in dict.fromkeys(images):
        file = _label_file(root / image)
        lines = read_lines(file) if file.is_file() else []
        boxes = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
        empty += [] if boxes else [image]
        for number, line in boxes:
            try:
                category, region = _parse(line, "kpt_shape" in description)
            except ValueError:
                raise UserError(
                    f"Line {number} of {file} is not a class number and a box in shares of the image, from 0 to 1. "
                    "Mend it, or give the folder of the images to have them sorted whole."
                ) from None
            entries.append(Entry(f"Line {number} of {file.name}", image, names.get(category, category), region))
            has_polygons |= len(line.split()) > 6
    if has_polygons and not description:
        message = (
            f"The long lines of {source} are taken for polygons. If they are poses, give a data.yaml with kpt_shape."
        )
        warnings.warn(message, stacklevel=2)
    warn_of_empty_frames(source, empty)
    return root, entries


def _parse(line: str, has_keypoints: bool) -> tuple[str, Region]:
    """`class x y width height` about the centre, or the corners of a polygon. A confidence may follow either."""
    category, *numbers = map(float, line.split())
    if len(numbers) >= 6 and not has_keypoints:
        numbers = numbers[: len(numbers) // 2 * 2]
        left, top = min(numbers[::2]), min(numbers[1::2])
        region = Region(left, top, max(numbers[::2]) - left, max(numbers[1::2]) - top, SHARES)
    else:
        x, y, width, height = numbers[:4]
        region = Region(x - width / 2, y - height / 2, width, height, SHARES)
    if not category.is_integer() or max(region[:4]) > 2:
        raise ValueError
    return str(int(category)), region


def _label_file(image: Path) -> Path:
    """The last `images` of the path becomes `labels`. Darknet and labelImg keep the file beside its image."""
    parts = Path(os.path.normpath(image.absolute())).with_suffix(".txt").parts
    for place in reversed(range(len(parts))):
        if parts[place] == "images" and (file := Path(*parts[:place], "labels", *parts[place + 1 :])).is_file():
            return file
    return image.with_suffix(".txt")


def _names(description: Mapping[str, Any], root: Path) -> dict[str, str]:
    files = (folder / name for folder in (root, root.resolve().parent) for name in NAME_FILES)
    names = description.get("names") or next((read_lines(file) for file in files if file.is_file()), [])
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {str(number): str(name).strip() for number, name in pairs}


def _description_in(folder: Path) -> dict[str, Any] | None:
    for file in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")], key=lambda file: (file.stem != "data", file)):
        try:
            return _read_description(file)
        except UserError:
            continue  # some other tool's settings
    return None


def _read_description(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text, so that the classes `no` and `007` keep their names.
        description = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except (yaml.YAMLError, OSError) as error:
        raise UserError(f"Cannot read {file}: {' '.join(str(error).split())}. Mend it.") from error
    if not (isinstance(description, dict) and description.keys() & {"names", "nc"}):
        raise UserError(f"{file} does not describe a YOLO data set, since it has no names. Give its data.yaml.")
    return description


def _listed_images(file: Path, description: Mapping[str, Any]) -> Iterator[Path]:
    """Each split is a folder, a text file of paths, or a list of those."""
    splits = [description[key] for key in SPLIT_KEYS if description.get(key) not in (None, "", "null", "~")]
    start = str(description.get("path") or ".")
    for name in (name for split in splits for name in (split if isinstance(split, list) else [split])):
        if (place := _locate(file.parent, f"{start}/{name}") or _locate(file.parent, name)) is None:
            if name != description.get("test"):  # Roboflow names this split even if it is empty
                warnings.warn(f"Left out {name}, which {file} names: it does not exist.", stacklevel=2)
            continue
        if place.is_dir():
            yield from (place / path for path in scan_images(place))
        else:
            lines = filter(None, map(str.strip, read_lines(place)))
            yield from (_locate(place.parent, line) or place.parent / line for line in lines)


def _locate(folder: Path, name: str) -> Path | None:
    """Paths in these files often start from another folder or machine, so the longest tail that exists is taken."""
    parts = PureWindowsPath(name).as_posix().split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    tails.sort(key=lambda tail: tail.startswith(".."))  # Roboflow's ../train means the train beside its file
    return next((folder / tail for tail in tails if (folder / tail).exists()), None)
