"""Writing images into one folder per class, whatever the classes and the files are called."""

import os
import re
import shutil
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from tqdm import tqdm

from mmncd.errors import UserError
from mmncd.files.folders import is_junk
from mmncd.files.safe import locked
from mmncd.files.tables import read_table, write_table

FORBIDDEN = re.compile(r'[/\\\0-\x1f<>:"|?*]|[. ]$' if os.name == "nt" else r"[/\\\0]")
MAX_NAME_BYTES = 230  # file systems allow 255, and a suffix and a number may follow
MANIFEST, SKIPPED = "manifest.csv", "skipped.csv"
COLUMNS = ("path", "original", "label")


def write_class_folders(
    out: Path, images: Sequence[tuple[Path, str]], skipped: Sequence[tuple[str, str]], link: bool
) -> dict[str, int]:
    """Fill a hidden folder, which becomes `out` once it is complete. Return the number of images in each folder."""
    out = out.resolve()
    # An existing folder may be a mount point or the current folder, so it is filled, not replaced.
    existed, wanted = out.exists(), sorted([str(file.resolve()), label] for file, label in images)
    work = (out if existed else out.parent) / f".{out.name}.partial"
    staging = work / "classes"
    # The manifest is written last and moved last. So a run that was killed while it moved has left it behind.
    goes_on = (staging / MANIFEST).exists() and sorted(read_table(staging / MANIFEST, COLUMNS[1:]).values()) == wanted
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
    return dict(Counter(path.partition("/")[0] for (path,) in read_table(out / MANIFEST, ["path"]).values()))


def _fill(staging: Path, images: Sequence[tuple[Path, str]], skipped: Sequence[tuple[str, str]], link: bool) -> None:
    classes, manifest = defaultdict(list), []
    for file, label in images:
        classes[label].append(file)
    staging.mkdir()
    with tqdm(desc="Linking" if link else "Copying", total=len(images), unit="image") as progress:
        # Names that need no change go first, so that they are never the ones to get a number.
        for name in sorted(classes, key=lambda name: (_safe_name(name) != name, name)):
            folder = _free_path(staging, _safe_name(name), "", count(1))
            folder.mkdir()
            if folder.name != name:
                warnings.warn(f"A folder cannot be called {name!r}, so it is {folder.name!r}.", stacklevel=2)
            numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
            for file in classes[name]:
                copy = _free_path(folder, _safe_name(file.stem), file.suffix, numbers[file.name])
                (os.symlink if link else shutil.copyfile)(file.resolve(), copy)
                manifest.append((f"{folder.name}/{copy.name}", str(file.resolve()), name))
                progress.update()
    if skipped:
        write_table(staging / SKIPPED, ["path", "reason"], skipped)
    write_table(staging / MANIFEST, COLUMNS, manifest)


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
