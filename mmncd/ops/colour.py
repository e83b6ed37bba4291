"""Colour changes of a whole RGB batch [image, 3, height, width] in 0..1, with settings of its own per image."""

import torch
from torch import Tensor

BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)
_LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey (ITU-R 601)


def _luma(images: Tensor) -> Tensor:
    """[channel]. It is filled on the device, since a CUDA graph cannot copy from the host."""
    return torch.stack([images.new_full((), share) for share in _LUMA])


def grey(images: Tensor) -> Tensor:
    """[image, 1, height, width]"""
    return (images * _luma(images)[:, None, None]).sum(1, keepdim=True)


def jitter(images: Tensor, amounts: Tensor, order: Tensor) -> Tensor:
    """Apply `amounts` [image, (brightness, contrast, saturation, hue)], each image in its own `order` [image, 4].

    The first three move a pixel x away from black, from the mean grey or from its own grey, by a factor f. All are
    blends x -> M·x + N·mean(x), so any order is three blends, the hue, and three more, with f = 1 in the spare ones.
    """
    kinds, factors = order.T, amounts.gather(1, order).T  # [turn, image]
    past_hue = (kinds == HUE).cumsum(0) > 0
    kinds = torch.cat([kinds[:3], kinds[1:]])[..., None, None]
    factors = torch.cat([factors[:3].masked_fill(past_hue[:3], 1), factors[1:].masked_fill(~past_hue[:3], 1)])
    factors = factors[..., None, None]
    to_grey = (1 - factors) * _luma(images)
    of_pixel = factors * torch.eye(3, device=images.device) + to_grey * (kinds == SATURATION)
    of_mean = to_grey * (kinds == CONTRAST)
    images = _blend(images, of_pixel[:3], of_mean[:3])
    return _blend(shift_hue(images, amounts[:, HUE]), of_pixel[3:], of_mean[3:])


def _blend(images: Tensor, of_pixel: Tensor, of_mean: Tensor) -> Tensor:
    """Apply each M [turn, image, 3, 3] with its N [turn, image, 1, 3]."""
    pixels = images.flatten(2)
    for m, n in zip(of_pixel, of_mean, strict=True):
        pixels = torch.baddbmm(n @ pixels.mean(2, keepdim=True), m, pixels).clamp_(0, 1)
    return pixels.view_as(images)


def shift_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotate the hue by `turns` [image] of the colour circle, keeping HSV's saturation and value."""
    red, green, blue = images.split(1, dim=1)
    value = images.amax(1, keepdim=True)
    chroma = value - images.amin(1, keepdim=True)
    from_green_or_blue = torch.where(
        value == green, (blue - red).add_(chroma, alpha=2), (red - green).add_(chroma, alpha=4)
    )
    sixths = torch.where(value == red, green - blue, from_green_or_blue) / chroma.clamp(min=1e-8)
    # A channel is at `value` within a sixth of its own hue, and lower by `chroma` from two sixths on.
    own_hue = torch.arange(0, 6, 2, device=images.device).view(3, 1, 1)
    offset = sixths + (6 * turns.view(-1, 1, 1, 1) + 3 - own_hue)
    distance = offset.remainder_(6).sub_(3).abs_()
    return torch.addcmul(value + chroma, chroma, distance.clamp_(1, 2), value=-1)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    """Invert the values at or above `threshold` [image]."""
    return torch.where(images >= threshold.view(-1, 1, 1, 1), 1 - images, images)


def equalize(images: Tensor) -> Tensor:
    """Flatten each channel's histogram of 256 levels, by Pillow's rule."""
    levels = (images * 255).round_().clamp_(0, 255).long().flatten(2)
    counts = images.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, images.new_ones(()).expand_as(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // 255
    table = ((counts.cumsum(2) - counts + step // 2) / step).floor_().clamp_(max=255)
    table = torch.where(step > 0, table, torch.arange(256, device=images.device))
    return (table / 255).gather(2, levels).view_as(images)
