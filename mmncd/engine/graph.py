"""Replaying a whole training step, optimiser included, as one CUDA graph."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.engine.watching import HostWatch
from mmncd.errors import first_cause

logger = logging.getLogger(__name__)

Step = Callable[[dict[str, Any]], dict[str, Tensor]]


class GraphedStep:
    """Runs `step` as it is for a few batches, then captures it and replays it. If that cannot be, `step` goes on.

    A replay returns the same tensors each time, with new contents.
    """

    def __init__(self, step: Step, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.step, self.optimizer = step, optimizer
        self.watch = HostWatch(model, optimizer)
        # One plain step runs in each. The first ones compile, choose cuDNN's kernels and make the optimiser's state.
        self.warm_ups: list[Callable[[], AbstractContextManager[None]]] = [nullcontext] * 3
        self.warm_ups += [self._noticing_waits, self.watch.observing, self.watch.observing]
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.given_up = False

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        if self.given_up:
            return self.step(batch)
        if self.warm_ups:
            return self._warm_up(batch)
        self.watch.check()
        if self.watch.obstacle:
            self._give_up(self.watch.obstacle)
        elif self.graph is None:
            self._capture()  # which executes nothing, so this batch is replayed too
        return self._replay(self.graph, batch) if self.graph else self.step(batch)

    def _warm_up(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.inputs = {name: value.cuda().clone() for name, value in batch.items() if isinstance(value, Tensor)}
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), self.warm_ups.pop(0)():
            outputs = self.step(self.inputs)
        self.stream.synchronize()
        return outputs

    @contextmanager
    def _noticing_waits(self) -> Iterator[None]:
        """Find waits for the device, the usual obstacle, without spoiling a capture."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield
            finally:
                torch.cuda.set_sync_debug_mode("default")
        if waits := [warning for warning in caught if "called a synchronizing CUDA operation" in str(warning.message)]:
            self._give_up(f"{waits[0].filename}:{waits[0].lineno} waits for the device")

    def _capture(self) -> None:
        # Schedulers replace the rate, which a graph would never notice, so it reads a tensor instead.
        groups = self.optimizer.param_groups
        scheduled = [group["lr"] for group in groups]
        self.rates = torch.tensor(scheduled, dtype=torch.float32, device="cuda")
        self.scheduled = scheduled
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        random_state = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        settings = [dict(group) for group in groups]
        try:
            for group, rate in zip(groups, self.rates, strict=True):
                group.update(lr=rate, **({"capturable": True} if "capturable" in group else {}))
            # The outer context restores the stream even if the capture breaks off. Loader threads may use CUDA.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"),
            ):
                self.outputs = self.step(self.inputs)
            self.graph = graph
        except RuntimeError as error:
            generator.graphsafe_set_state(random_state)  # a broken capture leaves the old state unusable
            self.optimizer.zero_grad()
            self._give_up(first_cause(error))  # the error itself only says that there was one before
        finally:
            for group, original in zip(groups, settings, strict=True):
                group.update(original)

    def _replay(self, graph: torch.cuda.CUDAGraph, batch: dict[str, Any]) -> dict[str, Tensor]:
        scheduled = [group["lr"] for group in self.optimizer.param_groups]
        if scheduled != self.scheduled:
            self.rates.copy_(torch.tensor(scheduled, dtype=torch.float32, pin_memory=True), non_blocking=True)
            self.scheduled = scheduled
        for name, buffer in self.inputs.items():
            buffer.copy_(batch[name], non_blocking=True)
        graph.replay()
        return self.outputs

    def _give_up(self, reason: str) -> None:
        self.given_up, self.graph, self.outputs = True, None, {}  # which frees the graph's memory for plain steps
        logger.info(f"Training without a CUDA graph: {reason}.")
