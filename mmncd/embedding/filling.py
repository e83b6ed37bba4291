"""Bringing images into the feature cache."""

import time
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from tqdm import tqdm

from mmncd.embedding.cache import FeatureCache
from mmncd.embedding.frames import MAX_THREADS, Described, Frame, Outcome, as_frames, in_batches, read_ahead, read_frame
from mmncd.embedding.keys import content_key, frame_key, item_key
from mmncd.embedding.network import Network
from mmncd.embedding.team import describe_frames
from mmncd.files.images import TOO_LARGE, ImageLike, UnreadableImage
from mmncd.listings.items import Item

COMMIT_SECONDS = 1  # each commit waits for the disk, and a card does many batches in this time

Key = bytes | UnreadableImage


def fill_cache(
    images: Sequence[ImageLike | Item],
    network: Network,
    cache: FeatureCache,
    title: str,
    thumbnails: bool = False,
    held: Container[bytes] = (),
) -> list[Key]:
    """See that the cache holds every readable image and box. Return the key of each, or why it cannot be read.

    Args:
        thumbnails: Keep those too. They show private photos, so only a project's are kept.
        held: Keys that are not needed in the cache.
    """
    frames, places = as_frames(images)
    contents = _content_keys(frames, network, f"Checking {title}")
    # Copies are embedded once. The second round is for those whose first had changed or gone, or lacked memory.
    waiting = {number: content for number, content in enumerate(contents) if isinstance(content, bytes)}
    for is_last in (False, True):
        new, later, coming = {}, {}, set[bytes]()
        for number, content in waiting.items():
            keys = (item_key(content, box) for box in frames[number].boxes)
            missing = {key for key in keys if key not in held and key not in cache}
            if missing and missing <= coming and not is_last:
                later[number] = content
            elif missing:
                new[number] = frames[number]._replace(key=content)
                coming |= missing
        outcomes = describe_frames([*new.values()], network, f"Embedding {title}", thumbnails)
        for key, number in zip(_keep([*new.values()], outcomes, cache), new, strict=True):
            if isinstance(key, UnreadableImage) and key.reason == TOO_LARGE and not is_last:
                later[number] = waiting[number]
            else:
                contents[number] = key
        waiting = later
    if thumbnails:
        _add_thumbnails(frames, contents, network, cache, held)
    found: list[Key] = [b""] * len(images)
    for frame, key, rows in zip(frames, contents, places, strict=True):
        for box, row in zip(frame.boxes, rows, strict=True):
            found[row] = item_key(key, box) if isinstance(key, bytes) else key
    return found


def _add_thumbnails(
    frames: Sequence[Frame], contents: Sequence[Key], network: Network, cache: FeatureCache, held: Container[bytes]
) -> None:
    """For images that `predict` or `embed` has put into the cache."""
    lacking = [
        frame._replace(key=content)
        for frame, content in zip(frames, contents, strict=True)
        if isinstance(content, bytes)
        and any(k not in held and not cache.has_thumbnail(k) for k in _keys(frame, content))
    ]

    def outcome(frame: Frame, read: Outcome) -> Outcome:
        if isinstance(read, Described) and read.key == frame.key:
            keys = [item_key(read.key, box) for box in frame.boxes]
            if all(key in cache for key in keys):
                return read._replace(outputs=np.stack(list(map(cache.features, keys))))
        return UnreadableImage("", "")  # it goes without

    read = partial(read_frame, framing=network.framing, thumbnails=True)
    reads = chain.from_iterable(read_ahead(read, in_batches(lacking, 16), 4))
    bar = tqdm(map(outcome, lacking, reads), "Making thumbnails", len(lacking), unit="image", disable=not lacking)
    deque(_keep(lacking, bar, cache), maxlen=0)


def _keys(frame: Frame, content: bytes) -> list[bytes]:
    """One for each of the frame's thumbnails."""
    return [item_key(content, box) for box in frame.boxes] + ([frame_key(content)] if any(frame.boxes) else [])


def _content_keys(frames: Sequence[Frame], network: Network, title: str) -> list[Key]:
    def key(frame: Frame) -> bytes:
        return content_key(frame.source if isinstance(frame.source, str) else network.framing.read(frame.source))

    batches = (frames[start : start + 256] for start in range(0, len(frames), 256))
    keys = (key for batch in read_ahead(key, batches, MAX_THREADS, share=16) for key in batch)
    return list(tqdm(keys, title, len(frames), unit="image", disable=not frames))


def _keep(frames: Sequence[Frame], outcomes: Iterable[Outcome], cache: FeatureCache) -> Iterator[Key]:
    """Each frame's key as it was when it was decoded."""
    entries: list[tuple[bytes, np.ndarray, bytes]] = []
    last_commit = time.monotonic()
    for outcome, frame in zip(outcomes, frames, strict=True):
        if isinstance(outcome, Described):
            thumbnails = outcome.thumbnails or [b""] * len(frame.boxes)
            entries += zip(_keys(frame, outcome.key), [*outcome.outputs, np.empty(0)], thumbnails, strict=False)
        if frame is frames[-1] or time.monotonic() - last_commit > COMMIT_SECONDS:
            cache.add(entries)
            entries, last_commit = [], time.monotonic()
        yield outcome.key if isinstance(outcome, Described) else outcome
