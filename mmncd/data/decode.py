"""Turning image files into arrays of one size."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tqdm import tqdm

from mmncd.files.images import Framing, ImageLike, UnreadableImage

Skipped = dict[str, str]  # why each unreadable file was passed over, by path


def holds_paths(images: np.ndarray) -> bool:
    return images.dtype.kind == "S"


def image_at(origin: Any) -> ImageLike:
    """What the image reader takes, for a path as bytes, a function that gives an image, or pixels [3, side, side]."""
    if isinstance(origin, np.ndarray):
        return origin.transpose(1, 2, 0)
    return origin() if callable(origin) else os.fsdecode(origin)


def _decode(origin: Any, framing: Framing, skipped: Skipped) -> np.ndarray | None:
    try:
        return framing(image_at(origin))
    except UnreadableImage as error:
        skipped[error.source] = error.reason
        return None


def decode_all(origins: np.ndarray, framing: Framing, skipped: Skipped) -> tuple[np.ndarray, np.ndarray]:
    """The central squares of the readable ones among `origins`, and a mask of which they are."""
    images = np.empty((len(origins), 3, framing.canvas, framing.canvas), np.uint8)
    readable = np.zeros(len(origins), bool)
    threads = min(os.cpu_count() or 1, 8) if holds_paths(origins) else 1  # a data set may not bear several
    with ThreadPoolExecutor(threads) as pool:
        squares = pool.map(lambda origin: _decode(origin, framing, skipped), origins)
        for row, square in enumerate(tqdm(squares, "Reading images", len(origins), leave=False, disable=None)):
            if square is not None:
                images[row], readable[row] = square, True
    return images[readable], readable
