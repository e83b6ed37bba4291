"""Using any MMPreTrain backbone as a function from images to one feature vector each."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.errors import UserError, did_you_mean
from mmncd.registry import MODELS


@MODELS.register_module()
class SmallConvNet(nn.Sequential):
    """A few 3x3 convolutions with BatchNorm and ReLU, for images as small as the digits.

    With a `grid` above 1 it pools to that many cells a side, not to one, so its features tell where a stroke lies.
    """

    def __init__(
        self, widths: Sequence[int] = (16, 32, 64, 64), strides: Sequence[int] = (1, 2, 2, 1), grid: int = 1
    ) -> None:
        super().__init__()
        for before, width, stride in zip((3, *widths[:-1]), widths, strides, strict=True):
            convolution = nn.Conv2d(before, width, 3, stride, padding=1, bias=False)
            self.append(nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
        if grid > 1:
            self.append(nn.Sequential(nn.AdaptiveAvgPool2d(grid), nn.Flatten()))


def build_backbone(cfg: Mapping[str, Any]) -> nn.Module:
    """Build a backbone of mmncd's, the user's or MMPreTrain's. The prefix `mmpretrain.` may be left out."""
    name = cfg["type"]
    if MODELS.get(name) is None:
        from mmpretrain.models import backbones  # takes seconds, so only when needed

        if name not in backbones.__all__:
            hint = did_you_mean(name.rpartition(".")[2], backbones.__all__)
            raise UserError(f"There is no backbone {name}. {hint or 'Choose one from mmpretrain.models.backbones.'}")
        name = f"mmpretrain.{name}"
    scope = "mmpretrain" if name.startswith("mmpretrain.") else None  # it builds its own layers by bare names
    try:
        return MODELS.build({**cfg, "type": name, "_scope_": scope})
    except (TypeError, KeyError, AssertionError) as error:
        raise UserError(
            f"The backbone {name} rejects its settings: {error}. "
            "Mend model.backbone, and give it _delete_=True when you change the family."
        ) from error


def last_output(backbone: nn.Module, images: Tensor) -> Tensor:
    output = backbone(images)
    while isinstance(output, tuple | list):
        output = output[-1]
    return output


def extract_features(backbone: nn.Module, images: Tensor) -> Tensor:
    """The backbone's last output, averaged over positions or tokens if it has any: [image, width]."""
    output = last_output(backbone, images)
    if output.ndim == 2:
        return output
    channels_last = getattr(getattr(backbone, "timm_model", None), "output_fmt", None) == "NHWC"
    if output.ndim == 3 or channels_last:
        return output.flatten(1, -2).mean(1)
    return output.mean((2, 3))


@torch.no_grad()
def measure_width(backbone: nn.Module, input_shapes: Mapping[str, Sequence[int]]) -> int:
    """Find the feature width by a dry run on each shape. A shape's key is the setting that decides it."""
    backbone.eval()
    for setting, shape in input_shapes.items():
        try:
            width = extract_features(backbone, torch.zeros(1, *shape)).shape[-1]
        except (RuntimeError, AssertionError, ValueError) as error:
            pads = "Swin" in type(backbone).__name__
            raise UserError(
                f"{type(backbone).__name__} cannot take crops of {shape[-1]} px. Set {setting} to a size that it "
                f"takes{', or set model.backbone.pad_small_map=True' if pads else ''}."
            ) from error
    backbone.train()
    return width
