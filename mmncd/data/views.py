"""From a batch of uint8 images to the views that a model sees. All batched augmentation happens here, on the device."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor, nn

from mmncd.data.draws import drawing_per_image
from mmncd.data.pipelines import Pipeline
from mmncd.errors import UserError
from mmncd.ops.geometry import central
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
        self.crop = drawing_per_image(_build_batched(crop), canvas, size)
        self.colour = nn.Sequential(*(drawing_per_image(_build_batched(change), size) for change in colour))

    def forward(self, images: Tensor) -> Tensor:
        return self.colour(self.crop(images.repeat(self.count, 1, 1, 1), self.size))


class PipelineView(nn.Module):
    """A kind of view that the data set's workers have made already."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        pipeline = Pipeline(**arguments)
        self.size, self.count = pipeline.size, pipeline.count


def _build_batched(cfg: dict[str, Any]) -> Any:
    kind = cfg["type"]
    found = TRANSFORMS.get(kind) if isinstance(kind, str) else kind
    if found is None or getattr(found, "__module__", "").startswith(("mmpretrain.", "mmcv.")):
        fault = "is not registered for whole batches" if found is None else "takes one image at a time"
        raise UserError(
            f"{kind} {fault}, so it cannot be a view's crop or colour. MMPreTrain's transforms go into a view "
            f'such as dict(_delete_=True, pipeline=[dict(type="{kind}", ...)]); load your own with --import.'
        )
    return TRANSFORMS.build(cfg)


class Normalising(BaseDataPreprocessor):
    """What mmncd's preprocessors share. `mean` and `std` are per channel, in RGB order, for values in 0..1."""

    mean: Tensor
    std: Tensor
    input_shapes: dict[str, tuple[int, ...]]  # what the backbone must be able to take, by the setting that decides it

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.normalise_as(mean, std)

    def normalise_as(self, mean: Sequence[float], std: Sequence[float]) -> None:
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def _to_device(self, values: Tensor) -> Tensor:
        # Only CUDA keeps the source alive until a copy that does not block is done.
        return values.to(self.mean.device, non_blocking=self.mean.is_cuda)

    def _normalise(self, images: Tensor, batch_size: int) -> Tensor:
        images = (images - self.mean).div_(self.std).contiguous(memory_format=torch.channels_last)
        return images.unflatten(0, (-1, batch_size))


@MODELS.register_module()
class MultiView(Normalising):
    """Random `views` in training, and otherwise one view: the `centre` share of each side, resized to `size`.

    Args:
        canvas: The side of the square RGB images that arrive.
        mean, std: Per channel, for values in 0..1.
        views: The arguments of each `View` or `Pipeline`, by name. Their size defaults to `size`.
    """

    def __init__(
        self,
        canvas: int,
        size: int,
        mean: Sequence[float],
        std: Sequence[float],
        centre: float = 1.0,
        views: Mapping[str, dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(mean, std)
        self.canvas, self.size, self.centre = canvas, size, centre
        self.views = nn.ModuleDict()
        for name, cfg in (views or {}).items():
            cfg = {"size": size, **cfg}
            self.views[name] = PipelineView(**cfg) if "pipeline" in cfg else View(canvas, **cfg)
        sides: dict[str, Any] = {"data.size": size} | {
            f"data.views.{name}.size": view.size for name, view in self.views.items()
        }
        self.input_shapes = {setting: (3, side, side) for setting, side in sides.items()}

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        """Of `data`, training reads `images`, `labels`, `ids` and each pipeline's view; prediction reads `images`."""
        if training:
            return {"inputs": Batch(self._views(data), self._to_device(data["labels"]), self._to_device(data["ids"]))}
        images = self._to_device(data["images"])
        unknown = torch.full(images.shape[:1], UNLABELLED, device=images.device)  # `len` would fix an ONNX file's batch
        view = central(images / 255, self.centre, self.size)
        return {"inputs": Batch([self._normalise(view, images.shape[0])], unknown, unknown)}

    def augment(self, images: Tensor) -> list[Tensor]:
        """One [view, batch, channel, height, width] for each kind of batched view."""
        # Large images go a few at a time on a CPU, which is twice as fast on what fits its cache.
        step = max(_PIXELS_IN_CACHE // images.shape[-1] ** 2, 1)
        if images.is_cpu and len(images) > step:
            by_kind = zip(*map(self._augment_together, images.split(step)), strict=True)
            return [torch.cat([part.movedim(2, -1) for part in parts], dim=1).movedim(-1, 2) for parts in by_kind]
        return self._augment_together(images)

    def _views(self, data: dict[str, Any]) -> list[Tensor]:
        batched = []
        if any(isinstance(view, View) for view in self.views.values()):
            with allowing_tf32() if self.mean.is_cuda else nullcontext():
                batched = self.augment(self._to_device(data["images"]))
        return [
            batched.pop(0) if isinstance(view, View) else self._from_workers(data[f"view/{name}"])
            for name, view in self.views.items()
        ]

    def _from_workers(self, images: Tensor) -> Tensor:
        """uint8 [batch, view, channel, height, width] -> [view, batch, channel, height, width]."""
        return self._normalise(self._to_device(images).transpose(0, 1).flatten(0, 1) / 255, len(images))

    def _augment_together(self, images: Tensor) -> list[Tensor]:
        images = images / 255
        return [self._normalise(view(images), len(images)) for view in self.views.values() if isinstance(view, View)]
