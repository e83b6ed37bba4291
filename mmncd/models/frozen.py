"""Backbones that wrap another, for discovery on frozen features."""

from collections.abc import Mapping
from math import isqrt
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models.backbones import build_backbone, extract_features
from mmncd.ops.precision import widen
from mmncd.registry import MODELS


@MODELS.register_module()
class LayerPooling(nn.Module):
    """Describes an image at three depths of an MMPreTrain ViT: a third of the way, two thirds, and the end.

    Each depth gives the mean of the central patches and then the class token, both at unit length. The early ones
    keep the colour, print and shape that tell look-alike classes apart, and that the last class token has dropped.
    """

    def __init__(self, vit: Mapping[str, Any]) -> None:
        super().__init__()
        self.vit = cast(Any, build_backbone(vit))
        self.vit.out_type = "raw"
        self.vit.out_indices = sorted({max(len(self.vit.layers) * third // 3 - 1, 0) for third in (1, 2, 3)})

    def forward(self, images: Tensor) -> Tensor:
        *early, last = self.vit(images)
        if self.vit.final_norm:
            early = [self.vit.ln1(tokens) for tokens in early]
        return torch.cat([self._pool(tokens) for tokens in (*early, last)], dim=1)

    def _pool(self, tokens: Tensor) -> Tensor:
        patches = tokens[:, self.vit.num_extra_tokens :]
        side = isqrt(patches.shape[1])
        middle = slice(side // 4, side - side // 4)
        centre = patches.unflatten(1, (side, side))[:, middle, middle].mean((1, 2))
        whole = tokens[:, 0] if self.vit.num_extra_tokens else patches.mean(1)
        return F.normalize(torch.stack([centre, whole], dim=1), dim=-1).flatten(1)


@MODELS.register_module()
class Projected(nn.Module):
    """The features of `backbone`, less `centre` [width], times `matrix` [width, out]. Both are fitted, not trained."""

    centre: Tensor
    matrix: Tensor

    def __init__(self, backbone: Mapping[str, Any], width: int, out: int) -> None:
        super().__init__()
        self.backbone = build_backbone(backbone)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("matrix", torch.zeros(width, out))

    def forward(self, images: Tensor) -> Tensor:
        # Whitening magnifies rounding, and bf16 would change answers that were reached in fp32.
        with torch.autocast(images.device.type, enabled=False):
            return (widen(extract_features(self.backbone, images)) - self.centre) @ self.matrix
