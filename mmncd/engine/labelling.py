"""The hook that makes targets for the unlabelled images."""

import logging

from mmengine.dist import get_world_size
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from mmncd.engine.processes import bare_model
from mmncd.ops.sinkhorn import sinkhorn
from mmncd.registry import HOOKS
from mmncd.structures import UNLABELLED

logger = logging.getLogger(__name__)


@HOOKS.register_module()
class SinkhornHook(Hook):
    """Labels by Sinkhorn-Knopp, which favours clusters of equal size. For another rule, override `assign`.

    No hook point lies between the forward pass and the loss, so the hook lends `assign` to the model.
    """

    def __init__(self, epsilon: float = 0.05, iterations: int = 3) -> None:
        self.epsilon, self.iterations = epsilon, iterations

    def assign(self, scores: Tensor, unlabelled: Tensor) -> Tensor:
        """Targets for the cosines `scores` [head, view, batch, cluster], in the rows where `unlabelled` holds."""
        return sinkhorn(scores, unlabelled, self.epsilon, self.iterations)

    def before_train(self, runner: Runner) -> None:
        model, loader = bare_model(runner), runner.train_dataloader
        model.labeller = self.assign
        share = float((loader.dataset.columns["labels"] == UNLABELLED).float().mean())
        num_images = getattr(loader.sampler, "unlabelled_share", share) * loader.batch_size * get_world_size()
        if num_images < model.head.max_clusters:
            logger.warning(
                f"A batch holds about {num_images:.0f} unlabelled images for {model.head.max_clusters} clusters, too "
                "few for Sinkhorn to balance. Raise train_dataloader.batch_size or lower model.head.overcluster."
            )
