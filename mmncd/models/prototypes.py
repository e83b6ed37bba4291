"""What `discover` saves: a frozen backbone, and one prototype for each class."""

from typing import Any

import torch
from torch import Tensor

from mmncd.models.backbones import extract_features
from mmncd.models.base import NCDModel
from mmncd.ops import prototypes
from mmncd.registry import MODELS
from mmncd.structures import Prediction


@MODELS.register_module()
class PrototypeClassifier(NCDModel):
    """`mmncd.discovery.classifier.Classifier` on top of a backbone. Its buffers are fitted, not trained.

    Args:
        num_axes: The principal axes that the features are reduced to.
        temperature: Divides the cosines to make logits.
    """

    centre: Tensor
    axes: Tensor
    matrix: Tensor
    lift: Tensor
    floor: Tensor
    prototypes: Tensor
    usual_similarity: Tensor

    def __init__(self, num_axes: int, temperature: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("axes", torch.zeros(self.width, num_axes))
        self.register_buffer("matrix", torch.zeros(num_axes, num_axes))
        self.register_buffer("lift", torch.ones(()))
        self.register_buffer("floor", torch.ones(()))
        self.register_buffer("prototypes", torch.zeros(self.num_known + self.num_novel, num_axes + 1))
        self.register_buffer("usual_similarity", torch.ones(self.num_known + self.num_novel))

    def encode_by(self, parts: Any, images: Tensor) -> Tensor:
        # No autocast: whitening magnifies rounding, and bf16 would change answers that were reached in fp32.
        return extract_features(parts["backbone"], images)

    def predict(self, features: Tensor) -> Prediction:
        logits = prototypes.cosines(features[0], dict(self.named_buffers(recurse=False))) / self.temperature
        return Prediction.from_joint(logits, self.num_known)

    def novelty(self, logits: Tensor) -> Tensor:
        return prototypes.novelty(self.temperature * logits, self.usual_similarity)
