"""Crops, flips and blurs of a whole batch [image, channel, height, width], with settings of its own per image.

Each of them acts on rows and columns separately, so each is two batched matrix products.
"""

import math

import torch
from torch import Tensor

_ATTEMPTS = 10


def draw_boxes(count: int, side: int, area: tuple[float, float], device: torch.device) -> Tensor:
    """Boxes [image, (top, left, height, width)] in a square, drawn as torchvision's RandomResizedCrop does."""
    share, aspect = torch.rand(2, count, _ATTEMPTS, 1, device=device)
    pixels = side * side * (area[0] + (area[1] - area[0]) * share)
    ratio = torch.exp((2 * aspect - 1) * math.log(4 / 3))
    shapes = torch.cat([pixels / ratio, pixels * ratio], -1).sqrt().round().clamp(min=1)
    fits = (shapes <= side).all(-1, keepdim=True)
    first_fit = fits & (fits.cumsum(1) == 1)
    shape = torch.where(fits.any(1), (shapes * first_fit).sum(1), side)
    corner = (torch.rand_like(shape) * (side - shape + 1)).floor()
    return torch.cat([corner, shape], -1)


def resized_crop(images: Tensor, boxes: Tensor, size: int, flip: Tensor) -> Tensor:
    """Cut out `boxes`, resize them to `size` (bilinear, antialiased) and mirror those where `flip` holds."""
    top, left, height, width = boxes.T[..., None, None]
    rows = _resize_matrix(top, height, images.shape[-2], size)
    columns = _resize_matrix(left, width, images.shape[-1], size)
    return _filter(images, rows, torch.where(flip[:, None, None], columns.flip(1), columns))


def gaussian_blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Blur square images by `sigma` [image] pixels. At the border the kernel is cut off and rescaled."""
    pixel = torch.arange(images.shape[-1], device=images.device)
    distance = (pixel[:, None] - pixel) / sigma[:, None, None]
    # Cutting the far tail keeps denormal numbers, which are slow on CPUs, out of the product.
    weights = (-(distance**2) / 2).masked_fill(distance.abs() > 5, -math.inf).softmax(-1)
    return _filter(images, weights, weights)


def _resize_matrix(start: Tensor, length: Tensor, source: int, size: int) -> Tensor:
    """[image, size, source]: a triangle around each output pixel, widened when shrinking."""
    pixel = torch.arange(source, device=start.device) + 0.5
    scale = length / size
    centre = start + (torch.arange(size, device=start.device)[:, None] + 0.5) * scale
    weights = (1 - (pixel - centre).abs() / scale.clamp(min=1)).clamp(min=0)
    weights = weights * ((pixel > start) & (pixel < start + length))
    return weights / weights.sum(-1, keepdim=True)


def _filter(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    narrowed = (images.flatten(1, 2) @ columns.mT).unflatten(1, images.shape[1:3])
    return rows[:, None] @ narrowed
