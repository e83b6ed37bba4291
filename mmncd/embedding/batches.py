"""From images to batches, and through the cache to features."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from mmncd.embedding.cache import FeatureCache, content_key
from mmncd.embedding.encoder import Encoder
from mmncd.files.images import ImageLike, UnreadableImage

BATCH_SIZE = 16
THUMBNAIL_SIDE = 320  # the offline report has nothing larger to show

Result = TypeVar("Result")


def read_batches(
    read: Callable[[ImageLike], Result], images: Sequence[ImageLike], size: int, title: str | None
) -> Iterator[list[Result | UnreadableImage]]:
    """Yield `read` of each batch of images, under a progress bar if there is a `title`.

    A failure takes its image's place, so that the rest go on. Threads stay one batch ahead, which bounds the memory.
    """

    def attempt(image: ImageLike) -> Result | UnreadableImage:
        try:
            return read(image)
        except UnreadableImage as error:
            return UnreadableImage(error.source, error.reason)  # without the traceback, which holds the pixels

    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))  # each may hold a whole decoded photo
    try:
        with tqdm(desc=title, total=len(images), unit="image", disable=not (title and images)) as bar:
            ahead = pool.map(attempt, images[:size])
            for start in range(size, len(images) + size, size):
                batch, ahead = list(ahead), pool.map(attempt, images[start : start + size])
                yield batch
                bar.update(len(batch))
    finally:
        pool.shutdown(cancel_futures=True)


def fill_cache(
    images: Sequence[ImageLike], encoder: Encoder, cache: FeatureCache, title: str
) -> list[bytes | UnreadableImage]:
    """See that the cache holds every readable image. Return each image's key, or why it cannot be read."""

    def read(source: ImageLike) -> tuple[np.ndarray, bytes]:
        image = encoder.framing.read(source)
        return encoder.framing.square(image), _thumbnail(image)

    keys = [key for batch in read_batches(content_key, images, 256, f"Checking {title}") for key in batch]
    # Copies are embedded once.
    new = {key: image for key, image in zip(keys, images, strict=True) if isinstance(key, bytes) and key not in cache}
    waiting, failed = iter(new), {}
    for batch in read_batches(read, list(new.values()), BATCH_SIZE, f"Embedding {title}"):
        readable = []
        for entry, key in zip(batch, waiting, strict=False):
            if isinstance(entry, UnreadableImage):
                failed[key] = entry
            else:
                readable.append((key, *entry))
        if readable:
            batch_keys, squares, thumbnails = zip(*readable, strict=True)
            features = encoder(torch.from_numpy(np.stack(squares))).numpy()
            cache.add(zip(batch_keys, features, thumbnails, strict=True))
    return [failed.get(key, key) if isinstance(key, bytes) else key for key in keys]


def _thumbnail(image: Image.Image) -> bytes:
    """WebP of the whole frame. This shrinks `image` itself."""
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(file := io.BytesIO(), "WEBP", quality=50, method=2)
    return file.getvalue()
