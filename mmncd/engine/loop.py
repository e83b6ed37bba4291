"""The training loop: fast between logs, and the same whether or not it was interrupted."""

import logging
import math
import time
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.runner import EpochBasedTrainLoop, Runner, set_random_seed
from torch import Tensor

from mmncd.engine.checks import explaining_faults
from mmncd.engine.fast.graph import GraphedStep, Step
from mmncd.engine.fast.parts import Parts, switch_on
from mmncd.engine.hooks.epochs import end_epoch, start_epoch
from mmncd.engine.optimizers import half_type, load_optimizer, match_layouts
from mmncd.engine.processes import bare_model
from mmncd.errors import Diverged, UserError
from mmncd.ops.precision import computing_in
from mmncd.registry import LOOPS

logger = logging.getLogger(__name__)

_MIN_COMPILED_STEPS = 10_000  # compiling takes minutes, and saves milliseconds a step


@LOOPS.register_module()
class FastTrainLoop(EpochBasedTrainLoop):
    """Trains without waiting for the device, on one GPU as a compiled CUDA graph.

    Hooks get `outputs` every `log_interval` steps and at the end of an epoch, as means since the time before, and
    None otherwise. Each part of the fast path is first checked against a plain step, and left out if it differs.

    Args:
        half: Half precision: True, False, or "auto", which is on GPUs. True also uses the bf16 of a CPU that has it.
        compile: True, False, or "auto": on GPUs, when 10,000 steps or more are left.
        graph: Whether to capture a CUDA graph where one can be.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        max_epochs: int,
        val_interval: int = 50,
        log_interval: int = 100,
        compile: bool | str = "auto",
        graph: bool = True,
        half: bool | str = "auto",
    ) -> None:
        super().__init__(runner, dataloader, max_epochs, val_interval=val_interval)
        if not all(value in (True, False, "auto") for value in (half, compile)) or graph not in (True, False):
            raise UserError('train_cfg.half and .compile take True, False or "auto", and .graph True or False.')
        self.log_interval, self.half, self.compile, self.graph = log_interval, half, compile, graph
        self.parts = Parts()
        self.step: Step | None = None  # the first batch decides it
        self.dataloader.generator = torch.Generator()  # so that starting workers draws nothing from the global one
        self.history: list[dict[str, float]] = []  # one entry per epoch
        self.seconds = 0.0

    def run(self) -> torch.nn.Module:
        self.runner.call_hook("before_train")
        self.clock = time.perf_counter()
        try:
            while self._epoch < self._max_epochs and not self.stop_training:
                self.run_epoch()
                if self.runner.val_loop and (self._epoch % self.val_interval == 0 or self._epoch == self._max_epochs):
                    self._validate()
        finally:  # left to the garbage collector, persistent workers take five seconds each to end
            self.dataloader._iterator = None
        self.runner.call_hook("after_train")
        return self.runner.model

    def run_epoch(self) -> None:
        # An epoch's randomness depends on nothing before it, so a resumed run repeats an unbroken one.
        entropy = np.random.SeedSequence([self.runner.seed, self._epoch, self.runner.rank])
        seed = set_random_seed(int(entropy.generate_state(1)[0]))
        if hasattr(self.dataloader.dataset, "reseed"):
            self.dataloader.dataset.reseed(seed)
        start_epoch(self.runner)
        # Some methods look at all images now. On a CPU they do so in fp32, as a resumed run's first epoch must.
        with computing_in(self.parts.half if bare_model(self.runner).epoch.is_cuda else None):
            self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        self.history.append({})
        self.pending: list[Tensor] = []
        for idx, data_batch in enumerate(self.dataloader):
            self.run_iter(idx, data_batch)
        end_epoch(self.runner)
        now = time.perf_counter()
        self.seconds, self.clock = self.seconds + now - self.clock, now
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1

    def run_iter(self, idx: int, data_batch: dict[str, Any]) -> None:
        self.runner.call_hook("before_train_iter", batch_idx=idx, data_batch=data_batch)
        self.step = self.step or self._build_step(data_batch)
        with computing_in(self.parts.half):
            terms = self.step(data_batch)
        self.pending.append(torch.stack([value.detach().float() for value in terms.values()]))
        due = len(self.pending) == self.log_interval or idx + 1 == len(self.dataloader)
        outputs = self._read_pending(list(terms)) if due else None
        self.runner.call_hook("after_train_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs)
        self._iter += 1

    def state_dict(self) -> dict[str, Any]:
        """All that resuming needs besides the weights, taken in `after_train_epoch`."""
        return {
            "epoch": self._epoch + 1,
            "optimizer": self.runner.optim_wrapper.state_dict(),
            "param_schedulers": [scheduler.state_dict() for scheduler in self.runner.param_schedulers or ()],
            "history": self.history,
            "seconds": self.seconds,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._epoch, self._iter = state["epoch"], state["epoch"] * len(self.dataloader)
        self.history, self.seconds = state["history"], state["seconds"]
        load_optimizer(self.runner.optim_wrapper, state["optimizer"])
        self.runner.optim_wrapper.initialize_count_status(self.runner.model, self._iter, self._max_iters)
        for scheduler, saved in zip(self.runner.param_schedulers or (), state["param_schedulers"], strict=True):
            scheduler.load_state_dict(saved)

    def _validate(self) -> None:
        if isinstance(self.step, GraphedStep):
            self.step.release()
        with explaining_faults("val_dataloader.batch_size"):
            self.history[-1] |= self.runner.val_loop.run()

    def _read_pending(self, names: list[str]) -> dict[str, float]:
        """The only place where the host waits for the device."""
        means = torch.stack(self.pending).mean(0)
        dist.all_reduce(means, "mean")
        outputs = dict(zip(names, means.tolist(), strict=True))
        if not math.isfinite(outputs["loss"]):
            raise Diverged(f"The loss became {outputs['loss']} in epoch {self._epoch + 1}")
        for name, value in outputs.items():
            self.history[-1][name] = self.history[-1].get(name, 0) + value * len(self.pending) / len(self.dataloader)
        self.pending.clear()
        return outputs

    def _build_step(self, batch: dict[str, Any]) -> Step:
        runner, model = self.runner, bare_model(self.runner)
        on_gpu, half = model.epoch.is_cuda, half_type(self.half, type(runner.optim_wrapper).__name__)
        self.parts = switch_on(Parts(model.channels_last, half, self._should_compile(on_gpu)), model, batch)
        match_layouts(runner.optim_wrapper.optimizer)
        step: Step = lambda batch: runner.model.train_step(batch, runner.optim_wrapper)  # noqa: E731
        return GraphedStep(step, model, runner.optim_wrapper) if self._should_graph(on_gpu) else step

    def _should_graph(self, on_gpu: bool) -> bool:
        if not (self.graph and on_gpu):
            return False
        if obstacle := self._obstacle_to_graph():
            logger.info(f"Training without a CUDA graph: {obstacle}.")
        return not obstacle

    def _should_compile(self, on_gpu: bool) -> bool:
        if self.compile != "auto":
            return bool(self.compile)
        if not (on_gpu and bare_model(self.runner).static):
            return False
        steps_left = self._max_iters - self._iter
        if steps_left < _MIN_COMPILED_STEPS:
            logger.info(f"Training uncompiled: {steps_left} steps would not repay it. train_cfg.compile=True insists.")
        return steps_left >= _MIN_COMPILED_STEPS

    def _obstacle_to_graph(self) -> str | None:
        wrapper = self.runner.optim_wrapper
        if self.runner.distributed:
            return "there are several processes"
        if not bare_model(self.runner).static:
            return "the method's shapes depend on the data"
        if wrapper.clip_grad_kwargs or self.runner.cfg.get("optim_wrapper", {}).get("accumulative_counts", 1) > 1:
            return "gradients are clipped or accumulated"
        if not all(group.get("fused") for group in wrapper.optimizer.param_groups):
            return "the optimiser is not a fused one"
        if any(scheduler.param_name != "lr" for scheduler in self.runner.param_schedulers or ()):
            return "more than the learning rate is scheduled"
        return None
