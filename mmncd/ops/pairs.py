"""Guessing which pairs of images share a class, and learning clusters from such guesses.

`same` [batch, batch] holds the guesses. A loss averages over all ordered pairs, an image with itself included.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmncd.ops.masks import masked_mean, one_hot

_TINY = 1e-7


def same_top_k(features: Tensor, k: int) -> Tensor:
    """Whether two rows have the same set of k largest coordinates."""
    marks = torch.zeros_like(features).scatter(1, features.topk(k).indices, 1)
    return marks @ marks.T == k


def cosines(rows: Tensor) -> Tensor:
    """The cosine between each two rows."""
    rows = F.normalize(rows, dim=-1)
    return rows @ rows.T


def hash_agreement(features: Tensor, windows: Tensor) -> Tensor:
    """The share of `windows` [code, coordinate] in which two rows have their largest value in the same place."""
    codes = one_hot(features[:, windows].argmax(-1), windows.shape[1]).flatten(1).to(features.dtype)
    return codes @ codes.T / len(windows)


def pair_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average `values` [batch, batch] over the pairs of images for which `mask` holds."""
    return masked_mean(masked_mean(values, mask), mask)


def positive_share(same: Tensor, mask: Tensor) -> Tensor:
    """The share of pairs of distinct images that are guessed to share a class. Near 0 or 1, they teach nothing."""
    pairs = (mask[:, None] & mask).triu(1)
    return masked_mean(same.flatten().float(), pairs.flatten())


def pair_bce(chance: Tensor, same: Tensor, mask: Tensor) -> Tensor:
    """The binary cross-entropy of each pair's predicted `chance` of sharing a class."""
    chance = chance.clamp(0, 1)  # rounding can carry it past 1
    return pair_mean(-(torch.where(same, chance, 1 - chance) + _TINY).log(), mask)


def pair_kl_hinge(p: Tensor, same: Tensor, mask: Tensor, margin: float) -> Tensor:
    """With D = KL(sg(p_i) ‖ p_j): D for a pair of one class, and max(0, margin − D) for any other."""
    p = p + _TINY
    fixed = p.detach()
    divergence = (fixed * fixed.log()).sum(-1, keepdim=True) - fixed @ p.log().T
    return pair_mean(torch.where(same, divergence, (margin - divergence).relu()), mask)
