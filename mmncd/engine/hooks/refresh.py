"""The hook for methods that look at all their training images at once."""

import torch
from mmengine import dist
from mmengine.runner import Runner
from torch import Tensor
from torch.utils.data import DataLoader

from mmncd.data.datasets import keep_batch
from mmncd.engine.hooks.epochs import EpochHook
from mmncd.engine.processes import bare_model
from mmncd.errors import UserError
from mmncd.registry import HOOKS
from mmncd.structures import UNLABELLED


@HOOKS.register_module()
class RefreshHook(EpochHook):
    """Before each epoch in which the model is `stale`, gives its `refresh` the features of all training images."""

    @torch.no_grad()
    def before_train_epoch(self, runner: Runner) -> None:
        super().before_train_epoch(runner)
        model = bare_model(runner)
        if not model.stale:
            return
        labels = runner.train_dataloader.dataset.columns["labels"].to(model.epoch.device)
        if (images := int((labels == UNLABELLED).sum())) < model.num_novel:
            raise UserError(f"{images} images cannot fill {model.num_novel} clusters. Raise data.limit, or add images.")
        model.eval()
        model.refresh(self._features(runner), labels)
        for tensor in model.state_dict().values():  # each process has drawn its own random numbers
            dist.broadcast(tensor)

    def _features(self, runner: Runner) -> Tensor:
        """[image, width] of the plain view, in the order of the images' ids. The processes share the work."""
        model, training = bare_model(runner), runner.train_dataloader
        rows = torch.arange(len(training.dataset)).tensor_split(runner.world_size)[runner.rank].tolist()
        loader = DataLoader(
            training.dataset, training.batch_size, sampler=rows, num_workers=training.num_workers, collate_fn=keep_batch
        )
        mine = [model(**model.data_preprocessor(batch))[0].cpu() for batch in loader]
        return torch.cat([part for parts in dist.all_gather_object(mine) for part in parts]).to(model.epoch.device)
