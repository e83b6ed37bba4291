"""Bringing images into the feature cache."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from mmncd.embedding.cache import FeatureCache
from mmncd.embedding.frames import MAX_THREADS, Described, Frame, as_frames, read_ahead
from mmncd.embedding.keys import content_key, frame_key, item_key
from mmncd.embedding.network import Network
from mmncd.embedding.team import describe_frames
from mmncd.files.images import TOO_LARGE, ImageLike, UnreadableImage
from mmncd.listings.items import Item

COMMIT_SECONDS = 1  # each commit waits for the disk, and a card does many batches in this time

Key = bytes | UnreadableImage


def fill_cache(images: Sequence[ImageLike | Item], network: Network, cache: FeatureCache, title: str) -> list[Key]:
    """See that the cache holds every readable image and box. Return the key of each, or why it cannot be read."""
    frames, places = as_frames(images)
    contents = _content_keys(frames, network, f"Checking {title}")
    # Copies are embedded once. The second round is for those whose first had changed or gone, or lacked memory.
    waiting = {number: content for number, content in enumerate(contents) if isinstance(content, bytes)}
    for is_last in (False, True):
        new, later, coming = {}, {}, set[bytes]()
        for number, content in waiting.items():
            missing = {key for key in _keys(frames[number], content) if key not in cache}
            if missing and missing <= coming and not is_last:
                later[number] = content
            elif missing:
                new[number] = frames[number]._replace(key=content)
                coming |= missing
        for key, number in zip(_embed([*new.values()], network, cache, f"Embedding {title}"), new, strict=True):
            if isinstance(key, UnreadableImage) and key.reason == TOO_LARGE and not is_last:
                later[number] = waiting[number]
            else:
                contents[number] = key
        waiting = later
    keys: list[Key] = [b""] * len(images)
    for frame, key, rows in zip(frames, contents, places, strict=True):
        for box, row in zip(frame.boxes, rows, strict=True):
            keys[row] = item_key(key, box) if isinstance(key, bytes) else key
    return keys


def _keys(frame: Frame, content: bytes) -> list[bytes]:
    """One for each of the frame's thumbnails."""
    return [item_key(content, box) for box in frame.boxes] + ([frame_key(content)] if any(frame.boxes) else [])


def _content_keys(frames: Sequence[Frame], network: Network, title: str) -> list[Key]:
    def key(frame: Frame) -> bytes:
        return content_key(frame.source if isinstance(frame.source, str) else network.framing.read(frame.source))

    batches = (frames[start : start + 256] for start in range(0, len(frames), 256))
    keys = (key for batch in read_ahead(key, batches, MAX_THREADS) for key in batch)
    return list(tqdm(keys, title, len(frames), unit="image", disable=not frames))


def _embed(frames: Sequence[Frame], network: Network, cache: FeatureCache, title: str) -> Iterator[Key]:
    """Each frame's key as it was when it was decoded."""
    entries: list[tuple[bytes, np.ndarray, bytes]] = []
    last_commit = time.monotonic()
    for outcome, frame in zip(describe_frames(frames, network, title, for_cache=True), frames, strict=True):
        if isinstance(outcome, Described):
            entries += zip(_keys(frame, outcome.key), [*outcome.outputs, np.empty(0)], outcome.thumbnails, strict=False)
        if frame is frames[-1] or time.monotonic() - last_commit > COMMIT_SECONDS:
            cache.add(entries)
            entries, last_commit = [], time.monotonic()
        yield outcome.key if isinstance(outcome, Described) else outcome
