"""The parts of a project as the bytes that the store holds: JSON or a plain array, compressed and with a checksum."""

import json
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.files.paths import relative_name
from mmncd.listings.items import Box, Item
from mmncd.project.batches import Batch, Batches
from mmncd.project.classes import Class, Classes
from mmncd.project.project import GUESS, Round
from mmncd.project.settings import Findings, Settings

PARTS = ("batches", "classes", "guesses", "notes", "settings", "findings", "checks")


def pack(name: str, part: Any, folder: Path) -> bytes:
    if name == "batches":
        part = [_batch_as_json(batch, folder) for batch in part.entries]
    return zlib.compress(part.tobytes() if name == "guesses" else json.dumps(part, default=asdict).encode(), 1)


def unpack(name: str, value: bytes, folder: Path) -> Any:
    if name == "guesses":
        return np.frombuffer(zlib.decompress(value), GUESS)
    content = json.loads(zlib.decompress(value))
    if name == "batches":
        return Batches(tuple(_as_batch(batch, folder) for batch in content))
    if name == "classes":
        return Classes(tuple(Class(**item) for item in content["entries"]))
    if name == "checks":
        return tuple(Round(*item) for item in content)
    return dict(notes=dict, settings=Settings, findings=Findings)[name](**content)


def _batch_as_json(batch: Batch, folder: Path) -> dict[str, Any]:
    """Its root is given as seen from the result and in full, so that either may be moved."""
    roots = [relative_name(batch.root, folder.resolve()), str(batch.root)]
    return vars(batch) | dict(root=roots, keys=[key.hex() for key in batch.keys])


def _as_batch(content: dict[str, Any], folder: Path) -> Batch:
    items = [Item(path, box and Box(*box)) for path, box in content["items"]]
    batch = replace(Batch(**content), items=items, keys=list(map(bytes.fromhex, content["keys"])))
    return at_best_root(batch, [folder / root for root in content["root"]])


def at_best_root(batch: Batch, roots: list[Path]) -> Batch:
    """The first that holds the most of its files, or the last if none holds any."""
    candidates = [replace(batch, root=root.resolve()) for root in roots]
    found = [candidate.num_in_place() for candidate in candidates]
    return candidates[found.index(max(found)) if any(found) else -1]
