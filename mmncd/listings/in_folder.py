"""What a folder is: images with a file of boxes each, class folders, or a plain tree of images."""

from dataclasses import replace
from pathlib import Path

from mmncd.files.folders import Tree, classes_in, scan
from mmncd.listings.annotated import refuse_annotated
from mmncd.listings.entries import NO_BOX, Entry, Parsed
from mmncd.listings.finding import Finder
from mmncd.listings.items import Item, Listing
from mmncd.listings.resolving import to_listing
from mmncd.listings.sidecars import FORMATS, sidecar_entries
from mmncd.listings.yolo import yolo_entries


def read_folder(root: Path, labelled: bool) -> Listing:
    tree = scan(root)
    if parsed := _boxes_beside(tree):
        listing = to_listing(str(root), parsed, Finder(root, search=False), labelled)
        return replace(listing, left_out=[*listing.left_out, *tree.left_out], is_folder=True)
    refuse_annotated(tree, labelled)
    if not labelled:
        return Listing(root, list(map(Item, tree.images)), (), "a folder of images", tree.left_out, is_folder=True)
    classes, left_out = classes_in(tree, join_splits=True)
    items = [Item(file) for files in classes.values() for file in files]
    labels = [label for label, files in classes.items() for _ in files]
    return Listing(root, items, labels, "class folders", left_out, is_folder=True)


def _boxes_beside(tree: Tree) -> Parsed | None:
    """A tool such as labelImg changes its format at a click, so each image takes the first that it has."""
    found = {form.name: sidecar_entries(tree, form) for form in FORMATS} | {"YOLO": yolo_entries(tree)}
    entries, covered = list[Entry](), set[str]()
    for more in filter(None, found.values()):
        entries += [entry for entry in more if entry.cell not in covered]
        covered.update(entry.cell for entry in more)
    if not (names := [name for name, more in found.items() if more is not None]):
        return None
    empty = [Entry(image, image, left_out=NO_BOX) for image in tree.images if image not in covered]
    return Parsed(f"a {' and '.join(names)} data set", entries + empty)
