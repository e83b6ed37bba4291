"""From image files to batches, and through the cache to features."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from mmncd.embedding.cache import FeatureCache, content_key
from mmncd.embedding.encoder import Encoder
from mmncd.files.images import ImageLike, UnreadableImage, read_square

BATCH_SIZE = 16
THUMBNAIL_SIDE = 144
OVERSAMPLING = 2  # decoding at twice the size needed keeps JPEG's coarse scaling out of frozen features

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_batches(
    work: Callable[[Item], Result], items: Sequence[Item], size: int, title: str, show_progress: bool = True
) -> Iterator[list[Result]]:
    """Yield `work` on each batch of items. Threads stay just one batch ahead, which bounds the memory."""
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))  # each may hold a whole decoded photo
    try:
        with tqdm(desc=title, total=len(items), unit="image", disable=not (show_progress and items)) as bar:
            ahead = pool.map(work, items[:size])
            for start in range(size, len(items) + size, size):
                batch, ahead = list(ahead), pool.map(work, items[start : start + size])
                yield batch
                bar.update(len(batch))
    finally:
        pool.shutdown(cancel_futures=True)


def try_square(source: ImageLike, canvas: int, oversampling: int = OVERSAMPLING) -> np.ndarray | UnreadableImage:
    """What a backbone sees of an image. A failure is returned, so that the rest of its batch can go on."""
    try:
        return read_square(source, canvas, oversampling)
    except UnreadableImage as error:
        return UnreadableImage(error.source, error.reason)  # without the traceback, which holds the pixels


def embed_files(
    files: Sequence[Path], encoder: Encoder, cache: FeatureCache, title: str
) -> tuple[dict[Path, bytes], dict[Path, str]]:
    """See that the cache holds every readable file. Return their keys, and why the others are unreadable."""
    hashed = [key for batch in in_batches(content_key, files, 256, f"Checking {title}") for key in batch]
    keys = {file: key for file, key in zip(files, hashed, strict=True) if isinstance(key, bytes)}
    reasons = {file: key for file, key in zip(files, hashed, strict=True) if isinstance(key, str)}
    new = {key: file for file, key in keys.items() if key not in cache}  # copies are embedded once
    failed: dict[bytes, str] = {}

    def read(key: bytes) -> tuple[bytes, np.ndarray, bytes] | None:
        square = try_square(new[key], encoder.canvas)
        if isinstance(square, UnreadableImage):
            failed[key] = square.reason
            return None
        return key, square, _thumbnail(square)

    for batch in in_batches(read, list(new), BATCH_SIZE, f"Embedding {title}"):
        if readable := [entry for entry in batch if entry]:
            batch_keys, squares, thumbnails = zip(*readable, strict=True)
            features = encoder(torch.from_numpy(np.stack(squares))).numpy()
            cache.add(zip(batch_keys, features, thumbnails, strict=True))
    reasons |= {file: failed[key] for file, key in keys.items() if key in failed}
    return {file: key for file, key in keys.items() if key not in failed}, reasons


def _thumbnail(square: np.ndarray) -> bytes:
    image, file = Image.fromarray(square.transpose(1, 2, 0)), io.BytesIO()
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(file, "WEBP", quality=60)
    return file.getvalue()
