"""Compiling the augmentation and the loss."""

import logging
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException

from mmncd.engine.graph import Step
from mmncd.errors import first_line
from mmncd.models import NCDModel

logger = logging.getLogger(__name__)

MIN_STEPS = 10_000  # compiling takes minutes, and saves milliseconds a step


class CompiledStep:
    """Runs `step` with the model's `augment` and `loss` compiled. If compiling fails, it goes on without."""

    def __init__(self, step: Step, model: NCDModel) -> None:
        self.step, self.model = step, model
        # Only these: evaluation, with its other shapes, stays plain, and the weights keep their names.
        self.compiled: list[tuple[nn.Module, str]] = [(model.data_preprocessor, "augment")]
        if any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
            logger.info("Compiling the augmentation only: synchronised BatchNorm cannot be compiled.")
        else:
            logger.info("Compiling, which can take a few minutes.")
            self.compiled.append((model, "loss"))
        torch.compiler.reset()  # or the ninth variant of a loss in one process would silently stay plain
        for owner, name in self.compiled:
            setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        try:
            return self.step(batch)
        except TorchDynamoException as error:
            logger.info(f"Training uncompiled: {first_line(error)}.")
            while self.compiled:
                delattr(*self.compiled.pop())
            self.model.zero_grad()
            return self.step(batch)
