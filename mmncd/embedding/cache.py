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

SCHEMA = "CREATE TABLE IF NOT EXISTS images (key BLOB PRIMARY KEY, checksum INTEGER, features BLOB, thumbnail BLOB)"


def cache_folder() -> Path:
    return Path(os.environ.get("MMNCD_CACHE") or user_cache_path("mmncd"))


class FeatureCache:
    """One backbone's cache. SQLite admits one writer at a time, and undoes a killed one's half-done work."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def __contains__(self, key: bytes) -> bool:
        """A damaged entry counts as none, since SQLite does not check its values."""
        query = "SELECT checksum, CAST(features AS BLOB), CAST(thumbnail AS BLOB) FROM images WHERE key = ?"
        row = self.connection.execute(query, [key]).fetchone()
        return row is not None and row[0] == _checksum(key, row[1] or b"", row[2] or b"")

    def add(self, entries: Iterable[tuple[bytes, np.ndarray, bytes]]) -> None:
        """Store (key, features, thumbnail) entries. They are on disk when this returns."""
        values = [(key, features.astype("<f4").tobytes(), thumbnail) for key, features, thumbnail in entries]
        with self.connection:
            self.connection.executemany(
                "INSERT OR REPLACE INTO images VALUES (?, ?, ?, ?)",
                [(key, _checksum(key, *blobs), *blobs) for key, *blobs in values],
            )

    def features(self, key: bytes) -> np.ndarray:
        return np.frombuffer(self._value("features", key), "<f4")

    def matrix(self, keys: Sequence[bytes], width: int) -> np.ndarray:
        """[key, width], filled in place, since stacking would hold every row twice."""
        features = np.empty((len(keys), width), np.float32)
        for row, key in enumerate(keys):
            features[row] = self.features(key)
        return features

    def thumbnail(self, key: bytes) -> bytes:
        return self._value("thumbnail", key)

    def _value(self, column: str, key: bytes) -> bytes:
        if row := self.connection.execute(f"SELECT {column} FROM images WHERE key = ?", [key]).fetchone():
            return row[0]
        raise UserError(f"The feature cache in {cache_folder()} was emptied during this run. Run it again.")


def _checksum(*blobs: bytes) -> int:
    return zlib.crc32(b"".join(blobs))


@contextmanager
def open_cache(fingerprint: str) -> Iterator[FeatureCache]:
    """Open the cache of the backbone whose weights and preprocessing have this fingerprint."""
    path = cache_folder() / f"features-{fingerprint}.sqlite"
    advice = "Make room, or set MMNCD_CACHE to another folder."
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # it holds thumbnails of private photos
    except OSError as error:
        raise UserError(f"Cannot make the feature cache {path.parent}: {error.strerror}. {advice}") from error
    try:
        with closing(sqlite3.connect(path, timeout=120)) as connection:
            connection.execute(SCHEMA)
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
