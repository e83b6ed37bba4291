"""The one folder scanner: which files are images, and which folders are classes."""

import errno
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.formats import HEADER_BYTES, image_format

SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"),
    *("heic", "heif", "hif", "avif", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm"),
}
# Files that hold pictures which the reader cannot get at. Unlike other files, they are not passed over in silence.
UNSUPPORTED = {
    "be converted to JPEG or PNG": (
        *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"),
        *(".jxl", ".psd", ".svg", ".dcm"),
    ),
    "be unpacked": (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".7z", ".rar"),
    "have their frames saved as images": (".mp4", ".mov", ".avi", ".mkv"),
}
SPLITS = {"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"}
LISTING_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".yaml", ".yml")
# Left behind by archivers, file servers and operating systems.
JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}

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
    return _by_folder(Path(root), scan_images(root), 0)


def scan_known(root: Path) -> dict[str, list[str]]:
    """As `scan_classes`, but the class folders may lie within splits such as train and test, which are joined."""
    paths = scan_images(root)
    return _by_folder(root, paths, _depth_of_classes(root, paths))


def walk(root: Path) -> list[str]:
    """What `scan_images` finds, with the unsupported files and without a word about them."""
    try:
        return sorted(_walk(os.fspath(root), "", frozenset()))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UserError(f"{error.filename} is a symbolic link in a loop. Remove the link.") from error
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Mend or move it.") from error


def refuse_archive(path: Path) -> None:
    if path.name.lower().endswith(UNSUPPORTED["be unpacked"]):
        raise UserError(f"{path} is an archive, so unpack it and give the folder.")


def has_image_suffix(name: str) -> bool:
    _, dot, suffix = name.lower().rpartition(".")
    return bool(dot) and suffix in SUFFIXES


def _depth_of_classes(root: Path, paths: list[str]) -> int:
    """How many folders lie between `root` and the classes: any that only wrap the rest, and then the splits."""
    folders = [folder.split("/") for folder in {path.rpartition("/")[0] for path in paths} if folder]
    for depth in range(max(map(len, folders), default=0)):
        names = {parts[depth] for parts in folders if len(parts) > depth}
        splits = {name for name in names if _is_split(name)}
        classes = {name: {parts[depth + 1] for parts in folders if parts[depth:-1][:1] == [name]} for name in splits}
        if splits == names and any(classes.values()):
            return depth + 1
        if splits == names and len(names) > 1:
            raise UserError(_no_classes(root))
        if sum(map(bool, classes.values())) > 1:
            raise UserError(
                f"{root} holds both splits, such as {min(splits)}, and other folders, such as {min(names - splits)}. "
                "Give one split, or move the other folders away."
            )
        if len(names) > 1:
            break
    return 0


def _is_split(name: str) -> bool:
    """Also with a year or a prefix, as train2017 and seg_test have."""
    return bool(re.fullmatch(rf"(\w+[ _-])?({'|'.join(SPLITS)})([ _-]?(\d*|set|data|images))", name.lower()))


def _by_folder(root: Path, paths: list[str], depth: int) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    loose: list[str] = []
    for path in paths:
        parts = path.split("/", depth + 1)
        (classes.setdefault(parts[depth], []) if len(parts) > depth + 1 else loose).append(path)
    if not classes:
        raise UserError(_no_classes(root))
    if loose:
        _left_out(loose, "image(s)", root, "are in no class folder")
    parents = {root.joinpath(*files[0].split("/")[:depth]) for files in classes.values()}
    folders = {path.name for parent in parents for path in parent.iterdir() if path.is_dir() and not is_junk(path.name)}
    if empty := sorted(folders - classes.keys()):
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
