"""NCL, with hard negative generation (Zhong et al., CVPR 2021)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmncd.errors import UserError
from mmncd.methods.pairwise import Pairwise
from mmncd.models.queue import Queue, random_directions
from mmncd.ops.entropy import positives_nll
from mmncd.ops.masks import masked_mean
from mmncd.ops.pairs import cosines
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Scores

_SECOND_VIEW = 0.2  # its share of an unlabelled image's target; the neighbours have the rest
_ROUNDS = 5  # of mixing, for each easy negative
# The first epochs of the neighbours' term, which waits for the queue to fill, and of the mixes, as in the original.
_NEIGHBOUR_EPOCH, _MIX_EPOCH = 1, 3


@MODELS.register_module()
class NCL(Pairwise):
    """Each image is drawn to its second view, and to its class or its nearest neighbours in a queue.

    Args:
        threshold: Two images match if the cosine of their features is above it.
        supervised: The weight of the labelled images' contrastive term.
        easy_negatives: How many of an image's least similar entries are mixed with labelled ones. 0 mixes none.
        hard_negatives: How many of the mixes, the most similar, join the negatives.
    """

    def __init__(
        self,
        threshold: float = 0.95,
        temperature: float = 0.05,
        queue_size: int = 2000,
        supervised: float = 0.1,
        easy_negatives: int = 400,
        hard_negatives: int = 400,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.threshold, self.temperature, self.supervised = threshold, temperature, supervised
        self.easy_negatives, self.hard_negatives = easy_negatives, min(hard_negatives, 2 * _ROUNDS * easy_negatives)
        if queue_size < (least := max(2 * self.num_novel, easy_negatives)):
            raise UserError(f"A queue of {queue_size} is too short here. Set model.queue_size to {least} or more.")
        self.num_neighbours = queue_size // (2 * self.num_novel)
        no_labels = torch.full((queue_size,), UNLABELLED)
        self.labelled = Queue(keys=random_directions(queue_size, self.width), labels=no_labels)
        self.unlabelled = Queue(keys=random_directions(queue_size, self.width))

    def same_class(self, features: Tensor) -> Tensor:
        return cosines(features) > self.threshold

    def added_terms(self, features: Tensor, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        query, second = F.normalize(features, dim=-1)
        own, unlabelled = (query * second.detach()).sum(-1, keepdim=True), labels == UNLABELLED
        terms = {
            "loss_scl": self.supervised * masked_mean(self.class_contrast(query, own, labels), ~unlabelled),
            "loss_ncl": (self.epoch >= _NEIGHBOUR_EPOCH) * masked_mean(self.neighbour_contrast(query, own), unlabelled),
        }
        self.labelled.push(~unlabelled, keys=query, labels=labels)
        self.unlabelled.push(unlabelled, keys=query)
        return terms

    def class_contrast(self, query: Tensor, own: Tensor, labels: Tensor) -> Tensor:
        """[batch]. The positives are the second view, whose cosine is `own`, and the entries of the same class."""
        logits = torch.cat([own, query @ self.labelled.read("keys").T], 1) / self.temperature
        positives = F.pad(labels[:, None] == self.labelled.read("labels"), (1, 0), value=True)
        return positives_nll(logits.log_softmax(-1), positives)

    def neighbour_contrast(self, query: Tensor, own: Tensor) -> Tensor:
        """[batch]. The positives are the second view and the nearest entries."""
        near = torch.cat([own, query @ self.unlabelled.read("keys").T], 1)
        neighbours = near.argsort(descending=True)[:, : self.num_neighbours]
        targets = torch.zeros_like(near).scatter(1, neighbours, (1 - _SECOND_VIEW) / self.num_neighbours)
        targets[:, 0] = _SECOND_VIEW
        logits = near / self.temperature
        if self.easy_negatives:
            hard = self.mixed_negatives(query, near[:, 1:]) / self.temperature
            logits = torch.cat([logits, hard.masked_fill(self.epoch < _MIX_EPOCH, -torch.inf)], 1)
        return -(targets * logits.log_softmax(-1)[:, : near.shape[1]]).sum(-1)

    def mixed_negatives(self, query: Tensor, near: Tensor) -> Tensor:
        """The highest cosines to mixes of a far unlabelled entry u and a random labelled one l: [batch, mix].

        No mix is formed: q·(μu + νl) / |μu + νl| follows from q·u, q·l and u·l, and μ² + ν² = 5/9, 2μν = 4/9.
        """
        to_far, far = (part[:, : self.easy_negatives] for part in near.sort())  # [batch, easy]
        keys = self.labelled.read("keys")
        drawn = torch.rand(_ROUNDS, 1, len(keys), device=keys.device).topk(self.easy_negatives).indices
        to_drawn = (query @ keys.T)[:, drawn[:, 0]].transpose(0, 1)  # [round, batch, easy]
        length = (5 / 9 + 4 / 9 * (self.unlabelled.read("keys") @ keys.T)[far, drawn]).sqrt()
        mixes = torch.cat([(share * to_far + (1 - share) * to_drawn) / length for share in (1 / 3, 2 / 3)])
        return mixes.transpose(0, 1).flatten(1).sort(descending=True).values[:, : self.hard_negatives]
