"""Replaying a whole training step, optimiser included, as one CUDA graph."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmncd.engine.fast.outcomes import Outcome, disagreement, outcome_of
from mmncd.engine.fast.state import owners_of_state, repeating_draws, restoring
from mmncd.engine.fast.watching import HostWatch
from mmncd.errors import first_cause

logger = logging.getLogger(__name__)

Step = Callable[[dict[str, Any]], dict[str, Tensor]]

_ROUNDING = 2**-7  # a replay runs the same kernels, but some of them add in any order


class Recorder:
    """All that is asked of CUDA."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For the steps before a capture, which must run on its stream."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            yield
        self.stream.synchronize()

    @contextmanager
    def noticing_waits(self, found: Callable[[str], None]) -> Iterator[None]:
        """Find waits for the device, the usual obstacle, without spoiling a capture."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield
            finally:
                torch.cuda.set_sync_debug_mode("default")
        if waits := [warning for warning in caught if "called a synchronizing CUDA operation" in str(warning.message)]:
            found(f"{waits[0].filename}:{waits[0].lineno} waits for the device")

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """A call that launches the kernels of `work`, which are not run now."""
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        random_state, graph = generator.clone_state(), torch.cuda.CUDAGraph()
        try:
            # The outer context restores the stream even if the capture breaks off. Loader threads may use CUDA.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"),
            ):
                work()
        except RuntimeError:
            generator.graphsafe_set_state(random_state)  # a broken capture leaves the old state unusable
            raise
        return graph.replay


class GraphedStep:
    """Runs `step` as it is for a few batches, then captures it and replays it. If that cannot be, `step` goes on.

    A replay returns the same tensors each time, with new contents.
    """

    def __init__(self, step: Step, model: nn.Module, wrapper: OptimWrapper) -> None:
        self.step, self.model, self.wrapper, self.optimizer = step, model, wrapper, wrapper.optimizer
        self.device = next(model.parameters()).device
        self.recorder, self.watch = Recorder(), HostWatch(model, self.optimizer)
        # One plain step runs in each. The first ones choose cuDNN's kernels and make the optimiser's state.
        self.warm_ups: list[Callable[[], AbstractContextManager[None]]] = [nullcontext] * 3
        self.warm_ups += [lambda: self.recorder.noticing_waits(self._give_up), *[self.watch.observing] * 2]
        self.given_up = False
        self.release()

    def release(self) -> None:
        """Free the graph's memory for other work. The next step captures it again."""
        self.graph: Callable[[], None] | None = None
        self.outputs: dict[str, Tensor] = {}
        self.gradients: list[tuple[str, Tensor | None]] = []

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        if self.given_up:
            return self.step(batch)
        if self.warm_ups:
            return self._warm_up(batch)
        self.watch.check()
        if fault := self.watch.obstacle or (None if self.graph else self._capture_and_check(batch)):
            self._give_up(fault)
            return self.step(batch)
        return self._replay(batch)

    def _warm_up(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.inputs = {
            name: rows.to(self.device, copy=True) for name, rows in batch.items() if isinstance(rows, Tensor)
        }
        with self.recorder.aside(), self.warm_ups.pop(0)():
            return self.step(self.inputs)

    def _capture_and_check(self, batch: dict[str, Any]) -> str | None:
        """What is wrong with the graph, if anything."""
        try:
            with self.recorder.aside():  # first, since plain steps might not fit beside the graph's memory
                plain, plain_again = self._try_twice(self._run_noting_gradients, batch)
            self._capture()
            first, again = self._try_twice(self._replay, batch)
        except RuntimeError as error:
            self.optimizer.zero_grad()
            return first_cause(error)  # the error itself only says that there was one before
        if kind := disagreement(first, plain, _ROUNDING):
            return f"a replay gives other {kind} than a plain step"
        kind = disagreement(again, plain_again, _ROUNDING)
        if kind == "updates":
            return "replays do not follow the learning rate"
        if kind or (_have_equal_losses(first, again) and not _have_equal_losses(plain, plain_again)):
            return "replays do not draw fresh augmentations"
        return None

    def _try_twice(self, step: Step, batch: dict[str, Any]) -> list[Outcome]:
        """`batch` from today's weights twice: the second time with the next draws, and at a higher rate."""
        before, outcomes = self._weights(), []
        with repeating_draws(self.device):
            for rate in (0.01, 0.03):  # high enough that an update is not lost in the weights' own rounding
                with self._restoring():
                    for group in self.optimizer.param_groups:
                        group["lr"] = rate
                    losses = step(batch).items()
                    updates = [("all", self._weights() - before)]  # as one: Adam magnifies the noise of a few
                    outcomes.append(outcome_of(losses=losses, gradients=self.gradients, updates=updates))
        return outcomes

    def _weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.model.parameters() if weight.requires_grad])

    def _restoring(self) -> AbstractContextManager[None]:
        scaler = getattr(self.wrapper, "scaler", self.wrapper)
        return restoring(*owners_of_state(self.model).values(), self.optimizer, self.wrapper, scaler)

    def _run_noting_gradients(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        def note(*_: Any) -> None:
            self.gradients = [(name, weight.grad) for name, weight in self.model.named_parameters()]

        with self.optimizer.register_step_pre_hook(note):
            return self.step(batch)

    def _capture(self) -> None:
        def work() -> None:
            groups = self.optimizer.param_groups
            settings = [dict(group) for group in groups]
            try:
                for group, rate in zip(groups, self.rates, strict=True):
                    group.update(lr=rate, **({"capturable": True} if "capturable" in group else {}))
                self.outputs = self._run_noting_gradients(self.inputs)
            finally:
                for group, original in zip(groups, settings, strict=True):
                    group.update(original)

        # Schedulers replace the rate, which a graph would never notice, so it reads a tensor instead.
        self.scheduled = [group["lr"] for group in self.optimizer.param_groups]
        self.rates = torch.tensor(self.scheduled, dtype=torch.float32, device=self.device)
        self.release()
        self.graph = self.recorder.capture(work)

    def _replay(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        assert self.graph
        scheduled = [group["lr"] for group in self.optimizer.param_groups]
        if scheduled != self.scheduled:
            rates = torch.tensor(scheduled, dtype=torch.float32, pin_memory=self.rates.is_cuda)
            self.rates.copy_(rates, non_blocking=True)
            self.scheduled = scheduled
        for name, buffer in self.inputs.items():
            buffer.copy_(batch[name], non_blocking=True)
        self.graph()
        return self.outputs

    def _give_up(self, reason: str) -> None:
        self.given_up = True
        self.release()
        logger.warning(f"Training without a CUDA graph: {reason}.")


def _have_equal_losses(one: Outcome, other: Outcome) -> bool:
    return bool(torch.isclose(one["losses"]["loss"], other["losses"]["loss"], rtol=1e-6))
