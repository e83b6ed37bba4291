"""The terms that IIC adds to UNO (Li et al., CVPR 2023). They plug in under `model.losses`."""

from torch import Tensor, nn

from mmncd.ops.masks import masked_mean
from mmncd.ops.skld import mse_between_views, skld_between_groups, skld_between_views
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Scores


@MODELS.register_module()
class InterClassSKLD(nn.Module):
    """−α times the mean sKLD between labelled and unlabelled images: it pushes the two apart."""

    def __init__(self, weight: float = 0.05) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, logits: Scores, labels: Tensor) -> Tensor:
        unlabelled = labels == UNLABELLED
        return -self.weight * skld_between_groups(logits.joint(), ~unlabelled, unlabelled).mean()


@MODELS.register_module()
class IntraClassSKLD(nn.Module):
    """β times the mean sKLD between views of one image, within the image's own head: it pulls them together."""

    divergence = staticmethod(skld_between_views)

    def __init__(self, weight: float = 0.01) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, logits: Scores, labels: Tensor) -> Tensor:
        unlabelled = labels == UNLABELLED
        return self.weight * (self._term(logits.known, ~unlabelled) + self._term(logits.novel, unlabelled))

    def _term(self, logits: Tensor, mask: Tensor) -> Tensor:
        # The authors' code divides by the class count, unlike their formula, and β = 0.01 assumes it.
        return masked_mean(self.divergence(logits), mask).mean() / logits.shape[-1]


@MODELS.register_module()
class IntraClassMSE(IntraClassSKLD):
    """The ablation with the squared distance in sKLD's place."""

    divergence = staticmethod(mse_between_views)
