"""rKD: class-relation knowledge distillation (Gu et al., ICCV 2023)."""

from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from mmncd.methods.uno import UNO
from mmncd.ops.masks import masked_mean
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Scores


@MODELS.register_module()
class RKD(UNO):
    """UNO, in which an unlabelled image keeps the likeness to the known classes that the pretrained model saw in it.

    Args:
        distillation: The weight of that term.
        softening: T, by which its softmaxes are softer than UNO's.
    """

    def __init__(self, distillation: float = 0.1, softening: float = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.distillation, self.softening = distillation, softening
        self.teacher = deepcopy(self._pretrained_parts()).requires_grad_(False)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        scores, over = self.head(self.encode(batch.views))
        large = batch.views[0]
        student = Scores(scores.known[: len(large)], scores.novel[:, : len(large)])
        distilled = self.distil(student, self.teach(large), batch.labels == UNLABELLED)
        return self.objective(scores, over, batch.labels, len(large)) | {"loss_distil": self.distillation * distilled}

    @torch.no_grad()
    def teach(self, images: Tensor) -> Tensor:
        """The teacher's cosines [view, batch, known class]."""
        return self.teacher["known"](self.encode_by(self.teacher, images.flatten(0, 1))).unflatten(0, images.shape[:2])

    def distil(self, student: Scores, teacher: Tensor, unlabelled: Tensor) -> Tensor:
        """T² times the cross-entropy over the known classes, weighted by the mass that the student gives to them."""
        temperature = self.temperature * self.softening
        logits = student.divided(temperature)
        error = -((teacher / temperature).softmax(-1) * logits.known.log_softmax(-1)).sum(-1)
        affinity = logits.joint().softmax(-1)[..., : self.num_known].sum(-1)  # [head, view, batch], with a gradient
        weights = affinity / masked_mean(affinity, unlabelled).mean().clamp(min=1e-7)
        return self.softening**2 * masked_mean(weights * error, unlabelled).mean()

    def init_weights(self) -> None:
        super().init_weights()
        self.teacher.load_state_dict(self._pretrained_parts().state_dict())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def _pretrained_parts(self) -> nn.ModuleDict:
        return nn.ModuleDict(self.backbone_and_neck() | {"known": self.head.known})
