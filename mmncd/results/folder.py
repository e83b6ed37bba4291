"""The folder that `discover` writes, and that the other commands read."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.files.safe import locked, write_text

FORMAT_VERSION = 2
COLUMNS = ("path", "label", "is_new", "confidence")
SKIPPED_COLUMNS = ("path", "reason")
ASSIGNMENTS, SKIPPED, REPORT = "assignments.csv", "skipped.csv", "report.html"
MODEL, INDEX, SOURCES, SUMMARY = "model.pth", "index.npz", "sources.json", "summary.json"
STAGING = ".unfinished"
FILES = (ASSIGNMENTS, SKIPPED, REPORT, MODEL, INDEX, SOURCES, SUMMARY)  # the summary comes last, and marks the end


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
def staged(out: Path) -> Iterator[Path]:
    """Give a folder to write FILES in. They replace those in `out` only once all are whole. Hold `out`'s lock."""
    staging = out / STAGING
    interrupted = staging.exists()
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
    except BaseException:
        shutil.rmtree(staging)
        if interrupted:
            staging.mkdir()  # it is the sign that the files in `out` are ours
        raise
    (out / SUMMARY).unlink(missing_ok=True)
    finish_moving(out)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Be the only writer of a finished result."""
    if not (folder / STAGING).exists():
        read_summary(folder)  # before the lock makes a file in some other folder
    check_output(folder)
    with locked(folder):
        finish_moving(folder)
        yield


def finish_moving(out: Path) -> None:
    """Move whole files in, also after a kill in the middle of that. Only then does `out` lack its summary."""
    staging = out / STAGING
    if (staging / SUMMARY).exists() and not (out / SUMMARY).exists():
        for name in FILES:
            if (staging / name).exists():
                (staging / name).replace(out / name)
        shutil.rmtree(staging)


def is_finished(out: Path) -> bool:
    return read_json(out / SUMMARY).get("format") == "mmncd-discovery"


def check_free(out: Path, overwrite: bool) -> None:
    if is_finished(out):
        if not overwrite:
            raise UserError(
                f"{out} holds a finished result. Add --overwrite or choose another --out; "
                "either way, cached features are reused."
            )
    # A run that was killed, or whose summary is damaged, has left files that are ours.
    elif "known_images" not in read_json(out / SOURCES):
        for name in [SUMMARY] if (out / STAGING).exists() else FILES:
            if (out / name).exists():
                raise UserError(f"{out / name} is not part of an mmncd result. Move it, or choose another --out.")


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    write_json(folder / SUMMARY, summary | dict(format="mmncd-discovery", format_version=FORMAT_VERSION))


def read_summary(folder: Path) -> dict[str, Any]:
    summary = read_json(folder / SUMMARY)
    if summary.get("format") != "mmncd-discovery":
        raise UserError(
            f"{folder} holds no finished result. Give the --out folder of `mmncd discover`, "
            "and run that command again if it was interrupted."
        )
    if not isinstance(summary.get("format_version"), int):
        raise UserError(f"{folder / SUMMARY} lacks format_version. Restore it, or run `mmncd discover --overwrite`.")
    if summary["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer mmncd. Upgrade mmncd to open it.")
    return summary


def write_json(path: Path, content: dict[str, Any]) -> None:
    # Names stay legible, and bytes that are not UTF-8 become JSON's own \udcxx escapes.
    text = json.dumps(content, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    write_text(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
