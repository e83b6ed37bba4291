"""From a file to text. Only Unicode is read, since a few class names do not tell one legacy encoding from another."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from mmncd.errors import UserError
from mmncd.files.limits import MAX_BYTES, MAX_LINE, MAX_ROWS, require_within

GLIMPSE_BYTES = 8192


@contextmanager
def as_text(path: Path, limit: int = MAX_BYTES) -> Iterator[TextIO]:
    try:
        require_within(limit, path.stat().st_size, "bytes", path)
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))  # UTF-8, UTF-16 or UTF-32, with or without their mark
        # Our own tables have the mark, and may hold file names that are not Unicode.
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        with path.open(encoding=encoding, errors=errors, newline="") as text:
            yield text
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise UserError(
            f"The encoding of {path} is not UTF-8, so its accents and other letters could come out wrong. "
            'Save it as UTF-8: in Excel, choose "CSV UTF-8" under Save As.'
        ) from error


def text_lines(path: Path) -> list[str]:
    lines = []
    with as_text(path) as text:
        for line in iter(partial(text.readline, MAX_LINE + 1), ""):
            lines.append(line.replace("\0", ""))
            if len(line) > MAX_LINE or len(lines) > MAX_ROWS:
                require_within(MAX_ROWS, len(lines), "rows", path)
                require_within(MAX_LINE, len(line), "characters", f"Line {len(lines)} of {path}")
    return lines


def glimpse(path: Path) -> str:
    """The ASCII at both ends of a file, to tell what kind it is. It is empty if the file cannot be read."""
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return ""
        with path.open("rb") as file:
            start = file.read(GLIMPSE_BYTES)
            file.seek(max(path.stat().st_size - GLIMPSE_BYTES, len(start)))
            return (start + file.read(GLIMPSE_BYTES)).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return ""
