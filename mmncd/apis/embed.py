"""The features that `discover` works on, for use with `ClassDiscoverer` or anything else."""

from pathlib import Path

import numpy as np

from mmncd.devices import choose_device, using_device
from mmncd.embedding.cache import open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.filling import fill_cache
from mmncd.files.images import UnreadableImage
from mmncd.listings.reading import Source, list_every_image
from mmncd.project.settings import DEFAULT_BACKBONE


def embed(
    images: Source,
    backbone: str | Path | None = None,
    *,
    size: int | None = None,
    device: str | None = None,
) -> np.ndarray:
    """Describe each image by a frozen backbone's features. Those in the feature cache are not computed again.

    Args:
        images: Paths, PIL images or arrays in RGB order. A folder stands for its images, in the order of their paths.
            A table or an annotation file, as `discover` takes them, stands for its images or boxes, less any box
            that is empty or has a low score.
        backbone: A model's name or a folder of weights; by default facebook/dinov2-small.
        size: The side in pixels that each whole image is squashed to; by default the backbone's own.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.

    Returns:
        float32 [image, feature], in the order given. An unreadable image is an error, once the rest are cached.

    Examples:
        >>> X = mmncd.embed(["cat.jpg", "dog.jpg", "unknown.jpg"])
        >>> mmncd.ClassDiscoverer().fit(X, [0, 1, -1]).labels_
    """
    listed = list_every_image(images)
    with using_device(chosen := choose_device(device)):
        encoder = Encoder(str(backbone or DEFAULT_BACKBONE), size).to(chosen)
        with open_cache(encoder.fingerprint()) as cache:
            keys = []
            for key in fill_cache(listed, encoder, cache, "images"):
                if isinstance(key, UnreadableImage):
                    raise key
                keys.append(key)
            return cache.matrix(keys, encoder.width)
