"""Crops, flips and blurs of a whole batch [image, channel, height, width], with settings of its own per image.

Each of them acts on rows and columns separately, so each is two batched matrix products.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_ATTEMPTS = 10


def draw_boxes(count: int, side: int, area: tuple[float, float], device: torch.device) -> Tensor:
    """Boxes [image, (top, left, height, width)] in a square, drawn as torchvision's RandomResizedCrop does."""
    pixels = torch.empty(count, _ATTEMPTS, 1, device=device).uniform_(area[0] * side**2, area[1] * side**2)
    ratio = torch.empty_like(pixels).uniform_(math.log(3 / 4), math.log(4 / 3)).exp()
    shapes = torch.cat([pixels / ratio, pixels * ratio], -1).sqrt().round().clamp(min=1)
    any_fits, first_fit = (shapes <= side).all(-1, keepdim=True).max(1, keepdim=True)
    shape = shapes.gather(1, first_fit.expand(-1, 1, 2)).masked_fill(~any_fits, side)[:, 0]
    corner = (torch.rand_like(shape) * (side - shape + 1)).floor()
    return torch.cat([corner, shape], -1)


def resized_crop(images: Tensor, boxes: Tensor, size: int, flip: Tensor) -> Tensor:
    """Cut `boxes` out of squares, resize them to `size` (bilinear, antialiased) and mirror those where `flip` holds."""
    start, length = boxes.T.contiguous().view(2, 2, -1, 1, 1)  # each for rows, then for columns
    place = torch.arange(0.5, size, device=images.device)[:, None]
    mirrored = torch.where(flip[:, None, None], size - place, place)
    rows, columns = _resize_matrix(start, length, images.shape[-1], torch.stack([place.expand_as(mirrored), mirrored]))
    return _filter(images, rows, columns)


def gaussian_blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Blur square images by `sigma` [image] pixels. At the border the kernel is cut off and rescaled."""
    pixel = torch.arange(images.shape[-1], device=images.device)
    distance = (pixel[:, None] - pixel) / sigma[:, None, None]
    # Cutting the far tail keeps denormal numbers, which are slow on CPUs, out of the product.
    weights = (-(distance**2) / 2).masked_fill(distance.abs() > 5, -math.inf).softmax(-1)
    return _filter(images, weights, weights)


def _resize_matrix(start: Tensor, length: Tensor, source: int, place: Tensor) -> Tensor:
    """[..., size, source]: a triangle around each output pixel's `place` [..., size, 1], widened when shrinking."""
    pixel = torch.arange(0.5, source, device=start.device) - start
    scale = length / place.shape[-2]
    half_width = scale.clamp(min=1) * ((pixel > 0) & (pixel < length))  # 0 outside the box
    weights = (half_width - (pixel - place * scale).abs_()).relu_()
    return weights.div_(weights.sum(-1, keepdim=True))


def _filter(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    narrowed = (images.flatten(1, 2) @ columns.mT).unflatten(1, images.shape[1:3])
    return rows[:, None] @ narrowed


def central(images: Tensor, share: float, size: int) -> Tensor:
    """The central `share` of each side of square images, resized to `size`."""
    side = round(images.shape[-1] * share)
    start = (images.shape[-1] - side) // 2
    images = images[..., start : start + side, start : start + side]
    return images if side == size else F.interpolate(images, size, mode="bilinear", antialias=True)
