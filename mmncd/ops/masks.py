"""Masks stand in for boolean indexing, which would make shapes depend on the data."""

import torch
from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    """Average `values` along `dim` where `mask` [length of dim] holds. An empty mask gives zero."""
    return (values.movedim(dim, -1) * mask).sum(-1) / mask.sum().clamp(min=1)


def one_hot(labels: Tensor, num_classes: int) -> Tensor:
    """[..., class] booleans. A negative label gives a row of zeros."""
    return labels.unsqueeze(-1) == torch.arange(num_classes, device=labels.device)
