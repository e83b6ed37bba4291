"""Joint (Jia et al., ICCV 2021), re-implemented from a description that we could not verify."""

from typing import Any

import torch
from torch import Tensor, nn

from mmncd.methods.pairwise import Pairwise
from mmncd.ops.entropy import positives_nll
from mmncd.ops.pairs import cosines, hash_agreement
from mmncd.ops.ramps import ramp_up
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Scores


@MODELS.register_module()
class Joint(Pairwise):
    """Pairs come from winner-take-all hashing, and a contrastive term gives way as the consistency term rises.

    Args:
        window: How many random coordinates compete for each code. There are as many codes as coordinates.
        threshold: Two images match if they agree on this share of the codes.
        projector: The hidden and output widths of the contrastive term's projector.
    """

    windows: Tensor

    def __init__(
        self,
        window: int = 4,
        threshold: float = 240 / 512,
        temperature: float = 0.1,
        projector: tuple[int, int] = (512, 128),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.threshold, self.temperature = threshold, temperature
        self.projector = nn.Sequential(nn.Linear(self.width, projector[0]), nn.ReLU(), nn.Linear(*projector))
        self.register_buffer("windows", torch.rand(self.width, self.width).topk(window).indices)

    def same_class(self, features: Tensor) -> Tensor:
        return hash_agreement(features, self.windows) >= self.threshold

    def added_terms(self, features: Tensor, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        weight = 1 - self.consistency * ramp_up(self.progress, self.ramp)
        return {"loss_contrast": weight * self.contrast(self.projector(features), labels)}

    def contrast(self, projections: Tensor, labels: Tensor) -> Tensor:
        """Every projection picks out its image's other view. A labelled one also picks out the rest of its class."""
        images = torch.arange(len(labels), device=labels.device).repeat(len(projections))
        labels = labels[images]
        others = ~torch.eye(len(images), dtype=torch.bool, device=labels.device)
        logits = cosines(projections.flatten(0, 1)) / self.temperature
        log_p = logits - logits.masked_fill(~others, -torch.inf).logsumexp(-1, keepdim=True)
        same_image = (images[:, None] == images) & others
        same_class = (labels[:, None] == labels) & (labels != UNLABELLED) & others
        return (positives_nll(log_p, same_image) + positives_nll(log_p, same_class)).mean()
