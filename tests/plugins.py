"""Components as a user would write them in a file of their own. Load them with `--import plugins`."""

import os
import random
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook

from mmncd.data.datasets import TrainingImages
from mmncd.engine import SinkhornHook
from mmncd.engine.fast.watching import HostWatch
from mmncd.engine.processes import bare_model
from mmncd.methods import UNO
from mmncd.registry import DATASETS, HOOKS, METRICS, MODELS, TRANSFORMS


class Interrupted(Exception):
    pass


@MODELS.register_module()
class WaitsForTheDevice(torch.nn.Module):
    def forward(self, logits, labels):
        return logits.known.mean() * (0.1 if labels.sum().item() % 2 else 0.2)


@HOOKS.register_module()
class FirstClusterHook(SinkhornHook):
    def assign(self, scores, unlabelled):
        targets = torch.zeros_like(scores)
        targets[..., 0] = 1
        return targets


@HOOKS.register_module()
class Mishap(Hook):
    """Goes wrong at the start of an epoch, in the way that the file ./mishap names as `kind epoch`."""

    def before_train_epoch(self, runner):
        kind, epoch = Path("mishap").read_text().split() if Path("mishap").exists() else ("", -1)
        if runner.epoch != int(epoch):
            return
        if kind == "interrupt":
            raise Interrupted
        if kind == "nan":
            next(runner.model.parameters()).data.fill_(torch.nan)
        if kind == "memory":
            torch.empty(2**60, dtype=torch.uint8, device=next(runner.model.parameters()).device)
        if kind == "kill_second" and runner.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "hang":
            Path(f"hanging{runner.rank}").write_text(str(os.getpid()))
            time.sleep(300)


@HOOKS.register_module()
class Witness(Hook):
    """Saves each process's weights, rates and Sinkhorn targets to ./witness<rank>.pth."""

    def __init__(self):
        self.rates, self.outputs = [], []

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.outputs.append(outputs and dict(outputs))

    def before_train_epoch(self, runner):
        self.rates.append(runner.optim_wrapper.param_groups[0]["lr"])

    def after_train(self, runner):
        model = bare_model(runner)
        if not hasattr(model, "labeller"):  # pretraining
            return
        scores = torch.rand(2, 1, 12, 5, generator=torch.Generator().manual_seed(0)).to(model.epoch.device)
        mine = scores.chunk(runner.world_size, dim=2)[runner.rank]
        seen = {
            "weights": model.state_dict(),
            "rates": self.rates,
            "outputs": self.outputs,
            "targets": model.labeller(mine, torch.ones(mine.shape[2], dtype=torch.bool, device=mine.device)),
            "graphed": not getattr(runner.train_loop.step, "given_up", True) and not runner.train_loop.step.warm_ups,
            "parts": list(vars(runner.train_loop.parts).values()),
        }
        torch.save(seen, f"witness{runner.rank}.pth")


@MODELS.register_module()
class Wayward(torch.nn.Module):
    """A loss whose `weight` the host changes in the way that `kind` names."""

    elsewhere = np.random.default_rng(0)

    def __init__(self, kind="steady"):
        super().__init__()
        self.kind, self.weight, self.generator = kind, 0.1, np.random.default_rng(0)

    def forward(self, logits, labels):
        if self.kind == "counter":
            self.weight *= 0.99
        factors = {
            "torch": lambda: torch.rand(()),
            "numpy": np.random.rand,
            "rare": lambda: 1 + (random.random() < 1e-3),
            "own generator": self.generator.random,
            "shared generator": self.elsewhere.random,
            "on the device": lambda: torch.rand_like(logits.known).mean(),
        }
        return self.weight * factors.get(self.kind, lambda: 1)() * logits.known.square().mean()


@HOOKS.register_module()
class Meddler(Hook):
    """Changes `what` from Python, before the fourth epoch."""

    def __init__(self, what):
        self.what = what

    def before_train_epoch(self, runner):
        model = bare_model(runner)
        if runner.epoch != 3 or not hasattr(model, "labeller"):
            return
        if self.what == "weight":
            model.losses["inter"].weight = 0.5
        if self.what == "epsilon":
            model.labeller.__self__.epsilon = 0.5
        if self.what == "momentum":
            runner.optim_wrapper.optimizer.param_groups[0]["momentum"] = 0.5
        if self.what == "_parameters":
            model.backbone[0][0].weight.requires_grad_(False)


@HOOKS.register_module()
class WatchAsAGraphDoes(Hook):
    """Observes two steps and checks before all later ones, with no card. It writes the obstacle to ./obstacle."""

    def before_train(self, runner):
        self.watch = HostWatch(bare_model(runner), runner.optim_wrapper.optimizer)

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.step = ExitStack()
        if runner.iter in (2, 3):
            self.step.enter_context(self.watch.observing())
        elif runner.iter > 3:
            self.watch.check()

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.step.close()

    def after_train(self, runner):
        Path("obstacle").write_text(str(self.watch.obstacle))


@TRANSFORMS.register_module()
class NoCrop(torch.nn.Module):
    def forward(self, images, size):
        return images


@DATASETS.register_module()
class FewerLabels(TrainingImages):
    """Gives the first `share` of the images the label 0."""

    def __init__(self, share, **kwargs):
        super().__init__(**kwargs)
        self.columns["labels"][: int(share * len(self))] = 0


@MODELS.register_module()
class Selective(UNO):
    """A method whose shapes depend on the data."""

    static = False

    def loss(self, batch):
        return super().loss(batch) | {"labelled": torch.ones_like(batch.labels[batch.labels >= 0]).float().sum()}


@METRICS.register_module()
class CountsImages(BaseMetric):
    default_prefix = ""

    def __init__(self, per=1):
        super().__init__()
        self.per = per

    def process(self, data_batch, data_samples):
        self.results += data_batch["ids"].tolist()

    def compute_metrics(self, results):
        return {"images": len(results) / self.per}


@HOOKS.register_module()
class LogsToItsBackEnd(Hook):
    def before_train(self, runner):
        runner.visualizer.get_backend("LocalVisBackend").add_scalar("mine", 1)
