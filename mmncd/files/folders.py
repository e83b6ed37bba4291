"""The one folder scanner: which files are images, and which folders are classes."""

import errno
import os
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import dropwhile
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.formats import HEADER_BYTES, image_format

SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"),
    *("heic", "heif", "hif", "avif", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm"),
}
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".7z", ".rar")
# Files that hold pictures which the reader cannot get at. Unlike other files, they are not passed over in silence.
UNSUPPORTED = {
    "be converted to JPEG or PNG": (
        *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"),
        *(".jxl", ".psd", ".svg", ".dcm"),
    ),
    "be unpacked": ARCHIVES,
    "have their frames saved as images": (".mp4", ".mov", ".avi", ".mkv"),
}
# Left behind by archivers, file servers and operating systems.
JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}

_SPLIT = r"(train|val|dev|eval|test)(?:ing|id|idation)?(?:[ _-]?(?:\d+|set|data|images|labels))?"
_REPORTED = tuple(suffix for suffixes in UNSUPPORTED.values() for suffix in suffixes)


def scan_images(root: str | Path) -> list[str]:
    """List the images (one at least) at any depth under `root`, as sorted POSIX paths relative to it."""
    root = Path(root)
    if not os.path.lexists(root):
        raise UserError(f"{root} does not exist. Check the path.")
    if root.is_file():
        refuse_archive(root)
        raise UserError(f"{root} is a file. Give a folder of images.")
    paths = walk(root)
    images = [path for path in paths if not path.lower().endswith(_REPORTED)]
    for remedy, suffixes in UNSUPPORTED.items():
        if others := [path for path in paths if path.lower().endswith(suffixes)]:
            if not images:
                raise UserError(f"There are no images in {root}. Files such as {others[0]} must {remedy} first.")
            _left_out(others, "file(s)", root, f"must {remedy} first")
    if not images:
        raise UserError(
            f"There are no images in {root}. Give a folder of JPEG, PNG, WebP, TIFF, HEIC, BMP or GIF files."
        )
    return images


def scan_classes(root: str | Path) -> dict[str, list[str]]:
    """Map each folder of `root` that holds images, by sorted name, to their paths relative to `root`."""
    return _by_folder(Path(root), scan_images(root), lambda parts: 0)


def scan_known(root: Path) -> dict[str, list[str]]:
    """As `scan_classes`, but the class folders may lie within splits such as train and test, which are joined."""
    paths = scan_images(root)
    depth, splits = _find_splits(root, paths)

    def depth_of_class(parts: list[str]) -> int:
        # An archive may repeat its split's name, as in seg_train/seg_train. Unlabelled ones may lie in val/images.
        inner = dropwhile(lambda place: parts[place] in (parts[depth], "images"), range(depth, len(parts) - 1))
        return next(inner, len(parts)) if splits else 0

    return _by_folder(root, paths, depth_of_class)


def walk(root: Path) -> list[str]:
    """What `scan_images` finds, with the unsupported files and without a word about them."""
    try:
        return sorted(_walk(os.fspath(root), "", frozenset()))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UserError(f"{error.filename} is a symbolic link in a loop. Remove the link.") from error
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Mend or move it.") from error


def refuse_archive(path: Path) -> None:
    if path.name.lower().endswith(ARCHIVES):
        raise UserError(f"{path} is an archive, so unpack it and give the folder.")


def has_image_suffix(name: str) -> bool:
    _, dot, suffix = name.lower().rpartition(".")
    return bool(dot) and suffix in SUFFIXES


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


def _by_folder(root: Path, paths: list[str], depth_of_class: Callable[[list[str]], int]) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    loose, parents = [], set()
    for path in paths:
        parts = path.split("/")
        if (depth := depth_of_class(parts)) < len(parts) - 1:
            classes.setdefault(parts[depth], []).append(path)
            parents.add("/".join(parts[:depth]))
        else:
            loose.append(path)
    if not classes:
        raise UserError(_no_classes(root))
    if loose:
        _left_out(loose, "image(s)", root, "are in no class folder")
    folders = {path.name for parent in parents for path in (root / parent).iterdir() if path.is_dir()}
    if empty := sorted(name for name in folders - classes.keys() if not is_junk(name)):
        _left_out(empty, "folder(s)", root, "hold no image")
    return dict(sorted(classes.items()))


def _no_classes(root: Path) -> str:
    tables = (path for pattern in ("*", "*/*") for path in sorted(root.glob(pattern)))
    table = next((path for path in tables if path.suffix in (".csv", ".json")), None)
    other_way = f" If {table} labels them, give that file." if table else ""
    return f"{root} has images but no class folders. Put each class in a folder of its name.{other_way}"


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in JUNK


def _left_out(paths: list[str], kind: str, root: str | Path, why: str) -> None:
    warnings.warn(f"Left out {len(paths)} {kind} in {root}, such as {paths[0]}: they {why}.", stacklevel=3)


def _walk(folder: str, prefix: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[str]:
    # scandir and plain strings: a stat call or a Path for each of a million files would take minutes.
    status = Path(folder).stat()
    identity = (status.st_dev, status.st_ino)
    if identity in ancestors:
        raise UserError(f"A symbolic link makes a loop: {folder} leads back above itself. Remove the link.")
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not is_junk(entry.name)]
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {identity})
        elif _is_image(entry):
            yield prefix + entry.name


def _is_image(entry: os.DirEntry[str]) -> bool:
    """Go by the suffix, so that a damaged image is reported later. Without one, look inside."""
    _, dot, suffix = entry.name.rpartition(".")
    if has_image_suffix(entry.name) or entry.name.lower().endswith(_REPORTED):
        return True
    if (dot and suffix.isalpha()) or not entry.is_file():
        return False
    try:
        with Path(entry.path).open("rb") as file:
            return image_format(file.read(HEADER_BYTES)) is not None
    except OSError:
        return False
