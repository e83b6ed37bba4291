"""The inputs of `discover` as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmncd.embedding.batches import fill_cache
from mmncd.embedding.cache import FeatureCache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.inputs import Inputs
from mmncd.files.images import UnreadableImage


@dataclass(frozen=True)
class Embedded:
    """One row for each readable image: the known ones class by class, and then the pile."""

    inputs: Inputs
    keys: list[bytes]  # of the files' content, under which the cache holds them
    features: np.ndarray


def embed_inputs(inputs: Inputs, encoder: Encoder, cache: FeatureCache, first_keys: Sequence[bytes] = ()) -> Embedded:
    """The first files may have keys from an earlier run. If the cache holds those, the files are not read."""
    keys = {file: key for file, key in zip(inputs.files(), first_keys, strict=False) if key in cache}
    # The known images go first, so that a class of damaged files is found before the pile's turn.
    for title, files in (("known images", inputs.known_files()), ("the pile", inputs.pile_files())):
        files, unreadable = [file for file in files if file not in keys], dict[Path, str]()
        for file, key in zip(files, fill_cache(files, encoder, cache, title), strict=True):
            if isinstance(key, UnreadableImage):
                unreadable[file] = key.reason
            else:
                keys[file] = key
        inputs = inputs.without(unreadable)
    in_order = [keys[file] for file in inputs.files()]
    return Embedded(inputs, in_order, cache.matrix(in_order, encoder.width))
