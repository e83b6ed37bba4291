"""The objective that RS introduced, and that NCL, Joint and DualRank build on."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from mmncd.models import LinearHeads, NCDModel
from mmncd.ops.entropy import masked_cross_entropy
from mmncd.ops.pairs import pair_bce, positive_share
from mmncd.ops.ramps import ramp_up
from mmncd.structures import UNLABELLED, Batch, Prediction, Scores


class Pairwise(NCDModel):
    """Two linear heads see two views: L_CE + L_pair + λ·r(t)·L_consistency. A method says which pairs match.

    Args:
        consistency: λ.
        ramp: The share of the run over which r rises to 1.
    """

    def __init__(self, consistency: float = 5, ramp: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.consistency, self.ramp = consistency, ramp
        self.head = LinearHeads(self.width, self.num_known, self.num_novel)

    def same_class(self, features: Tensor) -> Tensor:
        """From the first view's features [batch, width], a guess for each pair: [batch, batch] booleans."""
        raise NotImplementedError

    def added_terms(self, features: Tensor, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        """What a method adds to the three shared terms."""
        return {}

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features = self.encode(batch.views)
        logits = self.head(features)
        terms = self.shared_terms(logits, self.same_class(features[0].detach()), batch.labels)
        return terms | self.added_terms(features, logits, batch.labels) | self.plug_in_losses(logits, batch.labels)

    def shared_terms(self, logits: Scores, same: Tensor, labels: Tensor) -> dict[str, Tensor]:
        unlabelled = labels == UNLABELLED
        known, novel = logits.known.softmax(-1), logits.novel[0].softmax(-1)
        disagreement = F.mse_loss(known[0], known[1]) + F.mse_loss(novel[0], novel[1])  # both heads, on all images
        return {
            "loss_known": masked_cross_entropy(logits.known[0], labels, ~unlabelled),
            "loss_pairs": pair_bce(novel[0] @ novel[1].T, same, unlabelled),
            "loss_consistency": self.consistency * ramp_up(self.progress, self.ramp) * disagreement,
            "positive_pairs": positive_share(same, unlabelled),
        }

    def predict(self, features: Tensor) -> Prediction:
        logits = self.head(features)
        return Prediction(logits.known[0], logits.novel[:, 0], joint=None)
