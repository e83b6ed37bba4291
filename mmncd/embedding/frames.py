"""From images and their boxes to a network's outputs, in batches, with threads that read ahead."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from mmncd.embedding.keys import content_key
from mmncd.embedding.network import Network
from mmncd.files.images import FileContent, Framing, ImageLike, UnreadableImage, blaming, read_content, read_image
from mmncd.listings.items import Box, Item

THUMBNAIL_SIDE = 320  # the offline report has nothing larger to show
MAX_THREADS = 32

Given = TypeVar("Given")
Result = TypeVar("Result")


class Frame(NamedTuple):
    """An image, which is decoded once for all its `boxes`. None among them stands for the whole of it."""

    source: ImageLike
    boxes: list[Box | None]
    key: bytes | None = None  # of its content, if that has been seen


class Described(NamedTuple):
    outputs: np.ndarray  # [box, ...]
    key: bytes  # of the content that was decoded
    thumbnails: Sequence[bytes] = ()  # if they are asked for: of each box, and last of the frame if it has real boxes


Outcome = Described | UnreadableImage


def as_frames(images: Iterable[ImageLike | Item]) -> tuple[list[Frame], list[list[int]]]:
    """Each frame once, and for each the places of its boxes among `images`."""
    frames: list[Frame] = []
    places: list[list[int]] = []
    numbers: dict[str | int, int] = {}
    for place, image in enumerate(images):
        source, box = image if isinstance(image, Item) else (image, None)
        if (number := numbers.setdefault(source if isinstance(source, str) else place, len(frames))) == len(frames):
            frames.append(Frame(source, []))
            places.append([])
        frames[number].boxes.append(box)
        places[number].append(place)
    return frames, places


def in_batches(frames: Iterable[Frame], size: int) -> list[list[Frame]]:
    """Whole frames, with `size` boxes or a little more in each batch."""
    batches: list[list[Frame]] = []
    count = size
    for frame in frames:
        if count >= size:
            batches.append([])
            count = 0
        batches[-1].append(frame)
        count += len(frame.boxes)
    return batches


def describe_batches(
    batches: Sequence[Sequence[Frame]], network: Network, size: int, thumbnails: bool
) -> Iterator[list[Outcome]]:
    """The network sees at most `size` boxes at once."""
    read = partial(read_frame, framing=network.framing, thumbnails=thumbnails)
    # A CPU is busy with the network, and each thread may hold a whole decoded photo.
    for batch in read_ahead(read, batches, 4 if network.device.type == "cpu" else MAX_THREADS):
        squares = [square for entry in batch if isinstance(entry, Described) for square in entry.outputs]
        parts = (network.describe(np.stack(squares[start : start + size])) for start in range(0, len(squares), size))
        outputs = (output for part in parts for output in part)
        yield [
            entry._replace(outputs=np.stack([next(outputs) for _ in entry.outputs]))
            if isinstance(entry, Described)
            else entry
            for entry in batch
        ]


def read_ahead(
    read: Callable[[Given], Result], batches: Iterable[Sequence[Given]], max_threads: int, share: int = 1
) -> Iterator[list[Result | UnreadableImage]]:
    """A failure takes its image's place, so that the rest go on. Threads stay two batches ahead, to bound memory.

    A thread takes `share` images at once. Handing over a single small file costs more than reading it.
    """

    def attempt(image: Given) -> Result | UnreadableImage:
        try:
            return read(image)
        except UnreadableImage as error:
            return UnreadableImage(error.source, error.reason)  # without the traceback, which holds the pixels

    pool, ahead = ThreadPoolExecutor(min(_own_cores(), max_threads)), deque[Iterator[Result | UnreadableImage]]()
    try:
        for batch in batches:
            parts = (batch[start : start + share] for start in range(0, len(batch), share))
            ahead.append(chain.from_iterable(pool.map(lambda part: list(map(attempt, part)), parts)))
            if len(ahead) > 2:
                yield list(ahead.popleft())
        yield from map(list, ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def _own_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def read_frame(frame: Frame, framing: Framing, thumbnails: bool) -> Described:
    """With the squares that the network takes in place of its outputs."""
    content = read_content(frame.source) if isinstance(frame.source, str) else frame.source
    has_boxes = any(frame.boxes)
    image = read_image(content, reading=framing.reading) if has_boxes else framing.read(content)
    with blaming(frame.source):
        squares, small = [], []
        for box in frame.boxes:
            part = box.crop(image) if box else image
            squares.append(framing.square(part))
            small += [_thumbnail(part)] if thumbnails else []
        small += [_thumbnail(image)] if thumbnails and has_boxes else []
        return Described(np.stack(squares), content_key(content if isinstance(content, FileContent) else image), small)


def _thumbnail(image: Image.Image) -> bytes:
    scale = min(THUMBNAIL_SIDE / max(image.size), 1)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image.resize(size, reducing_gap=2).save(file := io.BytesIO(), "WEBP", quality=50, method=2)
    return file.getvalue()
