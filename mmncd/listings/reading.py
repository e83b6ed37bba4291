"""The one way in: whatever a user gives as known classes, as a pile or as images to classify."""

import json
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmncd.errors import UserError
from mmncd.files.folders import ARCHIVES, has_image_suffix, refuse_archive, scan_images, scan_known
from mmncd.files.images import ImageLike, UnreadableImage
from mmncd.listings.coco import coco_entries
from mmncd.listings.columns import Choice, entries_in
from mmncd.listings.entries import EMPTY_BOX, Entry, to_listing
from mmncd.listings.finding import Finder
from mmncd.listings.in_memory import table_in_memory
from mmncd.listings.in_text import table_in_text
from mmncd.listings.items import Item, Listing, has_boxes
from mmncd.listings.megadetector import megadetector_entries
from mmncd.listings.yolo import is_yolo_folder, yolo_entries

HOLDS_IMAGES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".yaml", ".yml", *ARCHIVES)

Source = str | os.PathLike[str] | Iterable[Any] | Mapping[Any, Any]

logger = logging.getLogger(__name__)


def read_listing(source: Source, name: str, choice: Choice, labelled: bool, root: Path | None = None) -> Listing:
    """Errors call a `source` in memory by `name`. A table's paths start from `root`, if that is given."""
    if not isinstance(source, str | os.PathLike):
        finder = Finder(Path(), search=False)
        return to_listing(name, entries_in(table_in_memory(source, name), finder, choice, labelled), finder, labelled)
    path = Path(source)
    if path.is_file() or (path.is_dir() and is_yolo_folder(path)):
        entries, finder = _entries_in_file(path, choice, labelled, root)
        listing = replace(to_listing(str(path), entries, finder, labelled), is_folder=path.is_dir())
        if has_boxes(listing.items):
            frames = len({item.path for item in listing.items})
            logger.info("%s has %d boxes in %d images.", path, len(listing.items), frames)
        return listing
    if not labelled:
        return Listing(path, list(map(Item, scan_images(path))), is_folder=True)
    classes = scan_known(path)
    items = [Item(file) for files in classes.values() for file in files]
    return Listing(path, items, [label for label, files in classes.items() for _ in files], is_folder=True)


def list_images(
    given: Any, choice: Choice | None = None, root_of: Callable[[Any], Path | None] = lambda table: None
) -> tuple[list[ImageLike | Item], list[tuple[str, str]]]:
    """Each image or box, with files as `Item`s, and what was listed but is missing. A 4-D array is a batch."""
    is_table = hasattr(given, "columns") or isinstance(given, Mapping)
    is_single = isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 4) not in (1, 4)
    sources = [given] if is_table or is_single else list(given)
    if not is_table and any(isinstance(source, Mapping) for source in sources):  # the rows of a table
        sources, is_table = [sources], True
    # A shell's * gives a folder's tables and archives along with its images. They are then just files.
    are_files = any(isinstance(source, str | os.PathLike) and has_image_suffix(str(source)) for source in sources)
    images: list[ImageLike | Item] = []
    skipped = []
    for source in sources:
        if isinstance(source, Image.Image | np.ndarray):
            images.append(source)
        elif not (is_table or isinstance(source, str | os.PathLike)):
            raise UserError(f"A {type(source).__name__} is not an image. Give paths, PIL images or numpy arrays.")
        elif is_table or Path(source).is_dir() or (not are_files and str(source).lower().endswith(HOLDS_IMAGES)):
            listing = read_listing(source, "the table of images", choice or Choice(), False, root_of(source))
            images += [item.rooted_at(listing.root) for item in listing.items]
            skipped += [(Item(path).rooted_at(listing.root).path, reason) for path, reason in listing.skipped]
        else:
            images.append(Item(os.fspath(source)))
    return images, skipped


def list_every_image(given: Any) -> list[ImageLike | Item]:
    """For callers whose answers must line up with what they gave, so that no image may be left out.

    An empty box shows nothing, and most large sets of annotations have a few.
    """
    images, skipped = list_images(given)
    if unreadable := [(path, reason) for path, reason in skipped if reason != EMPTY_BOX]:
        raise UnreadableImage(*unreadable[0])
    if skipped:
        warnings.warn(f"Left out {len(skipped)} empty box(es), such as that of {skipped[0][0]}.", stacklevel=3)
    return images


def _entries_in_file(path: Path, choice: Choice, labelled: bool, root: Path | None) -> tuple[list[Entry], Finder]:
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        root, entries = yolo_entries(path)
        return entries, Finder(root)
    refuse_archive(path)
    if has_image_suffix(path.name):
        raise UserError(f"{path} is a file of one image. Give a folder of images, or a table of them.")
    finder = Finder(root or path.parent, path.stem)
    if path.suffix.lower() in (".json", ".jsonl"):
        return _entries_in_json(path, finder, choice, labelled)
    return entries_in(table_in_text(path, finder), finder, choice, labelled), finder


def _entries_in_json(path: Path, finder: Finder, choice: Choice, labelled: bool) -> tuple[list[Entry], Finder]:
    try:
        data = path.read_bytes()
        content = (
            [json.loads(line) for line in data.splitlines() if line.strip()]
            if path.suffix == ".jsonl"
            else json.loads(data)
        )
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Mend it, or export it again.") from error
    if isinstance(content, list):  # the rows of a table
        return entries_in(table_in_memory(content, str(path)), finder, choice, labelled), finder
    images = content.get("images") if isinstance(content, dict) else None
    if not (isinstance(images, list) and images and isinstance(images[0], dict)):
        raise UserError(f"{path} lists no images. Give a COCO file with its images, or a MegaDetector result.")
    kind, read = ("COCO", coco_entries) if "file_name" in images[0] else ("MegaDetector", megadetector_entries)
    try:
        entries = read(content, path)
        root = Path(content["info"].get("image_root", "")) if isinstance(content.get("info"), dict) else Path()
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is not in {kind}'s format: {problem}. Mend it, or export it again.") from error
    return entries, Finder(root) if root.is_absolute() and root.is_dir() else finder
