"""Making a transform of someone else's draw for each image, as mmncd's own do."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.ops.randomness import drawing_aside, host_random_state
from mmncd.registry import TRANSFORMS

logger = logging.getLogger(__name__)


class OneAtATime(nn.Module):
    """Gives `transform` each image as a batch of its own."""

    def __init__(self, transform: Callable[..., Tensor]) -> None:
        super().__init__()
        self.transform = transform

    @torch.compiler.disable  # it would be unrolled for every image
    def forward(self, images: Tensor, *arguments: Any) -> Tensor:
        return torch.cat([self.transform(image, *arguments) for image in images.split(1)])


def is_own_transform(kind: str | type) -> bool:
    """Whether a registered name, or a class, is one of mmncd's transforms."""
    found = TRANSFORMS.module_dict.get(kind.removeprefix("mmncd.")) if isinstance(kind, str) else kind
    return found is not None and found.__module__.startswith("mmncd.")


def drawing_per_image(transform: Any, side: int, *arguments: Any) -> nn.Module:
    """`transform`, wrapped if it draws once for a whole batch, as torchvision's do.

    It is called with images of `side` pixels, followed by `arguments`.
    """
    if is_own_transform(type(transform)):
        return transform
    # A transform that draws per image takes more random numbers for more images. So does one that
    # chains a single draw with noise, which torchvision invites.
    before = _state_after(lambda: None)
    after_few, after_many = (
        _state_after(transform, torch.full((count, 3, side, side), 0.5), *arguments) for count in (2, 8)
    )
    parts = transform.modules() if isinstance(transform, nn.Module) else [transform]
    from_torchvision = any(type(part).__module__.startswith("torchvision.") for part in parts)
    if after_few == before or (after_few != after_many and not from_torchvision):
        return transform
    logger.warning(f"{type(transform).__name__} draws once per call, so it runs on one image at a time, which is slow.")
    return OneAtATime(transform)


def _state_after(call: Callable[..., Any], *arguments: Any) -> bytes:
    """The random state after one call, from a fixed start."""
    with drawing_aside(0):
        call(*arguments)
        return host_random_state()
