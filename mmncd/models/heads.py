"""Classifiers for the known classes and for the novel ones."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.ops.precision import autocast, widen
from mmncd.registry import MODELS
from mmncd.structures import Scores


class CosineLayer(nn.Module):
    """Cosines to prototypes of `shape` [class, width], or [head, class, width] for several heads at once."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(F.normalize(torch.randn(shape), dim=-1))

    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return F.normalize(features, dim=-1) @ F.normalize(self.weight, dim=-1).mT
        with torch.no_grad():  # in place and outside the gradient, so call the layer only once a step
            self.weight.copy_(F.normalize(self.weight, dim=-1))
        return F.normalize(features, dim=-1) @ self.weight.mT


class Projectors(nn.Module):
    """`count` independent copies of Linear, BatchNorm, ReLU, Linear, run as one: [row, width] -> [copy, row, out]."""

    def __init__(self, count: int, width: int, hidden: int, out: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(width, count * hidden), nn.BatchNorm1d(count * hidden), nn.ReLU())
        bound = hidden**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(count, hidden, out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, out).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        with autocast(features):
            hidden = self.hidden(features).unflatten(1, self.weight.shape[:2])
            projected = hidden.transpose(0, 1) @ self.weight
        return widen(projected) + self.bias


class ClusterHeads(nn.Module):
    """Several heads, each a projector and a cosine layer: [view, batch, width] -> [head, view, batch, cluster]."""

    def __init__(self, num_heads: int, width: int, num_clusters: int, projector: Sequence[int] | None) -> None:
        super().__init__()
        self.projectors = Projectors(num_heads, width, *projector) if projector else nn.Identity()
        self.prototypes = CosineLayer(num_heads, num_clusters, projector[-1] if projector else width)

    def forward(self, features: Tensor) -> Tensor:
        return self.embed(features)[1]

    def embed(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The projections [head, view, batch, out] and their cosines."""
        projections = self.projectors(features.flatten(0, 1))
        cosines, shape = self.prototypes(projections), features.shape[:2]
        return projections.expand(len(cosines), -1, -1).unflatten(1, shape), cosines.unflatten(1, shape)


@MODELS.register_module()
class DualHead(nn.Module):
    """The known head, `num_heads` novel heads, and as many over-clustering heads, which serve training only.

    Args:
        overcluster: How many times more clusters the over-clustering heads have. 0 leaves them out.
        projector: The hidden and output widths of each projector. None puts the prototypes on the features.
    """

    def __init__(
        self,
        width: int,
        num_known: int,
        num_novel: int,
        num_heads: int = 4,
        overcluster: int = 3,
        projector: Sequence[int] | None = (2048, 256),
    ) -> None:
        super().__init__()
        self.num_heads, self.projector = num_heads, projector
        self.max_clusters = num_novel * max(overcluster, 1)
        self.known = CosineLayer(num_known, width)
        self.novel = ClusterHeads(num_heads, width, num_novel, projector)
        self.over = ClusterHeads(num_heads, width, num_novel * overcluster, projector) if overcluster else None

    def forward(self, features: Tensor) -> tuple[Scores, Scores | None]:
        """The cosines for `features` [view, batch, width]: with the novel heads, and with the over-clustering ones."""
        known = self.known(features)
        over = Scores(known, self.over(features)) if self.over and self.training else None
        return Scores(known, self.novel(features)), over


class DINOHead(nn.Module):
    """DINO's projection head: three layers with GELU and then, if it has an `out` width, a layer of cosines."""

    def __init__(self, width: int, hidden: int, bottleneck: int, out: int | None = None) -> None:
        super().__init__()
        layers = [nn.Linear(width, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, bottleneck)]
        for layer in layers:
            nn.init.trunc_normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
        self.mlp = nn.Sequential(layers[0], nn.GELU(), layers[1], nn.GELU(), layers[2])
        self.last = nn.Linear(bottleneck, out, bias=False) if out else None

    def forward(self, features: Tensor) -> Tensor:
        """[row, width] -> [row, out or bottleneck]."""
        with autocast(features):
            projections = widen(self.mlp(features))
        return F.normalize(projections) @ F.normalize(self.last.weight).T if self.last else projections


class LinearHeads(nn.Module):
    """A linear known head and one linear novel head. They give logits."""

    def __init__(self, width: int, num_known: int, num_novel: int) -> None:
        super().__init__()
        self.known, self.novel = nn.Linear(width, num_known), nn.Linear(width, num_novel)

    def forward(self, features: Tensor) -> Scores:
        return Scores(self.known(features), self.novel(features)[None])
