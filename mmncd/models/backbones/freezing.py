"""Training only the end of a backbone."""

from collections.abc import Sequence

from torch import nn

from mmncd.errors import UserError
from mmncd.models.backbones.blocks import blocks_of, depths_of


def freeze_before_last_stage(backbone: nn.Module, input_shape: Sequence[int]) -> None:
    """Stop the gradient of all that runs before the last block. BatchNorm there still updates its statistics."""
    if not (blocks := blocks_of(backbone)):
        raise UserError(
            f"The last stage of {type(backbone).__name__} cannot be found. Train all its layers: set "
            "model.last_stage_only=False, and the same in each earlier stage that has it, such as supervised.model."
        )
    for weight, depth in depths_of(backbone, input_shape).items():
        if depth < len(blocks):
            weight.requires_grad_(False)


def last_blocks(backbone: nn.Module, count: int) -> list[nn.Module]:
    """The blocks that `tune_blocks=count` trains."""
    blocks = blocks_of(backbone)
    if not (isinstance(count, int) and 0 <= count <= len(blocks)):
        raise UserError(
            f"model.backbone.tune_blocks is {count!r}, and {len(blocks)} blocks are found in this backbone. "
            f"Give a whole number from 0 to {len(blocks)}, or None to train all its weights."
        )
    return blocks[len(blocks) - count :]
