"""Building a backbone from its config."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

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
