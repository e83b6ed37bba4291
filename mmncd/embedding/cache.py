"""Features and thumbnails by content, so that a later run embeds only the images that are new."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from mmncd.errors import UserError


def cache_folder() -> Path:
    return Path(os.environ.get("MMNCD_CACHE") or user_cache_path("mmncd"))


class FeatureCache:
    """One backbone's table. SQLite admits one writer at a time, and undoes a killed one's half-done work."""

    def __init__(self, connection: sqlite3.Connection, table: str = "images") -> None:
        self.connection, self.table = connection, table
        columns = "key BLOB PRIMARY KEY, checksum INTEGER, features BLOB, thumbnail BLOB"
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")

    def __contains__(self, key: bytes) -> bool:
        return self._entry(key) is not None

    def keys(self) -> set[bytes]:
        return {key for (key,) in self.connection.execute(f"SELECT key FROM {self.table}")}

    def width(self) -> int:
        """Of the features. A frame's entry has only a thumbnail."""
        row = self.connection.execute(f"SELECT length(features) FROM {self.table} WHERE length(features)").fetchone()
        return row[0] // 4 if row else 1

    def add(self, entries: Iterable[tuple[bytes, np.ndarray, bytes]]) -> None:
        """Store (key, features, thumbnail) entries. They are on disk when this returns."""
        values = [(key, features.astype("<f4").tobytes(), thumbnail) for key, features, thumbnail in entries]
        with self.connection:
            self._insert((key, _checksum(key, *blobs), *blobs) for key, *blobs in values)

    def copy(self, other: "FeatureCache", keys: Iterable[bytes]) -> None:
        """Those of `keys` that the `other` has."""
        self._insert(filter(None, map(other._entry, keys)))

    def features(self, key: bytes) -> np.ndarray:
        if row := self.connection.execute(f"SELECT features FROM {self.table} WHERE key = ?", [key]).fetchone():
            return np.frombuffer(row[0], "<f4")
        raise UserError(f"The feature cache in {cache_folder()} was emptied during this run. Run it again.")

    def matrix(self, keys: Sequence[bytes | None], width: int) -> np.ndarray:
        """[key, width], with zeros for None. It is filled in place, since stacking would hold every row twice."""
        features = np.empty((len(keys), width), np.float32)
        for row, key in enumerate(keys):
            features[row] = self.features(key) if key else 0
        return features

    def thumbnail(self, key: bytes) -> bytes:
        """It is empty if there is none."""
        return entry[3] if (entry := self._entry(key)) else b""

    def has_thumbnail(self, key: bytes) -> bool:
        query = f"SELECT 1 FROM {self.table} WHERE key = ? AND length(thumbnail)"
        return bool(self.connection.execute(query, [key]).fetchone())

    def _entry(self, key: bytes) -> tuple[bytes, int, bytes, bytes] | None:
        """A damaged entry counts as none, since SQLite does not check its values."""
        columns = "key, checksum, CAST(features AS BLOB), CAST(thumbnail AS BLOB)"
        row = self.connection.execute(f"SELECT {columns} FROM {self.table} WHERE key = ?", [key]).fetchone()
        if row is None or row[1] != _checksum(key, *(blobs := (row[2] or b"", row[3] or b""))):
            return None
        return key, row[1], *blobs

    def _insert(self, rows: Iterable[Sequence[object]]) -> None:
        self.connection.executemany(f"INSERT OR REPLACE INTO {self.table} VALUES (?, ?, ?, ?)", rows)


def _checksum(*blobs: bytes) -> int:
    return zlib.crc32(b"".join(blobs))


@contextmanager
def open_cache(name: str | Path) -> Iterator[FeatureCache]:
    """Open the cache of the backbone whose weights and preprocessing have this fingerprint, or the one in this file."""
    path = name if isinstance(name, Path) else cache_folder() / f"features-{name}.sqlite"
    advice = "Make room." if isinstance(name, Path) else "Make room, or set MMNCD_CACHE to another folder."
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # it holds thumbnails of private photos
    except OSError as error:
        raise UserError(f"Cannot make the feature cache {path.parent}: {error.strerror}. {advice}") from error
    try:
        with closing(sqlite3.connect(path, timeout=120)) as connection:
            yield FeatureCache(connection)
    except sqlite3.OperationalError as error:
        raise UserError(f"Cannot write the feature cache {path}: {error}. {advice}") from error
    except sqlite3.DatabaseError as error:
        raise UserError(f"The feature cache {path} is damaged. Delete it and run again.") from error


def is_writable(fingerprint: str) -> bool:
    try:
        with open_cache(fingerprint) as cache:
            cache.connection.execute("PRAGMA user_version = 0")
    except UserError:
        return False
    return True
