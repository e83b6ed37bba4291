"""Paths that may lie on different drives, as on Windows."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePath


def relative_name(path: PurePath, start: PurePath) -> str:
    """`path` as seen from `start`, with forward slashes. From another drive, that is the whole path."""
    try:
        return PurePath(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return path.as_posix()


def common_folder(files: Sequence[Path]) -> Path:
    """The deepest that holds those of the absolute `files` which are on the first one's drive."""
    return Path(os.path.commonpath([os.path.normpath(file.parent) for file in files if file.drive == files[0].drive]))
