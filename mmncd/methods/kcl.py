"""KCL (Hsu et al., ICLR 2018)."""

from typing import Any

from torch import Tensor

from mmncd.methods.mcl import MCL
from mmncd.ops.pairs import pair_kl_hinge
from mmncd.registry import MODELS


@MODELS.register_module()
class KCL(MCL):
    """As MCL, but similar pairs minimise their KL divergence, and the others raise it to `margin`."""

    def __init__(self, margin: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def pair_loss(self, p: Tensor, same: Tensor, mask: Tensor) -> Tensor:
        return pair_kl_hinge(p, same, mask, self.margin)
