"""k-means (MacQueen, 1967) on the features of a network that was trained on the known classes."""

from typing import Any, Self

import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import CosineLayer, NCDModel
from mmncd.models.centres import Centres
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction


@MODELS.register_module()
class KMeans(NCDModel):
    """`refresh` does all the work. The config's one epoch, at a learning rate of 0, only logs the inertia.

    Args:
        cosine: Whether the stage before has a cosine head, as `pretrain` does. Features then count by direction alone.
    """

    takes_plug_ins = False

    def __init__(self, cosine: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cosine = cosine
        known = CosineLayer(self.num_known, self.width) if cosine else nn.Linear(self.width, self.num_known)
        self.head = nn.ModuleDict({"known": known})
        self.requires_grad_(False)
        self.centres = Centres(self.num_novel, self.width)

    @property
    def stale(self) -> bool:
        return bool(self.epoch == 0)

    def encode(self, views: list[Tensor]) -> Tensor:
        features = super().encode(views)
        return F.normalize(features, dim=-1) if self.cosine else features

    def refresh(self, features: Tensor, labels: Tensor) -> None:
        self.centres.fit(features)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        return {"loss_inertia": self.centres(self.encode(batch.views)).amin(-1).mean()}

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(self.head["known"](features[0]), novel=-self.centres(features), joint=None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.backbone_and_neck().values():
            part.eval()  # new BatchNorm statistics would move the features away from the centres
        return self
