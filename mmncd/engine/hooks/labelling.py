"""The hooks that make targets for the unlabelled images."""

import logging
from typing import Any

import torch
import torch.distributed as dist
from mmengine.dist import get_world_size
from mmengine.runner import Runner
from torch import Tensor

from mmncd.engine.hooks.epochs import EpochHook
from mmncd.engine.processes import bare_model
from mmncd.errors import UserError
from mmncd.ops.masks import one_hot
from mmncd.ops.sinkhorn import sinkhorn
from mmncd.registry import HOOKS
from mmncd.structures import UNLABELLED

logger = logging.getLogger(__name__)


@HOOKS.register_module()
class SinkhornHook(EpochHook):
    """Labels by Sinkhorn-Knopp, which favours clusters of equal size. For another rule, override `assign`.

    No hook point lies between the forward pass and the loss, so the hook lends `assign` to the model.

    Args:
        balance: How strongly the clusters are drawn to equal sizes, from 0 for not at all to 1.
    """

    def __init__(self, epsilon: float = 0.05, iterations: int = 3, balance: float = 1) -> None:
        if not 0 <= balance <= 1:
            raise UserError("SinkhornHook needs a balance from 0 to 1. Mend custom_hooks.")
        self.epsilon, self.iterations, self.balance = epsilon, iterations, balance

    def assign(self, scores: Tensor, unlabelled: Tensor) -> Tensor:
        """Targets for the cosines `scores` [head, view, batch, cluster], in the rows where `unlabelled` holds."""
        return sinkhorn(scores, unlabelled, self.epsilon, self.iterations, balance=self.balance)

    def before_train(self, runner: Runner) -> None:
        model, loader = bare_model(runner), runner.train_dataloader
        model.labeller = self.assign
        if not hasattr(loader.dataset, "columns"):  # another library's data set does not tell what is unlabelled
            return
        share = float((loader.dataset.columns["labels"] == UNLABELLED).float().mean())
        num_images = getattr(loader.sampler, "unlabelled_share", share) * loader.batch_size * get_world_size()
        if num_images < model.head.max_clusters:
            logger.warning(
                f"A batch holds about {num_images:.0f} unlabelled images for {model.head.max_clusters} clusters, too "
                "few for Sinkhorn to balance. Raise train_dataloader.batch_size or lower model.head.overcluster."
            )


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
