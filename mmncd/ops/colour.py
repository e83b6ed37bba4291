"""Colour changes of a whole RGB batch [image, 3, height, width] in 0..1, with settings of its own per image."""

import torch
from torch import Tensor

BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)


def grey(images: Tensor) -> Tensor:
    """[image, 1, height, width]"""
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def jitter(images: Tensor, amounts: Tensor, order: Tensor) -> Tensor:
    """Apply `amounts` [image, (brightness, contrast, saturation, hue)], each image in its own `order` [image, 4].

    The three blends share one formula, so any order is: three optional blends, the hue, and three more.
    """
    kinds = order.T[..., None, None, None]
    factors = amounts.gather(1, order).T[..., None, None, None]
    is_hue = kinds == HUE
    past_hue = is_hue.cumsum(0) > 0
    for turn in range(3):
        images = _blend(images, kinds[turn], torch.where(past_hue[turn], 1, factors[turn]))
    images = shift_hue(images, amounts[:, HUE])
    for turn in range(1, 4):
        images = _blend(images, kinds[turn], torch.where(past_hue[turn - 1], factors[turn], 1))
    return images


def _blend(images: Tensor, kind: Tensor, factor: Tensor) -> Tensor:
    """Move away from black, from the mean grey or from each pixel's grey. A factor of 1 changes nothing."""
    luma = grey(images)
    origin = luma * (kind == SATURATION) + luma.mean((2, 3), keepdim=True) * (kind == CONTRAST)
    return torch.lerp(origin, images, factor).clamp(0, 1)


def shift_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotate the hue by `turns` [image] of the colour circle, keeping HSV's saturation and value."""
    red, green, blue = images.split(1, dim=1)
    value = images.amax(1, keepdim=True)
    chroma = value - images.amin(1, keepdim=True)
    from_green_or_blue = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(value == red, green - blue, from_green_or_blue) / chroma.clamp(min=1e-8)
    phase = torch.arange(5, 0, -2, device=images.device).view(3, 1, 1)  # of red, green and blue
    sector = (phase + sixths + 6 * turns.view(-1, 1, 1, 1)) % 6
    return value - chroma * torch.minimum(sector, 4 - sector).clamp(0, 1)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    """Invert the values at or above `threshold` [image]."""
    return torch.where(images >= threshold.view(-1, 1, 1, 1), 1 - images, images)


def equalize(images: Tensor) -> Tensor:
    """Flatten each channel's histogram of 256 levels, by Pillow's rule."""
    levels = (images * 255).round().clamp(0, 255).long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256, dtype=torch.float32)
    counts = counts.scatter_add(2, levels, torch.ones_like(levels, dtype=torch.float32))
    step = ((levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) / 255).floor()
    table = ((counts.cumsum(2) - counts + (step / 2).floor()) / step.clamp(min=1)).floor().clamp(max=255)
    return torch.where(step > 0, table.gather(2, levels), levels).view_as(images) / 255
