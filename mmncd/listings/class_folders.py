"""Writing images into one folder per class, whatever the classes and the files are called."""

import os
import re
import shutil
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from mmncd.errors import UserError
from mmncd.files.images import read_image
from mmncd.files.kinds import is_junk
from mmncd.files.safe import locked
from mmncd.files.tables import read_table, write_columns, write_table
from mmncd.listings.items import BOX_COLUMNS, Item, box_columns

FORBIDDEN = re.compile(r'[/\\\0-\x1f<>:"|?*]|[. ]$' if os.name == "nt" else r"[/\\\0]")
MAX_NAME_BYTES = 225  # file systems allow 255, and a box, a number and a suffix may follow
MANIFEST, SKIPPED = "manifest.csv", "skipped.csv"
COLUMNS = ("path", "original", "label")


class Sorted(NamedTuple):
    item: Item
    label: str
    side: str = ""  # such as train: a folder above those of the classes


def write_class_folders(
    out: Path, images: Sequence[Sorted], skipped: Sequence[tuple[str, str]], link: bool
) -> dict[str, int]:
    """Fill a hidden folder, which becomes `out` once it is complete. Return the number of images by class folder."""
    out = out.resolve()
    # An existing folder may be a mount point or the current folder, so it is filled, not replaced.
    existed = out.exists()
    work = (out if existed else out.parent) / f".{out.name}.partial"
    staging = work / "classes"
    # The manifest is written last and moved last. So a run that was killed while it moved has left it behind.
    goes_on = (staging / MANIFEST).exists() and _lists(staging / MANIFEST, images)
    if existed and not goes_on and any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise UserError(f"{out} is not empty, and export replaces nothing. Choose a new folder.")
    with locked(work):
        try:
            if not goes_on:
                shutil.rmtree(staging, ignore_errors=True)
                _fill(staging, images, skipped, link)
            if existed:
                for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == MANIFEST):
                    entry.rename(out / entry.name)
            else:
                staging.rename(out)
        except OSError as error:
            raise UserError(f"Cannot export to {out}: {error}. Make room or mend that, then run again.") from error
        finally:
            if not (staging / MANIFEST).exists():
                shutil.rmtree(work, ignore_errors=True)
    return dict(Counter(path.split("/")[-2] for (path,) in read_table(out / MANIFEST, ["path"]).values()))


def _lists(manifest: Path, images: Sequence[Sorted]) -> bool:
    wanted = ([os.path.realpath(path), label, *(box.cells() if box else [""] * 4)] for (path, box), label, _ in images)
    return sorted(read_table(manifest, COLUMNS[1:], BOX_COLUMNS).values()) == sorted(wanted)


def _fill(staging: Path, images: Sequence[Sorted], skipped: Sequence[tuple[str, str]], link: bool) -> None:
    staging.mkdir()
    # Every side gets every class's folder, so that a loader numbers the classes alike on all.
    labels, frames, manifest = {image.label for image in images}, defaultdict(list), []
    folders = {side: _make_folders(staging / side, labels) for side in {image.side for image in images}}
    for image in images:
        frames[image.item.path].append(image)
    numbers: dict[tuple[Path, str], Iterator[int]] = defaultdict(lambda: count(1))
    with tqdm(desc="Linking" if link else "Copying", total=len(images), unit="image") as progress:
        for path, members in frames.items():
            file, frame = Path(path), cache(read_image)
            for item, label, side in members:
                # PNG, so that a small crop loses nothing to a second compression.
                stem, suffix = _safe_name(file.stem), ".png" if item.box else file.suffix
                stem += "_{:.0f}_{:.0f}".format(*item.box) if item.box else ""
                copy = _free_path(folders[side][label], stem, suffix, numbers[folders[side][label], stem + suffix])
                if item.box:
                    item.box.crop(frame(path)).save(copy, compress_level=1)
                else:
                    (os.symlink if link else shutil.copyfile)(file.resolve(), copy)
                manifest.append(((copy.relative_to(staging).as_posix(), str(file.resolve()), label), item))
                progress.update()
    if skipped:
        write_table(staging / SKIPPED, ["path", "reason"], skipped)
    manifest.sort(key=lambda pair: pair[0][2])
    rows, items = [row for row, _ in manifest], [item for _, item in manifest]
    write_columns(staging / MANIFEST, dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)) | box_columns(items))


def _make_folders(parent: Path, names: set[str]) -> dict[str, Path]:
    folders = {}
    # Names that need no change go first, so that they are never the ones to get a number.
    for name in sorted(names, key=lambda name: (_safe_name(name) != name, name)):
        folders[name] = folder = _free_path(parent, _safe_name(name), "", count(1))
        folder.mkdir(parents=True)
        if folder.name != name:
            warnings.warn(f"A folder cannot be called {name!r}, so it is {folder.name!r}.", stacklevel=2)
    return folders


def _safe_name(name: str) -> str:
    """Make one path component, which is not one of our tables, and which the scanner will not pass over."""
    name = FORBIDDEN.sub("_", name)
    while len(os.fsencode(name)) > MAX_NAME_BYTES:
        name = name[:-1]
    return f"_{name}" if is_junk(name) or name.lower() in (MANIFEST, SKIPPED) else name


def _free_path(folder: Path, stem: str, suffix: str, numbers: Iterator[int]) -> Path:
    """Ask the file system, since it alone knows whether `Cat` and `cat` are the same name."""
    paths = (folder / (f"{stem}{suffix}" if n == 1 else f"{stem} ({n}){suffix}") for n in numbers)
    return next(path for path in paths if not path.exists())
