"""Generalized Category Discovery (Vaze et al., CVPR 2022): contrastive learning, then semi-supervised k-means."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmncd.models import NCDModel
from mmncd.models.heads import DINOHead
from mmncd.ops.contrast import representation_loss
from mmncd.ops.kmeans import semi_supervised_kmeans, squared_distances
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction

TEMPERATURE = 0.1  # turns squared distances into logits. It shapes the confidence, and never the class


@MODELS.register_module()
class GCD(NCDModel):
    """L = (1 − λ)·InfoNCE + λ·SupCon on a wide projection. An image's class is the nearest k-means centre.

    Args:
        projector: The widths of the projection head: hidden, bottleneck and output.
        supervised_weight: λ.
        starts: How often k-means is run on all training images, each time the model is scored.
    """

    takes_plug_ins = False
    assumes_disjoint = False
    concludes = True
    centres: Tensor

    def __init__(
        self,
        projector: Sequence[int] = (2048, 256, 65536),
        supervised_weight: float = 0.35,
        starts: int = 100,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supervised_weight, self.starts = supervised_weight, starts
        self.projector = DINOHead(self.width, *projector)
        self.register_buffer("centres", torch.zeros(self.num_known + self.num_novel, self.width))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features = self.encode(batch.views).flatten(0, 1)
        return self.objective(features, F.normalize(self.projector(features)), batch)

    def objective(self, features: Tensor, projections: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Both are [view·batch, width], and the projections are of unit length."""
        instance, supervised = representation_loss(projections @ projections.T, batch.labels)
        weight = self.supervised_weight
        return {"loss_instance": (1 - weight) * instance, "loss_supcon": weight * supervised}

    def conclude(self, features: Tensor, labels: Tensor) -> None:
        points = F.normalize(features)
        self.centres.copy_(semi_supervised_kmeans(points, labels, len(self.centres), self.starts, iterations=200)[0])

    def predict(self, features: Tensor) -> Prediction:
        logits = -squared_distances(F.normalize(features[0]), self.centres) / TEMPERATURE
        return Prediction.from_joint(logits, self.num_known)

    def novelty(self, logits: Tensor) -> Tensor:
        return -TEMPERATURE * logits.amax(-1)  # the squared distance to the nearest centre
