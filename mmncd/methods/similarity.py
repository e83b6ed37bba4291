"""The similarity prediction network of KCL and MCL (Hsu et al., ICLR 2018)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import NCDModel
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction


class PairHead(nn.Module):
    """An MLP on each ordered pair of features, side by side: [batch, width] -> [batch, batch, (different, same)]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(2 * width, 4 * width, bias=False)  # BatchNorm would cancel a bias
        output = nn.Linear(4 * width, 2)
        self.rest = nn.Sequential(nn.BatchNorm1d(4 * width), nn.ReLU(inplace=True), output)
        self._start_as_a_distance(output)

    def forward(self, features: Tensor) -> Tensor:
        # W·[a, b] = W₁·a + W₂·b, so the wide layer runs once per image and not once per pair.
        first, second = (F.linear(features, half) for half in self.hidden.weight.chunk(2, dim=1))
        return self.rest((first[:, None] + second).flatten(0, 1)).unflatten(0, (len(features), -1))

    @torch.no_grad()
    def _start_as_a_distance(self, output: nn.Linear) -> None:
        """From a random start, the head learns the known classes by heart and says little about novel ones."""
        rows = self.hidden.weight.chunk(2)[0].chunk(2, dim=1)[0]
        difference = torch.cat([rows, -rows], dim=1)
        self.hidden.weight.copy_(torch.cat([difference, -difference]))  # ReLU(x) + ReLU(−x) = |x|
        # After BatchNorm and ReLU the units average 0.4, so pairs match below about 0.8 of the mean distance.
        output.weight.copy_(torch.tensor([[0], [-20 / output.in_features]]))
        output.bias.copy_(torch.tensor([0, 6.5]))


@MODELS.register_module()
class Similarity(NCDModel):
    """Learns from the labelled images whether two images share a class."""

    takes_plug_ins = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head = PairHead(self.width)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.head(self.encode([batch.views[0][:1]])[0])
        same = batch.labels[:, None] == batch.labels
        return {"loss_similarity": F.cross_entropy(logits.flatten(0, 1), same.flatten().long())}

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(known=None, novel=None, joint=None)
