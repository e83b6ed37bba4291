"""RS and RS+, also known as AutoNovel (Han et al., ICLR 2020)."""

from typing import Any

import torch
from torch import Tensor, nn

from mmncd.methods.pairwise import Pairwise
from mmncd.ops.entropy import masked_cross_entropy
from mmncd.ops.pairs import same_top_k
from mmncd.ops.ramps import ramp_up
from mmncd.pretrained.weights import Weights
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Prediction, Scores


@MODELS.register_module()
class RS(Pairwise):
    """Ranking statistics: two images match if the same `top_k` coordinates of their features are the largest."""

    def __init__(self, top_k: int = 5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.top_k = top_k

    def same_class(self, features: Tensor) -> Tensor:
        return same_top_k(features, self.top_k)


@MODELS.register_module()
class RSPlus(RS):
    """RS with a known head that is widened to all classes, and learns the novel ones from the novel head."""

    def __init__(self, incremental: float = 0.05, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.incremental = incremental
        self.head.known = nn.Linear(self.width, self.num_known + self.num_novel)

    def added_terms(self, features: Tensor, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        guesses = self.num_known + logits.novel[0, 0].argmax(-1)
        error = masked_cross_entropy(logits.known[0], guesses, labels == UNLABELLED)
        return {"loss_incremental": self.incremental * ramp_up(self.progress, self.ramp) * error}

    def plug_in_losses(self, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        return super().plug_in_losses(Scores(logits.known[..., : self.num_known], logits.novel), labels)

    def predict(self, features: Tensor) -> Prediction:
        wide, novel = self.head(features)
        return Prediction(wide[0, :, : self.num_known], novel[:, 0], joint=wide)

    def inherit(self, weights: Weights) -> None:
        """The new rows keep their random weights, with a bias below that of every known class."""
        if "head.known.bias" in weights:
            rows, biases = weights["head.known.weight"], weights["head.known.bias"]
            weights = weights | {
                "head.known.weight": torch.cat([rows, self.head.known.weight.detach()[self.num_known :].to(rows)]),
                "head.known.bias": torch.cat([biases, (biases.min() - 1).expand(self.num_novel)]),
            }
        super().inherit(weights)
