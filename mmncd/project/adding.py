"""How photos come into a project, and how it follows them when they move."""

import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from mmncd.discovery.options import UNLABELLED
from mmncd.embedding.keys import content_key, frame_key, item_key
from mmncd.errors import UserError
from mmncd.files.folders import in_words
from mmncd.files.images import UnreadableImage
from mmncd.listings.finding import spread
from mmncd.listings.items import IN_TWO_CLASSES, Item, Listing
from mmncd.project.batches import Batch, Batches
from mmncd.project.classes import Classes
from mmncd.project.project import Project

Known = tuple[Batch, Sequence[str]]  # the known photos, and the label of each


def as_batch(listing: Listing, keys: Sequence[bytes | UnreadableImage]) -> Known:
    """The items that can be used, and their labels if they have any. There must be a readable one of each class."""
    items, labels = listing.items, listing.labels
    damaged = {item.path: key.reason for item, key in zip(items, keys, strict=True) if not isinstance(key, bytes)}
    readable = {place: key for place, key in enumerate(keys) if isinstance(key, bytes)}
    damage = f" ({': '.join(list(damaged.items())[-1])})" if damaged else ""
    if lost := set(labels) - {labels[place] for place in readable if labels}:
        raise UserError(f"The known class {min(lost)} has no readable image{damage}. Give it one, or remove it.")
    if not readable:
        raise UserError(f"No image in {listing.root} can be read{damage}. Check the files.")
    # Only their content shows that files in two classes are one image.
    num_classes = Counter(key for key, _ in {(key, labels[place]) for place, key in readable.items() if labels})
    usable = {place: key for place, key in readable.items() if num_classes[key] < 2}
    if torn := [(str(items[place]), IN_TWO_CLASSES) for place in readable if place not in usable]:
        if not usable:
            raise UserError(f"Every image in {listing.root} is in more than one class. Keep each in one.")
        warnings.warn(f"{listing.root}: {in_words(torn)}", stacklevel=2)
    skipped, items = [*listing.skipped, *damaged.items(), *torn], [items[place] for place in usable]
    batch = Batch(listing.root.resolve(), items, list(usable.values()), skipped, listing.is_folder)
    return batch, [labels[place] for place in usable if labels]


def with_inputs(project: Project, known: Known, pile: Batch) -> Project:
    """As `discover` does: these replace the known photos and the first pile. Later batches stay."""
    later, rest = _found_again([*_tail(project.batches, pile), *project.batches.piles[1:]], pile)
    if project.is_reviewed or later:
        project = replace(project, classes=Classes(tuple(replace(item, is_new=True) for item in project.classes)))
    else:
        project = Project(notes=project.notes, settings=project.settings, step=project.step)
    return _with_known(project, *known, [rest if rest.items else project.batches.piles[0], *later])


def _tail(batches: Batches, pile: Batch) -> list[Batch]:
    """If the first batch may be several, whatever follows the `pile` within it was added."""
    if not (batches.piles and (first := batches.piles[0]).may_be_several):
        return []
    given = set(pile.keys)
    end = max((place for place, key in enumerate(first.keys) if key in given), default=len(first.keys))
    tail = _part(replace(first, may_be_several=False, skipped=()), [place > end for place in range(len(first.keys))])
    return [tail] if tail.items else []


def with_more_known(project: Project, batch: Batch, labels: Sequence[str]) -> Project:
    """KNOWN as it is now. A photo that it no longer lists stays, since its drive may only be away."""
    before, listed = project.batches.known, set(batch.keys)
    torn = {batch.file(name) for name, reason in batch.skipped if reason == IN_TWO_CLASSES}
    pairs = zip(before.items, before.keys, strict=True)
    gone = _part(before, [key not in listed and before.file(str(item)) not in torn for item, key in pairs])
    items = [*batch.items, *gone.moved(gone.files(), batch.root).items]
    batch = replace(batch, items=items, keys=[*batch.keys, *gone.keys], labels=gone.labels, source=before.source)
    return _with_known(project, batch, labels, project.batches.piles)


def _with_known(project: Project, batch: Batch, labels: Sequence[str], piles: Sequence[Batch]) -> Project:
    """`labels` are those of the first items. Any others have their classes in `batch` already."""
    classes, numbers, before = project.classes, {}, project.batches.known
    rows = [project.batches.row_of.get(key, -1) for key in batch.keys]
    votes = Counter(zip(labels, np.r_[project.ids, UNLABELLED][rows].tolist(), strict=False))
    for label in dict.fromkeys(labels):
        # One class's label may have become another's name. Then the photos tell which is meant.
        is_name = votes[label, classes.find(label)] > votes[label, classes.find(label, label_first=True)]
        classes, numbers[label] = classes.with_known(label, label_first=not is_name)
    batch = replace(batch, labels=[*map(numbers.__getitem__, labels), *batch.labels])
    # A photo that has been put into a known class since it was answered is of that class.
    had = set(zip(before.keys, classes.roots[list(before.labels)].tolist(), strict=True))
    given = dict(set(zip(batch.keys, classes.roots[list(batch.labels)].tolist(), strict=True)) - had)
    answers = {key: given.get(key, number) for key, number in project.answers.items()}
    return replace(project, classes=classes, answers=answers).with_batches(batch, *piles)


