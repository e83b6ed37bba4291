"""MCL (Hsu et al., ICLR 2019)."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.methods.similarity import PairHead
from mmncd.models import NCDModel
from mmncd.ops.pairs import pair_bce, positive_share
from mmncd.pretrained.weights import Weights, load_all, with_prefix
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Prediction


@MODELS.register_module()
class MCL(NCDModel):
    """A fixed similarity network judges every pair of unlabelled images, and a second network learns to agree."""

    takes_plug_ins = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head = nn.Linear(self.width, self.num_novel)
        # It stays in training mode on purpose, so that its BatchNorm adapts to the novel classes.
        self.judge = nn.ModuleDict(deepcopy(self.backbone_and_neck()) | {"head": PairHead(self.width)})
        self.judge.requires_grad_(False)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        p = self.head(self.encode(batch.views)[0]).softmax(-1)
        same, unlabelled = self.same_class(batch.views[0][0]), batch.labels == UNLABELLED
        return {"loss_pairs": self.pair_loss(p, same, unlabelled), "positive_pairs": positive_share(same, unlabelled)}

    def pair_loss(self, p: Tensor, same: Tensor, mask: Tensor) -> Tensor:
        """p_i·p_j is the chance that two images share a class."""
        return pair_bce(p @ p.T, same, mask)

    @torch.no_grad()
    def same_class(self, images: Tensor) -> Tensor:
        return self.judge["head"](self.encode_by(self.judge, images)).argmax(-1) == 1

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(known=None, novel=self.head(features), joint=None)

    def init_weights(self) -> None:
        super().init_weights()
        for name, part in self.backbone_and_neck().items():
            self.judge[name].load_state_dict(part.state_dict())

    def inherit(self, weights: Weights) -> None:
        super().inherit(weights)
        load_all(self.judge["head"], with_prefix("head.", weights), "similarity network")
