"""Compiling the augmentation and the loss, when the run is long enough to repay it."""

import hashlib
import logging
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.exc import TorchDynamoException
from torch._inductor.runtime.cache_dir_utils import cache_dir

from mmncd.engine.graph import Step
from mmncd.engine.processes import on_first
from mmncd.models import NCDModel

logger = logging.getLogger(__name__)

# Estimates behind the decision: what compiling takes from an empty and from a filled cache, and what it saves.
_COLD_SECONDS, _WARM_SECONDS, _SHARE_SAVED = 120, 15, 0.3
_TIMED_CALL = 3  # by then cuDNN has chosen its kernels


class CompiledStep:
    """Runs `step` with the model's `loss` and `augment` compiled. If compiling fails, it goes on without.

    Args:
        steps_left: If given, one plain step is timed first, and compiling is skipped unless these would repay it.
    """

    SETTLED_AFTER = _TIMED_CALL + 4  # calls, after which nothing more is compiled or tuned

    def __init__(self, step: Step, model: NCDModel, steps_left: int | None = None) -> None:
        self.step, self.model, self.steps_left = step, model, steps_left
        self.calls, self.compiled = 0, False
        if steps_left is None:
            self._compile()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.calls += 1
        if self.steps_left is not None and self.calls == _TIMED_CALL:
            return self._time_and_decide(batch, self.steps_left)
        try:
            outputs = self.step(batch)
        except TorchDynamoException as error:
            logger.info(f"Training uncompiled: {str(error).strip().splitlines()[0]}")
            self.undo()
            self.model.zero_grad()
            return self.step(batch)
        if self.compiled and self.calls == self.SETTLED_AFTER:
            self._cache_marker(batch).touch()
        return outputs

    def undo(self) -> None:
        if self.compiled:
            del self.model.loss, self.model.data_preprocessor.augment
            self.compiled = False

    def _compile(self) -> None:
        torch.compiler.reset()  # or the ninth variant of a loss in one process would silently stay plain
        # Only these two: evaluation, with its other shapes, stays plain, and the weights keep their names.
        for owner, name in ((self.model, "loss"), (self.model.data_preprocessor, "augment")):
            setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))
        self.compiled = True

    def _time_and_decide(self, batch: dict[str, Any], steps_left: int) -> dict[str, Tensor]:
        started = _device_time()
        outputs = self.step(batch)
        saving = (_device_time() - started) * steps_left * _SHARE_SAVED
        cost = _WARM_SECONDS if self._cache_marker(batch).exists() else _COLD_SECONDS
        if on_first(lambda: saving > cost):
            logger.info(f"Compiling, which takes about {cost} s.")
            self._compile()
        else:
            logger.info("Training uncompiled: the run is too short to repay it. train_cfg.compile=True insists.")
        return outputs

    def _cache_marker(self, batch: dict[str, Any]) -> Path:
        """A file in the compiler's cache, which says that this step has been compiled into it."""
        shapes = [weight.shape for weight in self.model.parameters()]
        step = (
            torch.__version__,
            self.model,
            shapes,
            self.model.data_preprocessor.input_shapes,
            batch["images"].shape,
        )
        return Path(cache_dir(), f"mmncd-{hashlib.sha256(repr(step).encode()).hexdigest()[:16]}")


def _device_time() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()
