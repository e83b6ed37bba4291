"""Pretraining without labels: RotNet (Gidaris et al., ICLR 2018)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import NCDModel
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction


@MODELS.register_module()
class Rotation(NCDModel):
    """Each image is shown in all four right-angle rotations, and a linear head tells which is which."""

    takes_plug_ins = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head = nn.Linear(self.width, 4)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        images = batch.views[0][0]
        logits = self.head(self.encode([torch.stack([images.rot90(turns, (2, 3)) for turns in range(4)])]))
        turns = torch.arange(4, device=images.device).repeat_interleave(len(images))
        return {"loss_rotation": F.cross_entropy(logits.flatten(0, 1), turns)}

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(known=None, novel=None, joint=None)
