"""The inputs of `discover` as arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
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
    labels: np.ndarray  # a known class's place in `inputs.classes`, or UNLABELLED


def embed_inputs(inputs: Inputs, encoder: Encoder, cache: FeatureCache) -> Embedded:
    keys: list[bytes] = []
    # The known images go first, so that a class of damaged files is found before the pile's turn.
    for title, files in (("known images", inputs.known_files()), ("the pile", inputs.pile_files())):
        unreadable: dict[Path, str] = {}
        for file, key in zip(files, fill_cache(files, encoder, cache, title), strict=True):
            if isinstance(key, UnreadableImage):
                unreadable[file] = key.reason
            else:
                keys.append(key)
        inputs = inputs.without(unreadable)
    sizes = [*map(len, inputs.classes.values()), len(inputs.paths)]
    labels = np.repeat([*range(len(inputs.classes)), UNLABELLED], sizes)
    return Embedded(inputs, keys, cache.matrix(keys, encoder.width), labels)
