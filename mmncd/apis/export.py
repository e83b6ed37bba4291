"""Sort a result's images into class folders."""

import logging
import os
import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tqdm import tqdm

from mmncd.errors import UserError
from mmncd.files.folders import is_junk
from mmncd.files.safe import locked
from mmncd.files.tables import read_table
from mmncd.results.folder import ASSIGNMENTS, SOURCES, SUMMARY, check_output, read_names_for, read_sources, read_summary

FORBIDDEN = re.compile(r'[/\\\0-\x1f<>:"|?*]|[. ]$' if os.name == "nt" else r"[/\\\0]")
MAX_NAME_BYTES = 230  # file systems allow 255, and a suffix and a number may follow

logger = logging.getLogger(__name__)


def export(result: str | Path, out: str | Path, *, names: str | Path | None = None) -> dict[str, int]:
    """Copy the known images and the pile into one folder per class, ready to be the next run's known classes.

    Args:
        result: The folder that `discover` wrote.
        out: A new or empty folder. Nothing is ever replaced, since people correct these folders by hand.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.

    Returns:
        The number of images in each folder.
    """
    result, out = Path(result), Path(out)
    read_summary(result)
    sources = read_sources(result)
    rows = [row for row in read_table(result / ASSIGNMENTS, ["path", "label"]).values() if all(row)]
    known_rows = [[path, label] for label, paths in sources["known_images"].items() for path in paths]
    pile = _find_root(result, sources["pile"], rows)
    known = _find_root(result, sources["known"], known_rows)
    check_output(out, pile, *([] if sources["known_is_table"] else [known]))
    renamed = read_names_for(result / SUMMARY, Path(names), {label for _, label in known_rows + rows}) if names else {}

    images = [(known / path, label) for path, label in known_rows]
    labelled = {file.resolve() for file, _ in images}  # an image that is in both keeps its given label
    images += [(pile / path, label) for path, label in rows if (pile / path).resolve() not in labelled]
    classes: dict[str, list[Path]] = {}
    for file, label in images:
        classes.setdefault(renamed.get(label, label), []).append(file)

    sizes = {}
    with _write_folder(out) as staging, tqdm(desc="Copying", total=len(images), unit="image") as progress:
        # Names that need no change go first, so that they are never the ones to get a number.
        for name in sorted(classes, key=lambda name: (_safe_name(name) != name, name)):
            folder = _free_path(staging, _safe_name(name), "", count(1))
            folder.mkdir()
            if folder.name != name:
                warnings.warn(f"A folder cannot be called {name!r}, so it is {folder.name!r}.", stacklevel=2)
            numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
            for file in classes[name]:
                copy = _free_path(folder, _safe_name(file.stem), file.suffix, numbers[file.name])
                shutil.copyfile(file, copy)
                progress.update()
            sizes[folder.name] = len(classes[name])
    logger.info("Copied %d images into %d class folders in %s.", len(images), len(sizes), out)
    return sizes


def _find_root(result: Path, places: list[str], rows: list[list[str]]) -> Path:
    """Find the first of `places` that holds all the images."""
    missing = []
    for place in places:
        root = (result / place).resolve()
        missing.append([root / path for path, _ in rows if not (root / path).is_file()])
        if not missing[-1]:
            return root
    fewest = min(reversed(missing), key=len)
    raise UserError(
        f"{len(fewest)} image(s) are gone, such as {fewest[0]}. Run `mmncd discover` again, "
        f"or, if their folder has moved, correct its path in {result / SOURCES}."
    )


def _safe_name(name: str) -> str:
    """Make one path component, which the scanner will not pass over as hidden or as junk."""
    name = FORBIDDEN.sub("_", name)
    while len(os.fsencode(name)) > MAX_NAME_BYTES:
        name = name[:-1]
    return f"_{name}" if is_junk(name) else name


def _free_path(folder: Path, stem: str, suffix: str, numbers: Iterator[int]) -> Path:
    """Ask the file system, since it alone knows whether `Cat` and `cat` are the same name."""
    paths = (folder / (f"{stem}{suffix}" if n == 1 else f"{stem} ({n}){suffix}") for n in numbers)
    return next(path for path in paths if not path.exists())


@contextmanager
def _write_folder(out: Path) -> Iterator[Path]:
    """Give a hidden folder to fill, which becomes `out` once it is complete."""
    out = out.resolve()
    # An existing folder may be a mount point or the current folder, so it is filled, not replaced.
    existed = out.exists()
    work = (out if existed else out.parent) / f".{out.name}.partial"
    if existed and any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise UserError(f"{out} is not empty, and export replaces nothing. Choose a new folder.")
    staging = work / "classes"
    with locked(work):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
            staging.mkdir()
            yield staging
            if existed:
                for folder in list(staging.iterdir()):
                    folder.rename(out / folder.name)
            else:
                staging.rename(out)
        except OSError as error:
            raise UserError(f"Cannot export to {out}: {error}. Make room or mend that, then run again.") from error
        finally:
            shutil.rmtree(work, ignore_errors=True)
