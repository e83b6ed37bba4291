"""The inputs of `discover` as arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmncd.discovery.rows import Features, Rows
from mmncd.embedding.cache import FeatureCache, open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.filling import Key, fill_cache
from mmncd.embedding.inputs import Inputs
from mmncd.embedding.keys import frame_key
from mmncd.listings.items import Item

IN_MEMORY_BYTES = 100_000_000  # more features than this stay in the cache, and are fetched a few at a time


@dataclass(frozen=True)
class Embedded:
    """One row for each readable item: the known ones class by class, and then the pile."""

    inputs: Inputs
    keys: list[bytes]  # of their content, under which the cache holds them
    features: Features
    fingerprint: str  # of the encoder, which names the cache


def embed_inputs(inputs: Inputs, encoder: Encoder, first_keys: Sequence[bytes] = ()) -> Embedded:
    """The first items may have keys from an earlier run. If the cache holds those, their files are not read."""
    fingerprint = encoder.fingerprint()
    with open_cache(fingerprint) as cache:
        # The known images go first, so that a class of damaged files is found before the pile's turn.
        known = _keys(inputs.known_items(), first_keys, encoder, cache, "known images")
        readable = inputs.without([None if isinstance(key, bytes) else key.reason for key in known], ())
        pile = _keys(inputs.pile_items(), first_keys[len(known) :], encoder, cache, "the pile")
        readable = readable.without((), [None if isinstance(key, bytes) else key.reason for key in pile])
    keys = [key for key in known + pile if isinstance(key, bytes)]
    _warn_of_contradictions(readable, keys)

    def fetch(rows: np.ndarray) -> np.ndarray:
        with open_cache(fingerprint) as cache:  # anew, since any thread may ask
            return cache.matrix([keys[row] for row in rows.tolist()], encoder.width)

    features = Rows(fetch, np.arange(len(keys)))
    fits = 4 * len(keys) * encoder.width <= IN_MEMORY_BYTES
    return Embedded(readable, keys, features[:] if fits else features, fingerprint)


def _keys(items: list[Item], earlier: Sequence[bytes], encoder: Encoder, cache: FeatureCache, title: str) -> list[Key]:
    kept = [
        key in cache and (not item.box or frame_key(key) in cache) for item, key in zip(items, earlier, strict=False)
    ]
    kept += [False] * (len(items) - len(kept))
    fresh = iter(
        fill_cache([item for item, is_kept in zip(items, kept, strict=True) if not is_kept], encoder, cache, title)
    )
    return [earlier[row] if is_kept else next(fresh) for row, is_kept in enumerate(kept)]


def _warn_of_contradictions(inputs: Inputs, keys: Sequence[bytes]) -> None:
    labelled = zip(inputs.known_items(), (name for name, items in inputs.classes.items() for _ in items), strict=True)
    firsts: dict[bytes, tuple[Item, str]] = {}
    pairs = [
        (first, second)
        for key, second in zip(keys, labelled, strict=False)
        if (first := firsts.setdefault(key, second))[1] != second[1]
    ]
    if pairs:
        (one, its_label), (other, other_label) = pairs[0]
        warnings.warn(
            f"{len(pairs)} known image(s) are in two classes: {one} is {its_label!r}, and the same image {other} is "
            f"{other_label!r}. Keep each in one class.",
            stacklevel=2,
        )
