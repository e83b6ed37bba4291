"""The folder that `discover` writes, and that `export` and `predict` read."""

import json
import os
import shutil
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.files.safe import locked, write_text
from mmncd.files.tables import read_names

FORMAT_VERSION = 2
COLUMNS = ("path", "label", "is_new", "confidence")
SKIPPED_COLUMNS = ("path", "reason")
ASSIGNMENTS, SKIPPED, REPORT = "assignments.csv", "skipped.csv", "report.html"
MODEL, INDEX, SOURCES, SUMMARY = "model.pth", "index.npz", "sources.json", "summary.json"
FILES = (ASSIGNMENTS, SKIPPED, REPORT, MODEL, INDEX, SOURCES, SUMMARY)  # the summary comes last, and marks the end


def class_labels(known: Collection[str], num_novel: int) -> list[str]:
    """The known names, then new_00, new_01, ..., less those that an earlier export made known classes."""
    novel = (label for number in count() if (label := f"new_{number:02}") not in known)
    return [*known, *islice(novel, num_novel)]


def table_row(path: str, label: str, is_new: bool, confidence: float) -> list[str]:
    return [path, label, "true" if is_new else "false", f"{confidence:.4f}"]


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse an output folder that cannot be made, or that would change one of the input folders."""
    real = Path(os.path.realpath(out))
    for folder in filter(None, inputs):
        if real.is_relative_to(folder.resolve()):
            raise UserError(f"The output folder {out} is inside {folder}. Choose one outside the images.")
    nearest = next(path for path in (real, *real.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"{nearest} is not a folder. Choose another output folder.")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"You may not write to {nearest}. Choose another output folder.")


@contextmanager
def write_result(out: Path, overwrite: bool) -> Iterator[Path]:
    """Give a folder to write FILES in. They replace what is in `out` only once all of them are whole."""
    staging = out / ".unfinished"
    with locked(out):
        interrupted = staging.exists()
        _check_free(out, overwrite, interrupted)
        staging.mkdir(exist_ok=True)
        try:
            yield staging
        except BaseException:
            shutil.rmtree(staging)
            if interrupted:
                staging.mkdir()  # it is the sign that the files in `out` are ours
            raise
        (out / SUMMARY).unlink(missing_ok=True)
        for name in FILES:
            (staging / name).replace(out / name)
        shutil.rmtree(staging)


def _check_free(out: Path, overwrite: bool, interrupted: bool) -> None:
    if _read_json(out / SUMMARY).get("format") == "mmncd-discovery":
        if not overwrite:
            raise UserError(
                f"{out} holds a finished result. Add --overwrite or choose another --out; "
                "either way, cached features are reused."
            )
        return
    # A run that was killed while it moved its files in left some of them, but never the summary.
    for name in [SUMMARY] if interrupted else FILES:
        if (out / name).exists():
            raise UserError(f"{out / name} is not part of an mmncd result. Move it, or choose another --out.")


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    _write_json(folder / SUMMARY, dict(format="mmncd-discovery", format_version=FORMAT_VERSION, **summary))


def read_summary(folder: Path) -> dict[str, Any]:
    summary = _read_json(folder / SUMMARY)
    if summary.get("format") != "mmncd-discovery":
        raise UserError(
            f"{folder} holds no finished result. Give the --out folder of `mmncd discover`, "
            "and run that command again if it was interrupted."
        )
    if summary["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer mmncd. Upgrade mmncd to open it.")
    return summary


def write_sources(folder: Path, out: Path, pile: Path, known: Path | None, classes: dict[str, list[Path]]) -> None:
    """Record where the images are, in full and as seen from `out`, so that either may be moved later."""
    known = known or pile  # no file is looked for there
    is_table = known.is_file()
    known = known.parent if is_table else known

    def places(root: Path) -> list[str]:
        full = root.resolve()
        same_drive = full.drive == out.resolve().drive
        return [Path(os.path.relpath(full, out.resolve())).as_posix()] * same_drive + [str(full)]

    def within(file: Path) -> str:
        return (file.relative_to(known) if file.is_relative_to(known) else file).as_posix()

    files = {name: [within(file) for file in members] for name, members in classes.items()}
    sources = dict(pile=places(pile), known=places(known), known_is_table=is_table, known_images=files)
    _write_json(folder / SOURCES, sources)


def read_sources(folder: Path) -> dict[str, Any]:
    """`pile` and `known` list folders to look in. `known_images` has the paths within `known`, by class."""
    sources = _read_json(folder / SOURCES)
    if not sources:
        raise UserError(f"{folder / SOURCES} is missing or damaged. Run `mmncd discover` again.")
    return sources


def read_names_for(saved: Path, table: Path, labels: Collection[str]) -> dict[str, str]:
    """Read the names that `table` gives to the classes of the result or model in the file `saved`."""
    names = read_names(table, labels)
    if table.stat().st_mtime < saved.stat().st_mtime - 2:
        message = f"{table} is older than the result. Names saved from an earlier run fit other classes."
        warnings.warn(message, stacklevel=3)
    return names


def _write_json(path: Path, content: dict[str, Any]) -> None:
    # Names stay legible, and bytes that are not UTF-8 become JSON's own \udcxx escapes.
    text = json.dumps(content, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    write_text(path, text + "\n")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
