"""From what a backbone gives to one feature vector for each image."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.models.backbones.building import build_backbone
from mmncd.ops.precision import widen
from mmncd.pretrained.vit import pool_tokens, pooled_layers
from mmncd.registry import MODELS


def last_output(backbone: nn.Module, images: Tensor, neck: nn.Module | None = None) -> Tensor:
    output = backbone(images)
    if neck is not None:
        # MMPreTrain's necks take a tuple, and view its maps as if their channels came first in memory.
        parts = output if isinstance(output, tuple | list) else [output]
        output = neck(tuple(part.contiguous() if isinstance(part, Tensor) else part for part in parts))
    while isinstance(output, tuple | list):
        output = output[-1]
    return output


def extract_features(backbone: nn.Module, images: Tensor, neck: nn.Module | None = None) -> Tensor:
    """The last output of the backbone or its neck, averaged over positions or tokens if it has any: [image, width]."""
    output = last_output(backbone, images, neck)
    if output.ndim == 2:
        return output
    channels_last = getattr(getattr(backbone, "timm_model", None), "output_fmt", None) == "NHWC"
    if output.ndim == 3 or channels_last:
        return output.flatten(1, -2).mean(1)
    return output.mean((2, 3))


@torch.no_grad()
def measure_width(backbone: nn.Module, input_shapes: Mapping[str, Sequence[int]], neck: nn.Module | None = None) -> int:
    """Find the feature width by a dry run on each shape. A shape's key is the setting that decides it."""
    parts = nn.ModuleList([backbone] if neck is None else [backbone, neck]).eval()
    for setting, shape in input_shapes.items():
        images = torch.zeros(1, *shape)
        try:
            width = extract_features(backbone, images).shape[-1]
        except (RuntimeError, AssertionError, ValueError) as error:
            pads = "Swin" in type(backbone).__name__
            raise UserError(
                f"{type(backbone).__name__} cannot take crops of {shape[-1]} px. Set {setting} to a size that it "
                f"takes{', or set model.backbone.pad_small_map=True' if pads else ''}."
            ) from error
        try:
            width = width if neck is None else extract_features(backbone, images, neck).shape[-1]
        except (RuntimeError, AssertionError, ValueError, TypeError, IndexError) as error:
            raise UserError(
                f"model.neck cannot take the backbone's output, whose shape for one image of {shape[-1]} px is "
                f"{list(last_output(backbone, images).shape[1:])}. Check its input width, and whether it pools."
            ) from error
    parts.train()
    return width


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
        self.vit.out_indices = pooled_layers(len(self.vit.layers))

    def forward(self, images: Tensor) -> Tensor:
        *early, last = self.vit(images)
        if self.vit.final_norm:
            early = [self.vit.ln1(tokens) for tokens in early]
        return torch.cat([pool_tokens(tokens, self.vit.num_extra_tokens) for tokens in (*early, last)], dim=1)


@MODELS.register_module()
class Projected(nn.Module):
    """(`backbone`'s features − `centre` [width])·`matrix` [width, out]. The models of `discover`'s format 1 name it."""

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
