"""From a batch of uint8 images to the views that a model sees. All augmentation happens here, on the device."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseDataPreprocessor
from torch import Tensor, nn

from mmncd.data.draws import drawing_per_image
from mmncd.ops.precision import allowing_tf32
from mmncd.registry import MODELS, TRANSFORMS
from mmncd.structures import UNLABELLED, Batch

_PIXELS_IN_CACHE = 4 * 256**2


class View(nn.Module):
    """One kind of view: a random `crop` to `size` pixels, then the `colour` changes in order."""

    def __init__(
        self, canvas: int, size: int, crop: dict[str, Any], colour: Sequence[dict[str, Any]] = (), count: int = 2
    ) -> None:
        super().__init__()
        self.size, self.count = size, count
        self.crop = drawing_per_image(TRANSFORMS.build(crop), canvas, size)
        self.colour = nn.Sequential(*(drawing_per_image(TRANSFORMS.build(change), size) for change in colour))

    def forward(self, images: Tensor) -> Tensor:
        return self.colour(self.crop(images.repeat(self.count, 1, 1, 1), self.size))


@MODELS.register_module()
class MultiView(BaseDataPreprocessor):
    """Random `views` in training, and otherwise one view: the `centre` share of each side, resized to `size`.

    Args:
        canvas: The side of the square RGB images that arrive.
        mean, std: Per channel, for values in 0..1.
        views: The arguments of each `View`, by name. Their size defaults to `size`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        canvas: int,
        size: int,
        mean: Sequence[float],
        std: Sequence[float],
        centre: float = 1.0,
        views: Mapping[str, dict[str, Any]] | None = None,
    ) -> None:
        super().__init__()
        self.canvas, self.size, self.centre = canvas, size, centre
        self.views = nn.ModuleDict({name: View(canvas, **{"size": size, **cfg}) for name, cfg in (views or {}).items()})
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)
        # What the backbone must be able to take, by the setting that decides it.
        sides = {"data.size": size} | {f"data.views.{name}.size": view.size for name, view in self.views.items()}
        self.input_shapes = {setting: (3, side, side) for setting, side in sides.items()}

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        """Of `data`, training reads `images`, `labels` and `ids`; prediction reads `images` alone."""
        images = self._to_device(data["images"])
        if training:
            with allowing_tf32() if images.is_cuda else nullcontext():
                views = self.augment(images)
            return {"inputs": Batch(views, self._to_device(data["labels"]), self._to_device(data["ids"]))}
        unknown = torch.full((len(images),), UNLABELLED, device=images.device)
        return {"inputs": Batch([self._normalise(self._central(images / 255), len(images))], unknown, unknown)}

    def augment(self, images: Tensor) -> list[Tensor]:
        """One [view, batch, channel, height, width] for each kind of view."""
        # Large images go a few at a time on a CPU, which is twice as fast on what fits its cache.
        step = max(_PIXELS_IN_CACHE // images.shape[-1] ** 2, 1)
        if images.is_cpu and len(images) > step:
            by_kind = zip(*map(self._augment_together, images.split(step)), strict=True)
            return [torch.cat([part.movedim(2, -1) for part in parts], dim=1).movedim(-1, 2) for parts in by_kind]
        return self._augment_together(images)

    def _to_device(self, values: Tensor) -> Tensor:
        # Only CUDA keeps the source alive until a copy that does not block is done.
        return values.to(self.mean.device, non_blocking=self.mean.is_cuda)

    def _augment_together(self, images: Tensor) -> list[Tensor]:
        images = images / 255
        return [self._normalise(view(images), len(images)) for view in self.views.values()]

    def _central(self, images: Tensor) -> Tensor:
        side = round(images.shape[-1] * self.centre)
        start = (images.shape[-1] - side) // 2
        images = images[..., start : start + side, start : start + side]
        return images if side == self.size else F.interpolate(images, self.size, mode="bilinear", antialias=True)

    def _normalise(self, images: Tensor, batch_size: int) -> Tensor:
        images = (images - self.mean).div_(self.std).contiguous(memory_format=torch.channels_last)
        return images.unflatten(0, (-1, batch_size))
