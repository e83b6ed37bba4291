"""Writing that survives a kill, a full disk and a second run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from mmncd.errors import UserError


def check_output(out: Path, *inputs: Path) -> None:
    """Refuse an output folder that cannot be made, or that would change one of the input folders."""
    real = Path(os.path.realpath(out))
    for folder in inputs:
        if real.is_relative_to(folder.resolve()):
            raise UserError(f"The output folder {out} is inside {folder}. Choose one outside the images.")
    nearest = next(path for path in (real, *real.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"{nearest} is not a folder. Choose another output folder.")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"You may not write to {nearest}. Choose another output folder.")


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One name per target, so that the next attempt clears away what a kill left behind.
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except PermissionError as error:  # Windows says so of a file that another program holds open
        raise UserError(f"Cannot write {path}: {error.strerror}. Close any program that has it open.") from error
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Make room or mend that, then run the command again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with write_whole(path) as file:
        file.write(text.encode())


def set_aside(path: Path, name: str) -> Path:
    """Rename `path` to `name`, with a number in it if that is taken."""
    first = path.with_name(name)
    targets = chain([first], (first.with_stem(f"{first.stem}_{number}") for number in count(2)))
    return path.rename(next(target for target in targets if not target.exists()))


@contextmanager
def locked(folder: Path, wait: bool = False, name: str = ".lock") -> Iterator[None]:
    """Be the only writer of `folder`. The system drops the lock when its process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / name)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise UserError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()
