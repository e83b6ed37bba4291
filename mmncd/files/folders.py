"""The one folder scanner: which files are images, and which folders are classes."""

import errno
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from mmncd.errors import UserError
from mmncd.files.companions import IMAGES, companions
from mmncd.files.kinds import NOTES, SUFFIXES, is_junk, refuse_archive, suffix_of, why_unread
from mmncd.files.limits import MAX_DEPTH, MAX_ROUTES, MAX_ROWS, require_within

_SPLIT = r"(train|val|dev|eval|test)(?:ing|id|idation)?(?:[ _-]?(?:\d+|set|data|images|labels))?"
MAX_REASONS = 4  # that are spelt out

LeftOut = list[tuple[str, str]]  # paths and reasons


class Tree(NamedTuple):
    """A folder's files at any depth, as sorted POSIX paths from `root`."""

    root: Path
    images: list[str]  # one at least
    notes: list[str]  # tables, annotations and other text
    left_out: LeftOut


def scan(root: Path) -> Tree:
    """A file with an image's suffix counts as one, so that a damaged image is reported when it is read."""
    if not os.path.lexists(root):
        raise UserError(f"{root} does not exist. Check the path.")
    if root.is_file():
        refuse_archive(root)
        raise UserError(f"{root} is a file. Give a folder of images.")
    images, notes, left_out = [], [], []
    for path in walk(root):
        if (suffix := suffix_of(path)) in NOTES:
            notes.append(path)
        elif suffix in SUFFIXES or (reason := why_unread(root / path)) is None:
            images.append(path)
        elif reason:
            left_out.append((path, reason))
    if not images:
        remedy = in_words(left_out) or "Give a folder that holds JPEG, PNG, WebP, TIFF, HEIC, BMP or GIF files."
        raise UserError(f"There are no images in {root}. {remedy}")
    others = companions(images)
    return Tree(root, [path for path in images if path not in others], notes, [*left_out, *others.items()])


def walk(root: Path) -> list[str]:
    """Every file but junk, as `Tree` has them."""
    try:
        paths = sorted(islice(_walk(os.fspath(root), "", (), Counter()), MAX_ROWS + 1))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UserError(f"{error.filename} is a symbolic link in a loop. Remove the link.") from error
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Mend or move it.") from error
    require_within(MAX_ROWS, len(paths), "files", root)
    return paths


def classes_in(tree: Tree, join_splits: bool) -> tuple[dict[str, list[str]], LeftOut]:
    """The images of each class folder, by sorted name, and all that is left out.

    With `join_splits`, the class folders may lie within splits such as train and test.
    """
    root, classes = tree.root, dict[str, list[str]]()
    depth, splits = _find_splits(root, tree.images) if join_splits else (0, set())
    left_out, parents = list(tree.left_out), set()
    for path in tree.images:
        parts = path.split("/")
        # An archive may repeat its split's name, as in seg_train/seg_train. Unlabelled ones may lie in val/images.
        wrappers = {*parts[depth : depth + 1], "images"} if splits else set()
        if names := list(dropwhile(wrappers.__contains__, parts[depth if splits else 0 : -1])):
            classes.setdefault(names[0], []).append(path)
            parents.add("/".join(parts[: -len(names) - 1]))
        else:
            left_out.append((path, "it is in no class folder"))
    if all(re.fullmatch(rf"({_SPLIT}[ _-]?)?({IMAGES}|data|pics)", name.lower()) for name in classes):
        tables = [path for path in tree.notes if suffix_of(path) in ("csv", "tsv", "xlsx", "json", "jsonl")]
        raise UserError(
            f"{root} has images but no class folders. Put each class in a folder of its name, directly within it."
            + (f" If {root / tables[0]} labels them, give that file." if tables else "")
        )
    folders = {path for parent in parents for path in (root / parent).iterdir() if path.is_dir()}
    empty = sorted(path for path in folders if path.name not in classes and not is_junk(path.name))
    left_out += [(path.relative_to(root).as_posix(), "it is a folder with no photo") for path in empty]
    return dict(sorted(classes.items())), left_out


def in_words(left_out: Sequence[tuple[str, str]]) -> str:
    """The commonest reasons, each with its count and an example."""
    counts, examples = Counter(reason for _, reason in left_out), {why: path for path, why in reversed(left_out)}
    common = counts.most_common(MAX_REASONS)
    parts = [f"{examples[why]}{f' and {count - 1:,} like it' * (count > 1)}: {why}." for why, count in common]
    if rest := len(left_out) - sum(count for _, count in common):
        parts.append(f"{rest:,} more, for other reasons.")
    return f"Left out {len(left_out):,}. {' '.join(parts)}" if parts else ""


def split_of(name: str) -> str | None:
    """The kind of split, such as train or val, if such a word stands in `name`."""
    match = re.search(rf"(?<![a-z]){_SPLIT}(?![a-z])", name.lower())
    return match and match[1]


def _find_splits(root: Path, paths: list[str]) -> tuple[int, set[str]]:
    """The folders that are splits and not classes, and their depth below any folders that only wrap the rest."""
    folders = [folder.split("/") for folder in {path.rpartition("/")[0] for path in paths} if folder]
    for depth in range(max(map(len, folders), default=0)):
        names = {parts[depth] for parts in folders if len(parts) > depth}
        nested = {parts[depth] for parts in folders if len(parts) > depth + 1}
        splits = {name for name in names if split_of(name)}
        # "steam train" is a class. With a prefix, it takes two kinds of split to be sure.
        are_bare = all(re.fullmatch(_SPLIT, name.lower()) for name in names)
        if len(set(map(split_of, splits))) > 1 or (are_bare and nested):
            if others := nested - splits:
                raise UserError(
                    f"{root} holds both splits, such as {min(splits)}, and other folders, such as {min(others)}. "
                    "Give one split, or move the other folders away."
                )
            return depth, splits if nested or splits == names else set()
        if len(names) > 1:
            break
    return 0, set()


def _walk(folder: str, prefix: str, above: tuple[object, ...], visits: Counter[object]) -> Iterator[str]:
    # scandir and plain strings: a stat call or a Path for each of a million files would take minutes.
    status = Path(folder).stat()
    if (identity := (status.st_dev, status.st_ino)) in above:
        raise UserError(f"A symbolic link makes a loop: {folder} leads back above itself. Remove the link.")
    visits[identity] += 1
    require_within(MAX_ROUTES, visits[identity], "routes by which links lead to one folder", folder)
    require_within(MAX_DEPTH, len(above), "levels of folders", folder)
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not is_junk(entry.name)]
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, identity), visits)
        else:
            yield prefix + entry.name
