"""Contrastive losses over a batch's views, which are the rows of `similarity` [view·batch, view·batch]."""

import torch
from torch import Tensor

from mmncd.errors import UserError
from mmncd.ops.entropy import positives_nll
from mmncd.ops.masks import masked_mean

LABELLED_TEMPERATURE = 0.07  # SupCon's (Khosla et al., 2020), which GCD and its successors keep


def by_view(values: Tensor, similarity: Tensor) -> Tensor:
    """[..., batch] -> [..., view·batch]."""
    if len(similarity) == values.shape[-1]:
        raise UserError("One view of an image is too few to compare. Raise its count in data.views.")
    return values.tile(len(similarity) // values.shape[-1])


def log_softmax_among(similarity: Tensor, mask: Tensor | None = None) -> Tensor:
    """Each row's log-softmax over the other rows, or over those of them for which `mask` holds."""
    left_out = torch.eye(len(similarity), dtype=torch.bool, device=similarity.device)
    return similarity.masked_fill(left_out if mask is None else left_out | ~mask, -1e9).log_softmax(-1)


def same_group(groups: Tensor) -> Tensor:
    """[row, row]: whether two different rows are of one group."""
    return (groups[:, None] == groups) & ~torch.eye(len(groups), dtype=torch.bool, device=groups.device)


def group_contrast(similarity: Tensor, groups: Tensor) -> Tensor:
    """The mean over rows i, and over j ≠ i of i's group, of −log[exp(s_ij) / Σ_{n≠i} exp(s_in)].

    `groups` is [batch], and a negative one leaves an image out altogether. With true labels this is SupCon.
    """
    groups = by_view(groups, similarity)
    counts = groups >= 0
    return masked_mean(positives_nll(log_softmax_among(similarity, counts), same_group(groups) & counts), counts)


def representation_loss(similarity: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """GCD's two terms: InfoNCE between the views of every image, and SupCon over the labelled images."""
    images = torch.arange(len(labels), device=labels.device)
    return group_contrast(similarity, images), group_contrast(similarity / LABELLED_TEMPERATURE, labels)
