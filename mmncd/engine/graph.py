"""Replaying a whole training step, optimiser included, as one CUDA graph."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

Step = Callable[[dict[str, Any]], dict[str, Tensor]]


class GraphedStep:
    """Runs `step` as it is for `warmup` batches, then captures it and replays it. If that fails, `step` goes on.

    A replay returns the same tensors each time, with new contents.
    """

    def __init__(self, step: Step, optimizer: torch.optim.Optimizer, warmup: int) -> None:
        self.step, self.optimizer, self.warmup = step, optimizer, warmup
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.given_up = False

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        if self.warmup > 0:
            return self._warm_up(batch)
        if self.graph is None and not self.given_up:
            self._capture()  # which executes nothing, so this batch is replayed too
        return self._replay(self.graph, batch) if self.graph else self.step(batch)

    def _warm_up(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.warmup -= 1
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            outputs = self.step(batch) if self.warmup else self._rehearse(batch)
        self.stream.synchronize()
        return outputs

    def _rehearse(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        """The last plain step. It finds waits for the host, the usual obstacle, without spoiling a capture."""
        self.inputs = {name: value.cuda().clone() for name, value in batch.items() if isinstance(value, Tensor)}
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                outputs = self.step(self.inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        for warning in caught:
            if "called a synchronizing CUDA operation" in str(warning.message) and not self.given_up:
                self._give_up(f"{warning.filename}:{warning.lineno} waits for the device")
        return outputs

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
            self._give_up(str(error).strip().partition("\n")[0])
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
        self.given_up = True
        logger.info(f"Training without a CUDA graph: {reason}.")
