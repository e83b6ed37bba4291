"""Run under torchrun: trains every method, and checks that the processes end with the same weights."""

import torch
from helpers import same_weights
from methods.walking import METHODS, tiny
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook

import mmncd
from mmncd.engine.processes import bare_model
from mmncd.registry import HOOKS


@HOOKS.register_module()
class InStep(Hook):
    def after_train(self, runner):
        assert same_weights(*all_gather_object(bare_model(runner).state_dict()))


if __name__ == "__main__":
    for name in METHODS:
        mmncd.train(name, name, options=tiny(name, "InStep") | {"train_dataloader.batch_size": 6})
    torch.distributed.destroy_process_group()
