"""DTC (Han et al., ICCV 2019), in its Π variant."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.models import NCDModel
from mmncd.models.centres import Centres
from mmncd.ops.ramps import ramp_up
from mmncd.registry import MODELS
from mmncd.structures import Batch, Prediction


@MODELS.register_module()
class DTC(NCDModel):
    """Soft assignments p to centres in a bottleneck are drawn towards q, a sharpened copy of themselves.

    Args:
        warmup: The share of the run for which the first q stays fixed, with no consistency term.
        interval: Epochs between updates of q after that.
        consistency: λ, the full weight of the MSE between two views' p.
        ramp_epochs: How long that weight takes to rise.
    """

    takes_plug_ins = False
    targets: Tensor
    warmup_epochs: Tensor

    def __init__(
        self, warmup: float = 1 / 11, interval: int = 5, consistency: float = 10, ramp_epochs: int = 5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.warmup, self.interval, self.consistency, self.ramp_epochs = warmup, interval, consistency, ramp_epochs
        self.bottleneck = nn.Linear(self.width, min(self.num_novel, self.width))
        self.centres = Centres(self.num_novel, self.bottleneck.out_features)
        self.register_buffer("targets", torch.zeros(0, self.num_novel), persistent=False)  # q, by image id
        self.register_buffer("warmup_epochs", torch.zeros(()), persistent=False)

    def assign(self, features: Tensor) -> Tensor:
        """log p, where p_k ∝ 1 / (1 + ‖u − μ_k‖²)."""
        return (-self.centres(self.bottleneck(features)).log1p()).log_softmax(-1)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        log_p, q = self.assign(self.encode(batch.views)), self.targets[batch.ids]
        since = self.epoch - self.warmup_epochs
        weight = self.consistency * ramp_up(since, self.ramp_epochs) * (since >= 0)
        return {
            "loss_kl": F.kl_div(log_p[0], q, reduction="none").mean(),  # over clusters too, as the rates assume
            "loss_consistency": weight * F.mse_loss(log_p[0].exp(), log_p[1].exp()),
        }

    def predict(self, features: Tensor) -> Prediction:
        return Prediction(known=None, novel=self.assign(features), joint=None)

    def start_epoch(self, epoch: int, max_epochs: int) -> None:
        super().start_epoch(epoch, max_epochs)
        self.warmup_epochs.fill_(round(self.warmup * max_epochs))

    @property
    def stale(self) -> bool:
        since = int(self.epoch - self.warmup_epochs)
        return bool(self.epoch == 0) or (since >= 0 and since % self.interval == 0)

    def refresh(self, features: Tensor, labels: Tensor) -> None:
        """q_ik ∝ p_ik² / Σ_j p_jk. The first time, the bottleneck starts from PCA and the centres from k-means."""
        if self.epoch == 0:
            eigenvectors = torch.linalg.eigh(features.T.cov().cpu()).eigenvectors  # MPS has no eigh
            axes = eigenvectors.T[-self.bottleneck.out_features :].to(features.device)
            self.bottleneck.load_state_dict({"weight": axes, "bias": -axes @ features.mean(0)})
            self.centres.fit(self.bottleneck(features))
            self.targets = features.new_empty(len(features), self.num_novel)
        p = self.assign(features).exp()
        self.targets.copy_(F.normalize(p**2 / p.sum(0), p=1))

    # The table is saved this way since a freshly built model cannot know its length.
    def get_extra_state(self) -> Tensor:
        return self.targets

    def set_extra_state(self, targets: Tensor) -> None:
        self.targets = targets.to(self.targets.device, copy=True)
