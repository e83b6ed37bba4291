"""Means of the symmetric KL divergence, sKLD(p, q) = ½·Σ (p − q)·(log p − log q), without listing the pairs."""

from torch import Tensor

from mmncd.ops.masks import masked_mean


def skld_between_groups(logits: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The mean over all pairs of an image in `first` and one in `second`: [..., batch, class] -> [...].

    The product expands into means over one group at a time, so the cost is linear in the batch:
    ½·Σ_c [<p log p>₁ + <p log p>₂ − <p>₁·<log p>₂ − <p>₂·<log p>₁]. It is zero if a group is empty.
    """
    log_p = logits.log_softmax(-1)
    p = log_p.exp()

    def one_way(one: Tensor, other: Tensor) -> Tensor:
        return masked_mean(p * log_p, one, -2) - masked_mean(p, one, -2) * masked_mean(log_p, other, -2)

    return (one_way(first, second) + one_way(second, first)).sum(-1) / 2 * (first.any() & second.any())


def skld_between_views(logits: Tensor) -> Tensor:
    """The mean over all pairs of views of one image: [..., view, batch, class] -> [..., batch]."""
    log_p = logits.log_softmax(-1)
    return _mean_pair_product(log_p.exp(), log_p) / 2


def mse_between_views(logits: Tensor) -> Tensor:
    """As `skld_between_views`, with Σ (p − q)² in sKLD's place."""
    p = logits.softmax(-1)
    return _mean_pair_product(p, p)


def _mean_pair_product(a: Tensor, b: Tensor) -> Tensor:
    """The mean of (a_v − a_w)·(b_v − b_w) over views v < w, which is twice their sample covariance."""
    centred = (a - a.mean(-3, keepdim=True)) * (b - b.mean(-3, keepdim=True))
    return 2 * centred.sum((-3, -1)) / max(a.shape[-3] - 1, 1)
