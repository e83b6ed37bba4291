"""Writing that survives a kill, a full disk and a second run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from mmncd.errors import UserError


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
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Be the only writer of `folder`. The system drops the lock when its process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise UserError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()
