"""Features and thumbnails by file content, so that a later run embeds only the files that are new."""

import hashlib
import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from mmncd.errors import UserError
from mmncd.files.images import ImageLike, UnreadableImage, read_image

SCHEMA = "CREATE TABLE IF NOT EXISTS images (key BLOB PRIMARY KEY, features BLOB, thumbnail BLOB)"


def cache_folder() -> Path:
    return Path(os.environ.get("MMNCD_CACHE") or user_cache_path("mmncd"))


def content_key(source: ImageLike) -> bytes:
    """The hash of a file's bytes, or of the pixels of an image in memory."""
    if isinstance(source, Image.Image | np.ndarray):
        image = read_image(source)
        return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
    try:
        if not stat.S_ISREG(Path(source).stat().st_mode):  # opening a pipe would wait for ever
            raise OSError("it is not a file")
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise UnreadableImage(os.fspath(source), error.strerror or str(error)) from error


class FeatureCache:
    """One backbone's cache. SQLite admits one writer at a time, and undoes a killed one's half-done work."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def __contains__(self, key: bytes) -> bool:
        return self.connection.execute("SELECT 1 FROM images WHERE key = ?", [key]).fetchone() is not None

    def add(self, entries: Iterable[tuple[bytes, np.ndarray, bytes]]) -> None:
        """Store (key, features, thumbnail) entries. They are on disk when this returns."""
        rows = [(key, features.astype("<f4").tobytes(), thumbnail) for key, features, thumbnail in entries]
        with self.connection:
            self.connection.executemany("INSERT OR IGNORE INTO images VALUES (?, ?, ?)", rows)

    def features(self, key: bytes) -> np.ndarray:
        (data,) = self.connection.execute("SELECT features FROM images WHERE key = ?", [key]).fetchone()
        return np.frombuffer(data, "<f4")

    def matrix(self, keys: Sequence[bytes], width: int) -> np.ndarray:
        """[key, width], filled in place, since stacking would hold every row twice."""
        features = np.empty((len(keys), width), np.float32)
        for row, key in enumerate(keys):
            features[row] = self.features(key)
        return features

    def thumbnail(self, key: bytes) -> bytes:
        return self.connection.execute("SELECT thumbnail FROM images WHERE key = ?", [key]).fetchone()[0]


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
