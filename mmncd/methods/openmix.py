"""OpenMix (Zhong et al., CVPR 2021), re-implemented from a description that we could not verify."""

from typing import Any

import torch
from torch import Tensor

from mmncd.models import LinearHeads, NCDModel
from mmncd.models.centres import kmeans_centres
from mmncd.ops.entropy import masked_cross_entropy
from mmncd.ops.masks import masked_mean, one_hot
from mmncd.ops.pairs import cosines, pair_bce, positive_share
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Prediction

# Mixing waits until its targets can be trusted: these are the first epochs with a labelled partner and with an anchor.
_LABELLED_MIX_EPOCH, _ANCHOR_MIX_EPOCH = 2, 5
_TYPICAL_LEAD = 3  # of the best logit over the second, at the start. A typical image is then just an anchor


@MODELS.register_module()
class OpenMix(NCDModel):
    """Clusters by its own confident outputs, and learns from mixes of unlabelled images with more trusted ones.

    Args:
        pair_threshold: θ₁. Two images match if the cosine of their cluster probabilities reaches it.
        confidence: θ₂. An unlabelled image whose top probability reaches it is an anchor.
        pseudo_labels, mixing: λ₁ and λ₂, the weights of the anchors' cross-entropy and of the mixes' error.
    """

    def __init__(
        self,
        pair_threshold: float = 0.95,
        confidence: float = 0.9,
        pseudo_labels: float = 5,
        mixing: float = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pair_threshold, self.confidence = pair_threshold, confidence
        self.pseudo_labels, self.mixing = pseudo_labels, mixing
        self.head = LinearHeads(self.width, self.num_known, self.num_novel)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        logits, unlabelled = self.head(self.encode(batch.views)), batch.labels == UNLABELLED
        p = logits.novel[0].softmax(-1)
        guess = p[0].detach()  # the first view makes the targets of both
        same, anchors = cosines(guess) >= self.pair_threshold, unlabelled & (guess.amax(-1) >= self.confidence)
        anchor_error = len(p) * masked_cross_entropy(logits.novel[0], guess.argmax(-1), anchors)
        targets = torch.cat([one_hot(batch.labels, self.num_known), guess * unlabelled[:, None]], -1)
        return {
            "loss_pairs": torch.stack([pair_bce(cosines(view), same, unlabelled) for view in p]).sum(),
            "loss_anchors": self.pseudo_labels * anchor_error,
            "loss_mix": self.mixing * self.mix_error(batch.views[0][0], targets, unlabelled, anchors),
            "positive_pairs": positive_share(same, unlabelled),
            "clusters_in_use": (one_hot(guess.argmax(-1), self.num_novel) & unlabelled[:, None]).any(0).sum().float(),
        } | self.plug_in_losses(logits, batch.labels)

    def mix_error(self, images: Tensor, targets: Tensor, unlabelled: Tensor, anchors: Tensor) -> Tensor:
        """Mix each labelled image with a random unlabelled one, and each unlabelled image with a random anchor."""
        allowed = torch.where(unlabelled[:, None], anchors, unlabelled)
        partners = ((1 + torch.rand(allowed.shape, device=images.device)) * allowed).argmax(-1)
        trusted_share = (1 + torch.rand(len(images), device=images.device)) / 2  # max(η, 1 − η) for η ~ Beta(1, 1)
        share = torch.where(unlabelled, trusted_share, 1 - trusted_share)  # the partner's
        mixes = images.lerp(images[partners], share.view(-1, 1, 1, 1))
        p = self.head(self.encode([mixes[None]])).joint()[0, 0].softmax(-1)
        errors = (p - targets.lerp(targets[partners], share[:, None])).square().mean(-1)
        has_begun = self.epoch >= torch.where(unlabelled, _ANCHOR_MIX_EPOCH, _LABELLED_MIX_EPOCH)
        return masked_mean(errors, allowed.any(-1) & has_begun)

    def predict(self, features: Tensor) -> Prediction:
        logits = self.head(features)
        return Prediction(logits.known[0], logits.novel[:, 0], logits.joint()[:, 0])

    @property
    def stale(self) -> bool:
        return bool(self.epoch == 0)

    def refresh(self, features: Tensor, labels: Tensor) -> None:
        """Start the novel head as k-means' rule. A random one is so unsure that all pairs match, and it stays so."""
        features = features[labels == UNLABELLED]
        mean = features.mean(0)
        centres = kmeans_centres(features - mean, self.num_novel)
        bias = -centres @ mean - centres.square().sum(-1) / 2  # with it, the nearest centre has the highest logit
        best, second = (features @ centres.T + bias).topk(2).values.T
        scale = _TYPICAL_LEAD / (best - second).mean().clamp(min=1e-7)
        self.head.novel.load_state_dict({"weight": scale * centres, "bias": scale * bias})
