"""Sinkhorn-Knopp: soft assignments that spread a batch over all clusters (Cuturi, 2013; Caron et al., 2020)."""

import torch
import torch.distributed as dist
from torch import Tensor

from mmncd.ops.precision import widen

_ABSENT = -1e30  # log 0, but finite, so that a batch with no unlabelled image gives no NaN


def sinkhorn(
    scores: Tensor,
    mask: Tensor,
    epsilon: float = 0.05,
    iterations: int = 3,
    sizes: Tensor | None = None,
    balance: float = 1,
) -> Tensor:
    """Turn `scores` [..., batch, cluster] into targets whose rows sum to 1 where `mask` [batch] holds, else to 0.

    From Q = exp(scores / ε), scale the columns to equal sums, or to `sizes` [..., cluster], then the rows to 1, and
    repeat. The columns span all processes. It works on log Q, since Q overflows and whole rows of it underflow.

    With a `balance` below 1, each column's total scale is raised to that power, so the sizes are only drawn towards
    those sums (unbalanced transport: Chizat et al., 2018).
    """
    rows = mask.unsqueeze(-1)
    log_q, log_scale = widen(scores.detach()) / epsilon, torch.zeros((), device=scores.device)
    for _ in range(iterations):
        excess = _logsumexp_over_processes(log_q.masked_fill(~rows, _ABSENT).logsumexp(-2, keepdim=True))
        excess = excess if sizes is None else excess - sizes.log().unsqueeze(-2)
        step = balance * excess + (1 - balance) * log_scale
        log_q, log_scale = (log_q - step).log_softmax(-1), log_scale - step
    return log_q.softmax(-1) * rows


def _logsumexp_over_processes(values: Tensor) -> Tensor:
    if not (dist.is_available() and dist.is_initialized()):
        return values
    gathered = [torch.empty_like(values) for _ in range(dist.get_world_size())]
    dist.all_gather(gathered, values.contiguous())
    return torch.stack(gathered).logsumexp(0)
