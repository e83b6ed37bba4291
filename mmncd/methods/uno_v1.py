"""UNO as its authors first released it (Fini et al., ICCV 2021)."""

import torch.nn.functional as F
from torch import Tensor

from mmncd.methods.uno import UNO
from mmncd.registry import MODELS


@MODELS.register_module()
class UNOv1(UNO):
    """The projectors take unit-length features, and the softmax runs over the images and not over the classes."""

    def encode(self, views: list[Tensor]) -> Tensor:
        return F.normalize(super().encode(views), dim=-1)

    def swapped_loss(self, cosines: Tensor, targets: Tensor) -> Tensor:
        # This is not the paper's loss, but it is the one that produced the published figures.
        log_p = (cosines / self.temperature).log_softmax(-2)
        other_views = (log_p.sum(1, keepdim=True) - log_p[:, : targets.shape[1]]) / (log_p.shape[1] - 1)
        families = 2 if self.head.over else 1  # v1 adds L_cluster and L_over, which `objective` averages
        return -families * (targets * other_views).sum(-2).mean((1, 2))
