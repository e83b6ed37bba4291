"""Compiling and CUDA graphs. What needs a GPU skips without one."""

import plugins  # noqa: F401
import pytest
import torch
from helpers import same_weights, train, weights
from mmengine import Config

import mmncd
from mmncd.registry import MODELS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# 48 steps, all but the first few of them replayed, and no random draws that could differ between paths.
STEADY = {
    "train_cfg.max_epochs": 12,
    "train_dataloader.batch_size": 12,
    "optim_wrapper.optimizer.lr": 0.01,
    "data.views.large.crop": dict(_delete_=True, type="RandomCrop", flip_prob=0),
    "default_hooks.witness.type": "Witness",
}


def test_the_cifar_augmentation_traces_as_one_graph():
    views = Config.fromfile(mmncd.config_path("iic/cifar10")).to_dict()["data"]["views"]
    preprocessor = MODELS.build(dict(type="MultiView", canvas=32, size=32, mean=[0] * 3, std=[1] * 3, views=views))
    traced = torch.compile(preprocessor.augment, fullgraph=True, backend="eager")
    large, small, *_ = traced(torch.zeros(5, 3, 32, 32, dtype=torch.uint8))
    assert (large.shape, small.shape) == ((2, 5, 3, 32, 32), (2, 5, 3, 18, 18))


def test_a_failing_compiler_costs_one_line_and_nothing_else(caplog):
    def broken(graph):
        raise RuntimeError("no compiler here")

    caplog.set_level("INFO", "mmncd")
    torch.compiler.reset()
    with torch._inductor.config.patch(pre_grad_custom_pass=broken, force_disable_caches=True):
        train("fallen back", {"train_cfg.compile": True})
    train("plain")
    assert caplog.text.count("Training uncompiled") == 1
    assert torch.cuda.is_available() or same_weights(weights("fallen back"), weights("plain"))


@needs_gpu
@pytest.mark.parametrize("compile", [False, True])
def test_the_graph_trains_as_plain_steps_do_and_follows_the_schedule(compile):
    train("plain", STEADY | {"train_cfg.graph": False, "train_cfg.compile": False})
    train("graphed", STEADY | {"train_cfg.compile": compile})
    assert torch.load("witness0.pth")["graphed"]
    train("constant rate", STEADY | {"train_cfg.compile": compile, "param_scheduler.floor": 0.01})
    plain, graphed, constant = (weights(run)["backbone.1.0.weight"] for run in ("plain", "graphed", "constant rate"))
    assert (graphed - plain).norm() < 0.3 * (constant - plain).norm()


@needs_gpu
def test_a_step_that_cannot_be_captured_goes_on_without(caplog):
    caplog.set_level("INFO", "mmncd")
    train(options=STEADY | {"model.losses.waits.type": "WaitsForTheDevice"})
    assert caplog.text.count("Training without a CUDA graph") == 1
    assert not torch.load("witness0.pth")["graphed"]
