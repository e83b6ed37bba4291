"""Pretraining on the labelled images."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import CosineLayer, NCDModel
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction


@MODELS.register_module()
class Supervised(NCDModel):
    """Cross-entropy of a cosine head, or of a `linear` one, over the known classes, averaged over the views."""

    takes_plug_ins = False

    def __init__(self, temperature: float = 0.1, linear: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature
        known = nn.Linear(self.width, self.num_known) if linear else CosineLayer(self.num_known, self.width)
        self.head = nn.ModuleDict({"known": known})

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.head["known"](self.encode(batch.views)) / self.temperature
        return {"loss_known": F.cross_entropy(logits.flatten(0, 1), batch.labels.repeat(len(logits)))}

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(self.head["known"](features[0]) / self.temperature, novel=None, joint=None)
