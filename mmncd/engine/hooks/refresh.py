"""The hook for methods that look at all their training images at once."""

import torch
from mmengine import dist
from mmengine.runner import Runner

from mmncd.engine.checks import explaining_faults
from mmncd.engine.features import plain_features, training_features
from mmncd.engine.hooks.epochs import EpochHook
from mmncd.engine.processes import bare_model
from mmncd.models import NCDModel
from mmncd.ops.randomness import drawing_aside
from mmncd.registry import HOOKS


@HOOKS.register_module()
class RefreshHook(EpochHook):
    """Gives a model the features of all training images.

    Its `refresh` gets them before each epoch in which it is `stale`. If it `concludes`, its `conclude` gets them
    before it is scored or saved for good.
    """

    @torch.no_grad()
    def before_train_epoch(self, runner: Runner) -> None:
        super().before_train_epoch(runner)
        model = bare_model(runner)
        if model.stale:
            loader = runner.train_dataloader
            settings = loader.batch_size, loader.num_workers, model.refreshes_augmented
            model.refresh(*training_features(model, loader.dataset, *settings))
            _share(model)

    def before_val(self, runner: Runner) -> None:
        self._conclude(runner)

    def after_train(self, runner: Runner) -> None:
        self._conclude(runner)

    def before_test_epoch(self, runner: Runner) -> None:
        self._conclude(runner)

    @torch.no_grad()
    def _conclude(self, runner: Runner) -> None:
        model = bare_model(runner)
        if model.is_ready:
            return
        # The same weights give the same classes, whenever they are asked for.
        with drawing_aside(runner.seed or 0), explaining_faults("val_dataloader.batch_size"):
            model.conclude(*plain_features(model, runner.cfg.get("val_dataloader") or runner.cfg.test_dataloader))
        model.has_concluded.fill_(True)
        _share(model)


def _share(model: NCDModel) -> None:
    for tensor in model.state_dict().values():  # each process has drawn its own random numbers
        dist.broadcast(tensor)
