"""The terms that IIC adds to UNO (Li et al., CVPR 2023). They plug in under `model.losses`."""

import torch
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.ops.masks import masked_mean
from mmncd.ops.skld import mse_between_views, skld_between_groups, skld_between_views
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Scores


class PlugInLoss(nn.Module):
    """A term whose weight can rise during the run. A subclass multiplies its value by `current_weight`.

    Args:
        weight: The full weight.
        ramp: The share of the run over which the weight rises from 0, as the square of the progress. With 0 it is
            full from the first step.
    """

    progress: Tensor

    def __init__(self, weight: float, ramp: float = 0) -> None:
        super().__init__()
        if not (isinstance(weight, int | float) and isinstance(ramp, int | float) and 0 <= ramp <= 1):
            raise UserError(
                f"{type(self).__name__} needs a number as its weight and a ramp from 0 to 1, "
                f"but has {weight!r} and {ramp!r}. Mend model.losses."
            )
        self.weight, self.ramp = weight, ramp
        # The model sets it at each epoch. It is a tensor, so that a CUDA graph sees it change.
        self.register_buffer("progress", torch.ones(()), persistent=False)

    @property
    def current_weight(self) -> Tensor | float:
        return self.weight * (self.progress / self.ramp).clamp(max=1).square() if self.ramp else self.weight


@MODELS.register_module()
class InterClassSKLD(PlugInLoss):
    """−α times the mean sKLD between labelled and unlabelled images: it pushes the two apart.

    Its gradient also draws each unlabelled image to the cluster that it is in, right or wrong, and never fades. That
    sharpens Sinkhorn's targets and so fixes the first, random clusters. Hence it ramps, but in the paper's recipes.
    """

    def __init__(self, weight: float = 0.05, ramp: float = 1) -> None:
        super().__init__(weight, ramp)

    def forward(self, logits: Scores, labels: Tensor) -> Tensor:
        unlabelled = labels == UNLABELLED
        return -self.current_weight * skld_between_groups(logits.joint(), ~unlabelled, unlabelled).mean()


@MODELS.register_module()
class IntraClassSKLD(PlugInLoss):
    """β times the mean sKLD between views of one image, within the image's own head: it pulls them together."""

    divergence = staticmethod(skld_between_views)

    def __init__(self, weight: float = 0.01, ramp: float = 0) -> None:
        super().__init__(weight, ramp)

    def forward(self, logits: Scores, labels: Tensor) -> Tensor:
        unlabelled = labels == UNLABELLED
        return self.current_weight * (self._term(logits.known, ~unlabelled) + self._term(logits.novel, unlabelled))

    def _term(self, logits: Tensor, mask: Tensor) -> Tensor:
        # The authors' code divides by the class count, unlike their formula, and β = 0.01 assumes it.
        return masked_mean(self.divergence(logits), mask).mean() / logits.shape[-1]


@MODELS.register_module()
class IntraClassMSE(IntraClassSKLD):
    """The ablation with the squared distance in sKLD's place."""

    divergence = staticmethod(mse_between_views)
