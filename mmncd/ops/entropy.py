"""Cross-entropy over some of a batch's images."""

from torch import Tensor

from mmncd.ops.masks import masked_mean, one_hot


def masked_cross_entropy(logits: Tensor, classes: Tensor, mask: Tensor) -> Tensor:
    """The mean over the images for which `mask` holds, and over any axes of `logits` before [batch, class]."""
    return masked_mean(-(logits.log_softmax(-1) * one_hot(classes, logits.shape[-1])).sum(-1), mask).mean()


def positives_nll(log_p: Tensor, positives: Tensor) -> Tensor:
    """For each row of `log_p` [..., key], the mean of −log p over its `positives`, or zero if it has none."""
    return -(log_p * positives).sum(-1) / positives.sum(-1).clamp(min=1)
