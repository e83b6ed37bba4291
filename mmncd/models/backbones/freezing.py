"""Training only the end of a backbone."""

from collections.abc import Sequence

import torch
from torch import nn

from mmncd.errors import UserError


def last_stage(backbone: nn.Module) -> nn.Module | None:
    """The last stage of a convolutional network or the last block of a transformer, under MMPreTrain's usual names."""
    for stages in (*(getattr(backbone, name, None) for name in ("res_layers", "stages", "layers", "blocks")), backbone):
        if isinstance(stages, list | nn.ModuleList | nn.Sequential):
            modules = [getattr(backbone, stage) if isinstance(stage, str) else stage for stage in stages]
            return next((module for module in reversed(modules) if list(module.parameters())), None)
    return None


def freeze_before_last_stage(backbone: nn.Module, input_shape: Sequence[int]) -> None:
    """Stop the gradient of all that runs before the last stage. BatchNorm there still updates its statistics."""
    order, stage = _order_of_calls(backbone, input_shape), last_stage(backbone)
    if stage is None or stage not in order:
        raise UserError(
            f"The last stage of {type(backbone).__name__} cannot be found. Train all its layers: set "
            "model.last_stage_only=False, and the same in each earlier stage that has it, such as supervised.model."
        )
    trained = {weight for module in order[order.index(stage) :] for weight in module.parameters()}
    for weight in set(backbone.parameters()) - trained:
        weight.requires_grad_(False)


@torch.no_grad()
def _order_of_calls(backbone: nn.Module, input_shape: Sequence[int]) -> list[nn.Module]:
    order: list[nn.Module] = []
    hooks = [module.register_forward_pre_hook(lambda module, _: order.append(module)) for module in backbone.modules()]
    backbone.eval()
    backbone(torch.zeros(1, *input_shape))
    backbone.train()
    for hook in hooks:
        hook.remove()
    return order
