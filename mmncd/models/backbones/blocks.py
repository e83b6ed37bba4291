"""A backbone as a row of blocks: a transformer's layers, or a convolutional network's stages."""

import re
from collections.abc import Sequence

import torch
from torch import nn

from mmncd.pretrained.weights import WRAPPED

_ROWS = ("res_layers", "stages", "layers", "blocks")


def blocks_of(backbone: nn.Module) -> list[nn.Module]:
    """Found under the names that MMPreTrain and timm usually give them. It is empty if they have others."""
    for name in WRAPPED:
        backbone = getattr(backbone, name, backbone)
    numbered = [name for name, _ in backbone.named_children() if re.fullmatch(r"(layer|stage|block|s)s?_?\d+", name)]
    # Some end their `features` with a normalisation, which is no block.
    features = [
        part for part in dict(backbone.named_children()).get("features", nn.Identity()).children() if _has_matrix(part)
    ]
    for row in (*(getattr(backbone, name, None) for name in _ROWS), backbone, numbered or features):
        if isinstance(row, list | nn.ModuleList | nn.Sequential):
            modules = [getattr(backbone, block) if isinstance(block, str) else block for block in row]
            return [module for module in modules if isinstance(module, nn.Module) and list(module.parameters())]
    return []


def _has_matrix(module: nn.Module) -> bool:
    return any(weight.ndim > 1 for weight in module.parameters())


def depths_of(backbone: nn.Module, input_shape: Sequence[int]) -> dict[nn.Parameter, int]:
    """Each weight's depth: 0 before the first block, n in the nth, and one more after the last."""
    blocks = blocks_of(backbone)
    numbers = {module: number for number, block in enumerate(blocks, 1) for module in block.modules()}
    depths, depth = dict.fromkeys(backbone.parameters(), 0), 0
    for module in _order_of_calls(backbone, input_shape):
        depth = max(depth, numbers.get(module, depth + (depth == len(blocks))))
        depths |= dict.fromkeys(module.parameters(), depth)
    # A block that is only a list of layers is never called itself.
    return depths | {weight: number for module, number in numbers.items() for weight in module.parameters(False)}


@torch.no_grad()
def _order_of_calls(backbone: nn.Module, input_shape: Sequence[int]) -> list[nn.Module]:
    order: list[nn.Module] = []
    hooks = [module.register_forward_pre_hook(lambda module, _: order.append(module)) for module in backbone.modules()]
    backbone.eval()
    backbone(next(backbone.parameters()).new_zeros(1, *input_shape))
    backbone.train()
    for hook in hooks:
        hook.remove()
    return order
