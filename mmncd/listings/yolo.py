"""YOLO data sets: https://docs.ultralytics.com/datasets/detect/"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import isfinite
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from mmncd.errors import UserError
from mmncd.files.documents import read_yaml
from mmncd.files.folders import LeftOut, Tree, scan, split_of
from mmncd.files.kinds import suffix_of
from mmncd.files.paths import relative_name
from mmncd.files.text import glimpse, text_lines
from mmncd.listings.entries import NO_BOX, SHARES, Entry, Parsed, Region

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels/classes.txt")
NOT_SPLITS = ("path", "names", "nc", "download", "kpt_shape", "flip_idx")
# KITTI's and DOTA's lines fit too, so that they are refused and not passed over.
LABEL_LINE = re.compile(r"(?m)^[ \t]*(\w+ +)?(-?[\d.]+(e-?\d+)?[ \t,]+){3}-?[\d.]")


class Description(NamedTuple):
    names: Mapping[str, str] = {}  # by class number
    has_keypoints: bool = False


def parse_yaml(file: Path) -> Parsed:
    """The splits that a data.yaml names, whatever they are called."""
    if not _describes(content := read_yaml(file)):
        raise UserError(f"{file} does not describe a YOLO data set, since it has no names. Give its data.yaml.")
    description, images, left_out = _description(content, file), list[str](), LeftOut()
    for key, name in _splits(content):
        place = _locate(file.parent, f"{_text(content.get('path')) or '.'}/{name}") or _locate(file.parent, name)
        if place and place.is_dir():
            tree = scan(place)
            images += [relative_name(place / path, file.parent) for path in tree.images]
            left_out += [(relative_name(place / path, file.parent), reason) for path, reason in tree.left_out]
        elif place and place.suffix == ".txt":
            lines = filter(None, map(str.strip, text_lines(place)))
            images += [relative_name(_locate(place.parent, line) or place.parent / line, file.parent) for line in lines]
        elif (split_of(key) or name.endswith(".txt")) and key != "test":  # Roboflow names a test split that is empty
            left_out.append((name, "this split does not exist"))
    entries = []
    for image in dict.fromkeys(images):
        labels = _label_file(file.parent / image)
        entries += (labels and _boxes(labels, image, description)) or [Entry(image, image, left_out=NO_BOX)]
    return Parsed("a YOLO data set", entries + [Entry(path, path, left_out=reason) for path, reason in left_out])


def yolo_entries(tree: Tree) -> list[Entry] | None:
    """None if no image has a label file. Captions in .txt files are none."""
    root, stems = Path(os.path.normpath(tree.root.absolute())), {_stem(path) for path in tree.images}
    notes = [root / path for path in tree.notes if suffix_of(path) == "txt" and _stem(path) in stems]
    if (sample := next((file for file in notes if LABEL_LINE.search(glimpse(file))), None)) is None:
        return None
    files = {image: file for image in tree.images if (file := _label_file(root / image))}
    if not files:
        raise UserError(
            f"{tree.root} holds boxes, such as those in {relative_name(sample, root)}, but not beside their images or "
            "in labels/ beside images/, as YOLO has them. If YOLO's predict wrote it, its images are copies with the "
            "boxes drawn on: put its labels/ beside a folder images/ that holds the original frames."
        )

    @cache
    def description_for(folder: Path) -> Description:
        """The nearest above the labels. One split of a data set also finds that of the whole."""
        if found := _description_in(folder, None if folder.is_relative_to(root) else root.name):
            return found
        return (
            description_for(folder.parent) if folder.is_relative_to(root) and folder.parent != folder else Description()
        )

    return [entry for image, file in files.items() for entry in _boxes(file, image, description_for(file.parent))]


def _boxes(file: Path, image: str, description: Description) -> list[Entry]:
    rows = {number: line.split() for number, line in enumerate(text_lines(file), 1) if line.strip()}
    # A tracker adds a score and then a track's number, where a triangle has its last corner.
    is_tracked = all(len(row) == 7 and row[6].isdigit() and row[6] != "0" for row in rows.values())
    entries, names = [], description.names
    for number, row in rows.items():
        try:
            category, region, score = _parse(row[:6] if is_tracked else row, description.has_keypoints)
        except ValueError:
            raise UserError(
                f"Line {number} of {file} is not a class number and a box or polygon in shares of the image, from 0 to "
                "1. Mend it, give a data.yaml with kpt_shape if it is a pose, or give the images without their labels."
            ) from None
        label, is_nameless = names.get(category, category), bool(names) and category not in names
        entries.append(Entry(f"Box {number}", image, label, region, score, is_nameless=is_nameless))
    return entries


def _parse(row: Sequence[str], has_keypoints: bool) -> tuple[str, Region, float | None]:
    """`class x y width height` about the centre, or the corners of a polygon. A score may follow either."""
    category, *numbers = map(float, row)
    numbers = numbers[:4] if has_keypoints else numbers
    score = numbers.pop() if len(numbers) % 2 else None
    if not (category.is_integer() and all(isfinite(value) and value < 1.5 for value in numbers)):
        raise ValueError
    if len(numbers) > 4:
        return str(int(category)), Region.around(numbers[::2], numbers[1::2], SHARES), score
    x, y, width, height = numbers
    return str(int(category)), Region(x - width / 2, y - height / 2, width, height, SHARES), score


def _label_file(image: Path) -> Path | None:
    """The last `images` of the path becomes `labels`. Darknet and labelImg keep the file beside its image."""
    parts = Path(os.path.normpath(image.absolute())).with_suffix(".txt").parts
    places = (place for place in reversed(range(len(parts))) if parts[place].lower() in ("images", "jpegimages"))
    files = [*(Path(*parts[:place], "labels", *parts[place + 1 :]) for place in places), Path(*parts)]
    if found := next(filter(os.path.isfile, files), None):
        return found
    # YOLO's predict has labels/ among its images too, but no list of classes.
    within = files[-1].parent / "labels" / parts[-1]
    return within if os.path.isfile(within) and within.with_name("classes.txt").is_file() else None  # noqa: PTH113


def _description_in(folder: Path, split: str | None) -> Description | None:
    """With `split`, a YAML file counts only if the folder of that name is part of its data set."""
    for file in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")], key=lambda file: (file.stem != "data", file)):
        if re.search(r"(?m)^\W*(names|nc)\W*:", glimpse(file)) and _describes(content := read_yaml(file)):
            is_part = not split or split_of(split) or any(f"{split}/" in name for _, name in _splits(content))
            if is_part:
                return _description(content, file)
    return Description(names) if (names := _names_in(folder)) else None


def _describes(content: Any) -> bool:
    return isinstance(content, dict) and bool(content.keys() & {"names", "nc"})


def _description(content: Mapping[str, Any], file: Path) -> Description:
    names = content.get("names") or []
    names = names if isinstance(names, dict) else {str(number): name for number, name in enumerate(names)}
    if _text(content.get("names")) or not all(isinstance(name, str) for name in names.values()):
        raise UserError(f"The names in {file} are not a list of names. Write them as in names: [cat, dog]")
    names = {number: name.strip() for number, name in names.items()}
    return Description(names or _names_in(file.parent), "kpt_shape" in content)


def _names_in(folder: Path) -> dict[str, str]:
    lines = next((text_lines(folder / name) for name in NAME_FILES if (folder / name).is_file()), [])
    return {str(number): line.strip() for number, line in enumerate(lines) if line.strip()}


def _splits(content: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key that may name a split, with each of its folders or lists of images."""
    for key, value in content.items():
        names = map(_text, value if isinstance(value, list) else [value])
        yield from ((key, name) for name in dict.fromkeys(names) if name and key not in NOT_SPLITS)


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value not in ("null", "~") else ""


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _locate(folder: Path, name: str) -> Path | None:
    """Paths in these files often start from another folder or machine, so the longest tail that exists is taken."""
    parts = PureWindowsPath(name).as_posix().split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    tails.sort(key=lambda tail: tail.startswith(".."))  # Roboflow's ../train means the train beside its file
    return next((folder / tail for tail in tails if tail and os.path.exists(folder / tail)), None)  # noqa: PTH110
