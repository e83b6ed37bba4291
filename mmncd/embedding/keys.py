"""Images and boxes are known by their content, so that features and answers outlast any move of the files."""

import hashlib

from PIL import Image

from mmncd.files.images import FileContent, opened
from mmncd.listings.items import Box

FRAME_BYTES = 16  # a box's key starts as its frame's does


def content_key(source: str | FileContent | Image.Image) -> bytes:
    """The SHA-256 of a file's bytes, or of the pixels that were read from an image in memory."""
    if isinstance(source, FileContent):
        return hashlib.sha256(source.data).digest()
    if isinstance(source, str):
        with opened(source) as file:
            return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
    return hashlib.sha256(repr(source.size).encode() + source.tobytes()).digest()


def item_key(content: bytes, box: Box | None) -> bytes:
    if box is None:
        return content
    return frame_key(content) + hashlib.sha256(",".join(box.cells()).encode()).digest()[FRAME_BYTES:]


def frame_key(key: bytes) -> bytes:
    """Under which the cache holds a thumbnail of the frame around the box of this `key`."""
    return key[:FRAME_BYTES]
