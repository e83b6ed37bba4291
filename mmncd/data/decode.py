"""Turning image files into arrays of one size."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from mmncd.files.images import UnreadableImage, central_square, read_image

Skipped = dict[str, str]  # why each unreadable file was passed over, by path


def holds_paths(images: np.ndarray) -> bool:
    return images.dtype.kind == "S"


def decode(path: bytes, canvas: int, skipped: Skipped) -> np.ndarray | None:
    """The central square of a file as uint8 [3, canvas, canvas], or None with an entry in `skipped`."""
    try:
        return central_square(read_image(os.fsdecode(path), min_side=canvas), canvas, canvas)
    except UnreadableImage as error:
        skipped[os.fsdecode(path)] = error.reason
        return None


def decode_all(paths: np.ndarray, canvas: int, skipped: Skipped) -> tuple[np.ndarray, np.ndarray]:
    """The readable ones among `paths`, and a mask of which they are."""
    images = np.empty((len(paths), 3, canvas, canvas), np.uint8)
    readable = np.zeros(len(paths), bool)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        squares = pool.map(lambda path: decode(path, canvas, skipped), paths)
        for row, square in enumerate(tqdm(squares, "Reading images", len(paths), leave=False, disable=None)):
            if square is not None:
                images[row], readable[row] = square, True
    return images[readable], readable
