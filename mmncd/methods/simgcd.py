"""SimGCD (Wen et al., ICCV 2023): GCD's contrastive learning, and one classifier that teaches itself."""

import math
from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import NCDModel
from mmncd.models.heads import DINOHead
from mmncd.ops.contrast import representation_loss
from mmncd.ops.entropy import masked_cross_entropy
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Prediction, Scores


@MODELS.register_module()
class SimGCD(NCDModel):
    """L = (1 − λ)·(self-distillation + ε·R + InfoNCE) + λ·(cross-entropy + SupCon), where R = log C − H(mean p).

    Args:
        projector: The hidden and output widths of the projection head, which only the contrastive terms see.
        supervised_weight: λ.
        entropy_weight: ε. R keeps all classes in use, and assumes that they are of about equal size.
        temperature: The student's.
        teacher_temperatures: The first and the last, between which it falls evenly over `warmup` epochs.
    """

    assumes_disjoint = False

    def __init__(
        self,
        projector: Sequence[int] = (2048, 256),
        supervised_weight: float = 0.35,
        entropy_weight: float = 1,
        temperature: float = 0.1,
        teacher_temperatures: Sequence[float] = (0.07, 0.04),
        warmup: int = 30,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supervised_weight, self.entropy_weight, self.temperature = supervised_weight, entropy_weight, temperature
        self.teacher_temperatures, self.warmup = teacher_temperatures, warmup
        self.projector = DINOHead(self.width, *projector)
        self.classifier = nn.Linear(self.width, self.num_known + self.num_novel, bias=False)

    def cosines(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1) @ F.normalize(self.classifier.weight).T

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features = self.encode(batch.views)
        return self.objective(self.cosines(features), F.normalize(self.projector(features.flatten(0, 1))), batch.labels)

    def objective(self, cosines: Tensor, projections: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """`cosines` is [view, batch, class], and `projections` [view·batch, width] at unit length."""
        instance, supervised = representation_loss(projections @ projections.T, labels)
        first, last = self.teacher_temperatures
        teacher_temperature = first + (last - first) * (self.epoch / max(self.warmup - 1, 1)).clamp(max=1)
        targets = (cosines.detach() / teacher_temperature).softmax(-1)
        other_views = (targets.sum(0) - targets) / (len(targets) - 1)
        logits = cosines / self.temperature
        mean_p = logits.softmax(-1).mean((0, 1))

        weight, rest = self.supervised_weight, 1 - self.supervised_weight
        return {
            "loss_distil": rest * -(other_views * logits.log_softmax(-1)).sum(-1).mean(),
            "loss_entropy": rest * self.entropy_weight * (math.log(len(mean_p)) + mean_p.xlogy(mean_p).sum()),
            "loss_instance": rest * instance,
            "loss_labelled": weight * masked_cross_entropy(logits, labels, labels != UNLABELLED),
            "loss_supcon": weight * supervised,
        } | self.plug_in_losses(Scores(logits[..., : self.num_known], logits[None, ..., self.num_known :]), labels)

    def predict(self, features: Tensor) -> Prediction:
        return Prediction.from_joint(self.cosines(features[0]) / self.temperature, self.num_known)

    def novelty(self, logits: Tensor) -> Tensor:
        return 1 - self.temperature * logits.amax(-1)  # the cosine, of which a softmax keeps only the lead
