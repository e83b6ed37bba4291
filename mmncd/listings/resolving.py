"""From a reader's entries to items: files that exist, boxes that lie within them, and one label for each."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import isfinite
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.folders import LeftOut, in_words
from mmncd.files.images import UnreadableImage
from mmncd.files.kinds import REASONS, suffix_of
from mmncd.files.names import same_name
from mmncd.listings.entries import Entry, Parsed
from mmncd.listings.finding import Finder, could_be
from mmncd.listings.items import IN_TWO_CLASSES, Item, Listing
from mmncd.listings.placing import is_cut_already, is_turned_unknowably, placed, read_layouts

NO_LABEL = "it has no label"
EMPTY_BOX = "its box is empty or lies outside the image"
ON_ITS_SIDE = "its boxes were drawn with width and height swapped, and the file does not say which way to turn it"
MAY_OVERHANG = 0.2  # the share of boxes that lie mostly outside their images, above which they must have been misread


def to_listing(source: str, parsed: Parsed, finder: Finder, labelled: bool) -> Listing:
    """A file that is not found is an error among `labelled` entries, and is skipped among others."""
    kind, entries = _above_threshold(parsed)
    if labelled:
        _refuse_nameless(source, entries)
        entries = [each if each.label or each.left_out else each._replace(left_out=NO_LABEL) for each in entries]
    root, paths = finder.find(entry.cell for entry in entries)
    wanted = [entry for entry in entries if not entry.left_out]
    left_out = [(_named(entry, paths), entry.left_out) for entry in entries if entry.left_out]
    missing, found = (
        [each for each in wanted if each.cell not in paths],
        [each for each in wanted if each.cell in paths],
    )
    if missing and (labelled or not found):
        raise UserError(
            f"{missing[0].place} of {source} names {missing[0].cell!r:.300}, which is not a file. Give paths in full, "
            f"or relative to {finder.folder.absolute()} or to the current folder."
        )
    _refuse_namesakes(found, finder)
    unreadable = [(entry.cell or f"({entry.place.lower()})", "there is no such file") for entry in missing]
    pairs = _as_items(source, found, root, paths, left_out, unreadable)
    pairs = _one_label_each(pairs, left_out) if labelled else pairs
    if not pairs:
        remedy = in_words([*left_out, *unreadable]) or "Check it, or leave it out."
        raise UserError(f"{source} has no {'labelled ' * labelled}image. {remedy}")
    if (path := paths[found[0].cell]) != found[0].cell.replace("\\", "/"):
        kind += f", taking {root / path} for {found[0].cell}"
    items, labels = [item for item, _ in pairs], [label for _, label in pairs if labelled]
    return Listing(root, items, labels, kind, list(dict.fromkeys(left_out)), list(dict.fromkeys(unreadable)))


def _above_threshold(parsed: Parsed) -> tuple[str, list[Entry]]:
    """Weak detections are far too many to list, so only a frame that has nothing else is."""
    kind, entries, threshold = parsed
    if all(entry.score is None for entry in entries):
        return kind, entries
    kept = [entry for entry in entries if entry.score is None or entry.score >= threshold]
    frames, reason = {entry.cell for entry in kept}, f"it has no box with a score of {threshold:g} or more"
    emptied = {each.cell: Entry(each.place, each.cell, left_out=reason) for each in entries if each.cell not in frames}
    if weak := len(entries) - len(kept):
        kind += f", with scores from {threshold:g} up ({weak:,} are lower)"
    return kind, [*kept, *emptied.values()]


def _named(entry: Entry, paths: Mapping[str, str]) -> str:
    path = paths.get(entry.cell, entry.cell)
    return f"{path} ({entry.place[0].lower()}{entry.place[1:]})".strip() if entry.region or not path else path


def _refuse_nameless(source: str, entries: Sequence[Entry]) -> None:
    """If one class's number has no name, the others may well have their neighbour's."""
    if entry := next((entry for entry in entries if entry.is_nameless), None):
        raise UserError(
            f"{source} gives {entry.cell} the class {entry.label}, which has no name. Check that its list of classes "
            "is whole, and that both count from the same number."
        )


def _refuse_namesakes(entries: Sequence[Entry], finder: Finder) -> None:
    """Cameras repeat their file names, so two rows with one bare name may well mean two photos."""
    for cell, count in Counter(entry.cell for entry in entries if not entry.region).items():
        if count > 1 and Path(cell).name == cell and len(files := finder.namesakes(cell)) > 1:
            raise could_be(cell, *files[:2])


def _as_items(
    source: str, entries: Sequence[Entry], root: Path, paths: Mapping[str, str], left_out: LeftOut, unreadable: LeftOut
) -> list[tuple[Item, str]]:
    """Each with its label. What cannot be used is added to the two lists."""
    boxes, pairs, overhanging = [entry for entry in entries if entry.region], [], []
    layouts = read_layouts(root, {paths[entry.cell] for entry in boxes})
    for entry in entries:
        path, region = paths[entry.cell], entry.region
        if reason := REASONS.get(suffix_of(path)):
            unreadable.append((path, reason))
        elif region is None:
            pairs.append((Item(path), entry.label))
        elif isinstance(layout := layouts[path], UnreadableImage):
            unreadable.append((path, layout.reason))
        elif not all(map(isfinite, [*region[:4], *(region.frame or ())])):
            raise UserError(f"{entry.place} of {source} has a box that is not four numbers. Mend it.")
        elif is_cut_already(region, layout):
            pairs.append((Item(path), entry.label))
        elif is_turned_unknowably(region, layout):
            left_out.append((path, ON_ITS_SIDE))
        else:
            box, share_within = placed(region, layout)
            overhanging += [entry] if share_within < 0.5 and min(region[2:4]) else []
            if share_within:
                pairs.append((Item(path, box), entry.label))
            else:
                left_out.append((_named(entry, paths), EMPTY_BOX))
    if overhanging:
        message = (
            f"{len(overhanging):,} of the {len(boxes):,} boxes of {source} lie mostly outside their image "
            f"({_named(overhanging[0], paths)}). Check whether their numbers are corners or sizes, and whether the "
            "images were resized."
        )
        if len(overhanging) > max(MAY_OVERHANG * len(boxes), 2):
            raise UserError(message)
        warnings.warn(message, stacklevel=2)
    return pairs


def _one_label_each(pairs: list[tuple[Item, str]], left_out: LeftOut) -> list[tuple[Item, str]]:
    labels: dict[Item, list[str]] = defaultdict(list)
    for item, label in pairs:
        labels[item].append(label)
    torn = {item: None for item, names in labels.items() if len(names) > 1 and len(set(map(same_name, names))) > 1}
    left_out += [(str(item), IN_TWO_CLASSES) for item in torn]
    return [(item, names[0]) for item, names in labels.items() if item not in torn]
