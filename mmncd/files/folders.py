"""The one folder scanner: which files are images, and which folders are classes."""

import errno
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.formats import HEADER_BYTES, image_format

SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"),
    *("heic", "heif", "hif", "avif", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm"),
}
# Pictures that the reader cannot decode. Unlike other files, they are not passed over in silence.
UNSUPPORTED = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".jxl", ".psd", ".svg", ".dcm")
# Left behind by archivers, file servers and operating systems.
JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


def scan_images(root: str | Path) -> list[str]:
    """List the images (one at least) at any depth under `root`, as sorted POSIX paths relative to it."""
    root = Path(root)
    if not os.path.lexists(root):
        raise UserError(f"{root} does not exist. Check the path.")
    if root.is_file():
        raise UserError(f"{root} is a file. Give a folder of images.")
    try:
        paths = sorted(_walk(os.fspath(root), "", frozenset()))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UserError(f"{error.filename} is a symbolic link in a loop. Remove the link.") from error
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Mend or move it.") from error
    if unsupported := [path for path in paths if path.lower().endswith(UNSUPPORTED)]:
        paths = [path for path in paths if not path.lower().endswith(UNSUPPORTED)]
        _left_out(unsupported, "file(s)", root, "must be converted to JPEG or PNG first")
    if not paths:
        raise UserError(
            f"There are no images in {root}. Give a folder of JPEG, PNG, WebP, TIFF, HEIC, BMP or GIF files."
        )
    return paths


def scan_classes(root: str | Path) -> dict[str, list[str]]:
    """Map each folder of `root` that holds images, by sorted name, to their paths relative to `root`."""
    classes: dict[str, list[str]] = {}
    loose: list[str] = []
    for path in scan_images(root):
        name, slash, _ = path.partition("/")
        (classes.setdefault(name, []) if slash else loose).append(path)
    if not classes:
        raise UserError(f"{root} has images but no class folders. Put each class in a folder of its name.")
    if loose:
        _left_out(loose, "image(s)", root, "are in no class folder")
    folders = {path.name for path in Path(root).iterdir() if path.is_dir() and not is_junk(path.name)}
    if empty := sorted(folders - classes.keys()):
        _left_out(empty, "folder(s)", root, "hold no image")
    return dict(sorted(classes.items()))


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
    _, dot, suffix = entry.name.lower().rpartition(".")
    if dot and (suffix in SUFFIXES or f".{suffix}" in UNSUPPORTED):
        return True
    if (dot and suffix.isalpha()) or not entry.is_file():
        return False
    try:
        with Path(entry.path).open("rb") as file:
            return image_format(file.read(HEADER_BYTES)) is not None
    except OSError:
        return False
