"""A labelling hook for novel classes of unequal sizes."""

from typing import Any

import torch
import torch.distributed as dist
from mmengine.runner import Runner
from torch import Tensor

from mmncd.engine.labelling import SinkhornHook
from mmncd.engine.processes import bare_model
from mmncd.errors import UserError
from mmncd.ops.masks import one_hot
from mmncd.ops.sinkhorn import sinkhorn
from mmncd.registry import HOOKS


@HOOKS.register_module()
class UnevenSinkhornHook(SinkhornHook):
    """Sinkhorn-Knopp towards a running estimate of the cluster sizes, after BYOP (Yang et al., CVPR 2023).

    Args:
        momentum: How much of the estimate outlives a step. The rest is the batch's histogram of arg-maxes.
        floor: The share of the images that is spread evenly whatever the estimate, so that no cluster dies out.
    """

    def __init__(self, epsilon: float = 0.05, iterations: int = 3, momentum: float = 0.99, floor: float = 0.1) -> None:
        super().__init__(epsilon, iterations)
        if not (0 <= momentum <= 1 and 0 < floor <= 1):
            raise UserError("UnevenSinkhornHook needs 0 <= momentum <= 1 and 0 < floor <= 1. Mend custom_hooks.")
        self.momentum, self.floor = momentum, floor
        # [head, cluster] shares, by that shape: the over-clustering heads have an estimate of their own.
        self.sizes: dict[tuple[int, int], Tensor] = {}

    @torch.no_grad()
    def assign(self, scores: Tensor, unlabelled: Tensor) -> Tensor:
        shape = num_heads, num_clusters = scores.shape[0], scores.shape[-1]
        if shape not in self.sizes:
            self.sizes[shape] = torch.full((num_heads, num_clusters), 1 / num_clusters, device=scores.device)
        sizes = self.sizes[shape]
        votes = (one_hot(scores.argmax(-1), num_clusters) & unlabelled[:, None]).sum((1, 2)).float()
        if dist.is_available() and dist.is_initialized():
            dist.all_reduce(votes)
        total = votes.sum(-1, keepdim=True)
        # In place, for a CUDA graph's sake. A batch with no unlabelled image changes nothing.
        sizes.lerp_(torch.where(total > 0, votes / total, sizes), 1 - self.momentum)
        wanted = (1 - self.floor) * sizes + self.floor / num_clusters
        return sinkhorn(scores, unlabelled, self.epsilon, self.iterations, wanted[:, None])

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["cluster_sizes"] = [sizes.cpu() for sizes in self.sizes.values()]

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        device = next(bare_model(runner).parameters()).device
        self.sizes = {tuple(sizes.shape): sizes.to(device) for sizes in checkpoint["cluster_sizes"]}
