"""Building a backbone or a neck from its config."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from mmengine.model import Sequential
from torch import Tensor, nn

from mmncd.errors import UserError, did_you_mean
from mmncd.registry import MODELS

_UNUSABLE = {
    "CSPNet": "is only a base class. Use CSPDarkNet, CSPResNet or CSPResNeXt",
    "SparseResNet": "trains only under the mask of SparK's pretraining. Use ResNet, which takes the same weights",
    "SparseConvNeXt": "trains only under the mask of SparK's pretraining. Use ConvNeXt, which takes the same weights",
}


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
    name = str(cfg["type"]).removeprefix("mmpretrain.")
    if name in _UNUSABLE:
        raise UserError(f"The backbone {name} {_UNUSABLE[name]}.")
    backbone = _build("backbone", cfg)
    first = next((module for module in backbone.modules() if list(module.parameters(recurse=False))), None)
    if getattr(first, "in_channels", None) == 1:  # as LeNet has
        backbone.register_forward_pre_hook(_in_grey)
    return backbone


def _in_grey(backbone: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].mean(1, keepdim=True)


def build_neck(cfg: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> nn.Module:
    """The same for a neck. As in MMPreTrain, a list gives several in a row."""
    return _build("neck", cfg) if isinstance(cfg, Mapping) else Sequential(*map(build_neck, cfg))


def _build(part: str, cfg: Mapping[str, Any]) -> nn.Module:
    name = cfg["type"]
    if MODELS.get(name) is None:
        if "." in name or MODELS.get(f"mmpretrain.{name}") is None:  # it imports MMPreTrain, which takes seconds
            choices = import_module(f"mmpretrain.models.{part}s")
            hint = did_you_mean(name.rpartition(".")[2], choices.__all__)
            raise UserError(f"There is no {part} {name}. {hint or f'Choose one from {choices.__name__}.'}")
        name = f"mmpretrain.{name}"
    scope = "mmpretrain" if name.startswith("mmpretrain.") else None  # it builds its own layers by bare names
    try:
        return MODELS.build({**cfg, "type": name, "_scope_": scope})
    except (TypeError, KeyError, AssertionError) as error:
        raise UserError(
            f"The {part} {name} rejects its settings: {error}. "
            f"Mend model.{part}, and give it _delete_=True when you change the family."
        ) from error
