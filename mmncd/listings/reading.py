"""The one way in: whatever a user gives as known classes, as a pile or as images to classify."""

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
from mmncd.files.folders import LeftOut, classes_in, in_words, scan
from mmncd.files.images import ImageLike, UnreadableImage
from mmncd.files.kinds import ARCHIVES, has_image_suffix, suffix_of
from mmncd.listings.annotated import refuse_annotated
from mmncd.listings.columns import Choice, parse_table
from mmncd.listings.finding import Finder
from mmncd.listings.in_file import parse_file
from mmncd.listings.in_folder import read_folder
from mmncd.listings.in_memory import table_in_memory
from mmncd.listings.items import Item, Listing, has_boxes
from mmncd.listings.resolving import to_listing
from mmncd.listings.summary import summary_of

HOLDS_IMAGES = {"csv", "tsv", "txt", "xlsx", "xlsm", "xls", "json", "jsonl", "yaml", "yml", "xml", *ARCHIVES}

Source = str | os.PathLike[str] | Iterable[Any] | Mapping[Any, Any]

logger = logging.getLogger(__name__)


def read_listing(source: Source, name: str, choice: Choice, labelled: bool, root: Path | None = None) -> Listing:
    """Read `source`, and say what was understood. One in memory is called `name`. A table's paths start from `root`."""
    _say(listing := understand(source, name, choice, labelled, root), title_of(source, name))
    return listing


def scan_classes(root: str | Path) -> dict[str, list[str]]:
    """For a benchmark, whose splits must not be joined: each class folder's images, from `root`, by sorted name."""
    refuse_annotated(tree := scan(Path(root)), labelled=True)
    classes, left_out = classes_in(tree, join_splits=False)
    items = [Item(path) for paths in classes.values() for path in paths]
    labels = [name for name, paths in classes.items() for _ in paths]
    _say(Listing(Path(root), items, labels, "class folders", left_out), str(root))
    return classes


def _say(listing: Listing, title: str) -> None:
    logger.info(summary_of(listing, title))
    if listing.skipped:
        warnings.warn(f"{title}: {in_words(listing.skipped)}", stacklevel=4)


def title_of(source: Source, name: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else name


def understand(source: Source, name: str, choice: Choice, labelled: bool, root: Path | None = None) -> Listing:
    """As `read_listing`, without a word."""
    if not isinstance(source, str | os.PathLike):
        return _in_memory(source, name, choice, labelled)
    if not (path := Path(source)).is_file():
        return read_folder(path, labelled)
    return to_listing(str(path), *parse_file(path, choice, labelled, root), labelled)


def _in_memory(source: Source, name: str, choice: Choice, labelled: bool) -> Listing:
    finder, left_out = Finder(Path(), search=False), LeftOut()

    def images_in(folder: Path) -> list[str]:
        listing = read_folder(Path(folder), labelled=False)
        if has_boxes(listing.items):
            raise UserError(f"{folder} is {listing.kind}. Give it on its own, and not within a list or a mapping.")
        left_out.extend(_rooted(listing.left_out, listing.root))
        return [item.rooted_at(listing.root).path for item in listing.items]

    parsed = parse_table(table_in_memory(source, name, images_in), finder, choice, labelled)
    listing = to_listing(name, parsed, finder, labelled)
    return replace(listing, left_out=[*listing.left_out, *left_out])


def list_images(
    given: Any, choice: Choice | None = None, root_of: Callable[[Any], Path | None] = lambda table: None
) -> tuple[list[ImageLike | Item], LeftOut, LeftOut]:
    """Each image or box, with files as `Item`s; what is left out; and what is unreadable. A 4-D array is a batch."""
    is_table = hasattr(given, "columns") or isinstance(given, Mapping)
    is_single = isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 4) not in (1, 4)
    sources = [given] if is_table or is_single else list(given)
    if not is_table and any(isinstance(source, Mapping) for source in sources):  # the rows of a table
        sources, is_table = [sources], True
    # A shell's * gives a folder's tables and archives along with its images. They are then just files.
    are_files = any(isinstance(source, str | os.PathLike) and has_image_suffix(str(source)) for source in sources)
    images: list[ImageLike | Item] = []
    left_out, unreadable, num_single = LeftOut(), LeftOut(), 0
    for source in sources:
        if isinstance(source, Image.Image | np.ndarray):
            images.append(source)
        elif not (is_table or isinstance(source, str | os.PathLike)):
            raise UserError(f"A {type(source).__name__} is not an image. Give paths, PIL images or numpy arrays.")
        elif is_table or Path(source).is_dir() or (not are_files and suffix_of(str(source)) in HOLDS_IMAGES):
            listing = read_listing(source, "the table of images", choice or Choice(), False, root_of(source))
            images += [item.rooted_at(listing.root) for item in listing.items]
            left_out += _rooted(listing.left_out, listing.root)
            unreadable += _rooted(listing.unreadable, listing.root)
        else:
            images.append(Item(os.fspath(source)))
            num_single += 1
    if num_single:
        logger.info("Taking %d file(s) as single images.", num_single)
    return images, left_out, unreadable


def list_every_image(given: Any) -> list[ImageLike | Item]:
    """For callers whose answers must line up with what they gave, so that no row of a table may be missing."""
    images, _, unreadable = list_images(given)
    if unreadable:
        raise UnreadableImage(*unreadable[0])
    return images


def _rooted(skipped: Iterable[tuple[str, str]], root: Path) -> LeftOut:
    return [(Item(path).rooted_at(root).path, reason) for path, reason in skipped]
