"""The store marks which step each view shows, and how its file was left. So a stale or an edited one is noticed."""

from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

from mmncd.project.store import Store


class Mark(NamedTuple):
    step: int
    digest: str


def mark(store: Store, name: str, step: int, digest: str) -> None:
    store.note(f"view {name}", [step, digest])


def marked(store: Store, name: str) -> Mark | None:
    return (noted := store.noted(f"view {name}")) and Mark(*noted)


def digest_of(file: Path) -> str:
    """It is empty if there is no such file."""
    try:
        with file.open("rb") as stream:
            return file_digest(stream, "sha256").hexdigest()
    except FileNotFoundError:
        return ""
