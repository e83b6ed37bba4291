"""Random augmentations of a whole batch [image, 3, height, width] in 0..1. Every draw is per image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.ops import colour, geometry
from mmncd.registry import TRANSFORMS


def _uniform(images: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(len(images), *shape, device=images.device).uniform_(low, high)


def _chance(images: Tensor, prob: float) -> Tensor:
    return torch.rand(len(images), device=images.device) < prob


@TRANSFORMS.register_module()
class RandomCrop(nn.Module):
    """A resized crop of a share `area` of the image or, with `shift_prob`, the whole image shifted; then a flip.

    Args:
        shift: The longest shift along each axis, in pixels.
        padding: What a shift brings into view: "constant" for black, or "reflect".
    """

    def __init__(
        self,
        area: tuple[float, float] = (1, 1),
        shift: int = 0,
        shift_prob: float = 0,
        padding: str = "constant",
        flip_prob: float = 0.5,
    ) -> None:
        super().__init__()
        self.area, self.shift, self.shift_prob = area, shift, shift_prob
        self.padding, self.flip_prob = padding, flip_prob

    def forward(self, images: Tensor, size: int) -> Tensor:
        side = images.shape[-1]
        boxes = geometry.draw_boxes(len(images), side, self.area, images.device)
        if self.shift:
            images = F.pad(images, [self.shift] * 4, self.padding)
            shifted = _chance(images, self.shift_prob)[:, None]
            corner = _uniform(images, 0, 2 * self.shift + 1, 2).floor()
            corner = torch.where(shifted, corner, boxes[:, :2] + self.shift)
            boxes = torch.cat([corner, boxes[:, 2:].masked_fill(shifted, side)], dim=1)
        return geometry.resized_crop(images, boxes, size, _chance(images, self.flip_prob))


@TRANSFORMS.register_module()
class RandomAffine(nn.Module):
    """Rotate by up to `angle` radians, scale and shear by up to `distortion`, shift by up to `shift` of the side."""

    def __init__(self, angle: float, distortion: float, shift: float) -> None:
        super().__init__()
        self.angle, self.distortion, self.shift = angle, distortion, shift

    def forward(self, images: Tensor, size: int) -> Tensor:
        angle = _uniform(images, -self.angle, self.angle)
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
        linear = rotation + rotation @ _uniform(images, -self.distortion, self.distortion, 2, 2)
        shift = _uniform(images, -2 * self.shift, 2 * self.shift, 1, 2)  # the grid runs from -1 to 1
        axis = (2 * torch.arange(size, device=images.device) + 1) / size - 1
        points = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1).view(-1, 2)
        grid = (points @ linear.mT + shift).unflatten(1, (size, size))
        return F.grid_sample(images, grid, align_corners=False)


class _Sometimes(nn.Module):
    """Applies `change` to each image with probability `prob`."""

    def __init__(self, prob: float) -> None:
        super().__init__()
        if not 0 <= prob <= 1:
            raise UserError(f"{type(self).__name__} has a prob of {prob}. Give one from 0 to 1 in data.views.")
        self.prob = prob

    def change(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        draws = torch.rand(len(images), device=images.device)
        if images.is_cpu and not torch.compiler.is_compiling():  # here a varying shape costs nothing
            chosen = draws < self.prob
            return images.index_put((chosen,), self.change(images[chosen]))
        # A fixed number of candidates: those with the lowest draws, up to six deviations above the expected count.
        expected = len(images) * self.prob
        count = min(math.ceil(expected + 6 * math.sqrt(expected * (1 - self.prob))) + 1, len(images))
        draws, rows = draws.topk(count, largest=False)  # sorted, so that each gets the same draws when compiled
        candidates = images.index_select(0, rows)
        changed = torch.where((draws < self.prob).view(-1, 1, 1, 1), self.change(candidates), candidates)
        return images.index_copy(0, rows, changed)


@TRANSFORMS.register_module()
class ColorJitter(_Sometimes):
    """Brightness, contrast, saturation and hue, changed by up to `strengths` and in random order."""

    def __init__(self, prob: float, strengths: tuple[float, ...] = (0.4, 0.4, 0.2, 0.1)) -> None:
        super().__init__(prob)
        self.strengths = strengths

    def change(self, images: Tensor) -> Tensor:
        *blends, hue = self.strengths
        amounts = [_uniform(images, max(1 - strength, 0), 1 + strength) for strength in blends]
        amounts.append(_uniform(images, -hue, hue))
        return colour.jitter(images, torch.stack(amounts, dim=1), order=_uniform(images, 0, 1, 4).argsort(1))


@TRANSFORMS.register_module()
class Solarize(_Sometimes):
    def change(self, images: Tensor) -> Tensor:
        return colour.solarize(images, threshold=_uniform(images, 0, 256 / 255))


@TRANSFORMS.register_module()
class Equalize(_Sometimes):
    def change(self, images: Tensor) -> Tensor:
        return colour.equalize(images)


@TRANSFORMS.register_module()
class Grayscale(_Sometimes):
    def change(self, images: Tensor) -> Tensor:
        return colour.grey(images).expand_as(images)


@TRANSFORMS.register_module()
class GaussianBlur(_Sometimes):
    def change(self, images: Tensor) -> Tensor:
        return geometry.gaussian_blur(images, sigma=_uniform(images, 0.1, 2))
