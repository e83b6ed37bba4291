"""Components as a user would write them in a file of their own. Load them with `--import plugins`."""

import os
import signal
import time
from pathlib import Path

import torch
from mmengine.hooks import Hook

from mmncd.engine import SinkhornHook
from mmncd.engine.processes import bare_model
from mmncd.registry import HOOKS, MODELS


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
            "graphed": getattr(runner.train_loop.step, "graph", None) is not None,
        }
        torch.save(seen, f"witness{runner.rank}.pth")