def with_added(project: Project, batch: Batch) -> Project:
    """What is new in `batch` becomes the next batch. Photos that have only moved are found again."""
    piles, fresh = _found_again(project.batches.piles, batch)
    had = {key for pile in piles for key in pile.keys}
    if had.issuperset(fresh.keys):  # nothing, or a second copy of what is there
        return project.with_batches(project.batches.known, *piles)
    _refuse_old_frames(batch, had)
    project = replace(project, settings=project.settings.for_more_photos())
    return project.with_batches(project.batches.known, *piles, fresh)


def _found_again(piles: Sequence[Batch], batch: Batch) -> tuple[list[Batch], Batch]:
    """The `piles`, with those of their photos that have moved into `batch` followed there, and the rest of `batch`."""
    had, files = {pair for pile in piles for pair in _placed(pile)}, batch.files()
    is_fresh, homes, followed = [pair not in had for pair in _placed(batch)], defaultdict(list), []
    for place in compress(range(len(files)), is_fresh):
        homes[batch.keys[place]].append(place)
    for pile in piles:
        there = pile.files()
        for row, key in enumerate(pile.keys):
            if homes.get(key) and not _is_at(there[row], pile.items[row], key):
                place = homes[key].pop(0)
                there[row], is_fresh[place] = files[place], False
        followed.append(pile.moved(there, _common_root(pile, there)))
    return followed, _part(batch, is_fresh)


def _refuse_old_frames(batch: Batch, had: set[bytes]) -> None:
    """Cameras reuse their file names, so a detector's file may be found to fit the frames of an earlier batch."""
    frames = {frame_key(key): file for key, file in zip(batch.keys, batch.files(), strict=True)}
    agreed, earlier = {frame_key(key) for key in batch.keys if key in had}, set(map(frame_key, had))
    redrawn = [file for frame, file in frames.items() if frame in earlier and frame not in agreed]
    if 2 * len(redrawn) > len(frames) - len(agreed):
        raise UserError(
            f"These boxes would be cut from frames that an earlier batch has with other boxes, such as {redrawn[0]}. "
            "Put the file of boxes into the folder of its own frames."
        )


def follow(old: Path, new: Path, path: str) -> str:
    """Where `path` is, once the folder `old` has become `new`. All three are real."""
    return str(new / Path(path).relative_to(old)) if Path(path).is_relative_to(old) else path


def relocated(batches: Batches, old: Path, new: Path) -> tuple[list[Batch], int]:
    """With all that was within `old` at the same place within `new`, and the number of items that this is."""
    moved, count, wanted = [], 0, []
    for batch in batches.entries:
        before = batch.files()
        files = [follow(old, new, file) for file in before]
        rows = [row for row, file in enumerate(files) if file != before[row]]
        wanted += [files[row] for row in rows[:1]]
        # A camera's card may have held several batches in turn, of which only one has gone to `new`.
        if any(_is_at(files[row], batch.items[row], batch.keys[row]) for row in spread(rows)):
            batch, count = batch.moved(files, Path(follow(old, new, str(batch.root)))), count + len(rows)
        moved.append(batch)
    if not wanted:
        roots = ", ".join(dict.fromkeys(str(batch.root) for batch in batches.entries if batch.items))
        raise UserError(f"No photo of this result would move from {old} to {new}. They were last seen in: {roots}")
    if not count:
        raise UserError(f"{new} does not hold those photos: {wanted[0]} is missing or another one. Check NEW.")
    return moved, count


def _is_at(file: str, item: Item, key: bytes) -> bool:
    try:
        return item_key(content_key(file), item.box) == key
    except UnreadableImage:
        return False


def _placed(batch: Batch) -> list[tuple[str, bytes]]:
    """Each item's real file, and its content."""
    real = cache(os.path.realpath)
    files = (f"{real(folder)}{os.sep}{name}" for folder, name in map(os.path.split, batch.files()))
    return list(zip(files, batch.keys, strict=True))


def _part(batch: Batch, chosen: Sequence[bool]) -> Batch:
    items, keys = list(compress(batch.items, chosen)), list(compress(batch.keys, chosen))
    return replace(batch, items=items, keys=keys, labels=list(compress(batch.labels, chosen)))


def _common_root(batch: Batch, files: Sequence[str]) -> Path:
    """The folder from which most of the batch's paths lead to their one of `files`."""
    tails = (os.sep + os.path.normpath(item.path) for item in batch.items)
    roots = Counter(file.removesuffix(tail) for file, tail in zip(files, tails, strict=True) if file.endswith(tail))
    return Path(roots.most_common(1)[0][0] or os.sep) if roots else batch.root
