"""Noticing what a CUDA graph would freeze. A replay runs no Python, so whatever the host puts into a step stays."""

import pickle
import random
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from numbers import Number
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmncd.engine.fast.state import owners_of_state
from mmncd.ops.randomness import host_random_state

_IMMUTABLE = {bool, int, float, str, type(None)}
_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training", "_buffers", "_parameters", "_modules"}


class HostWatch:
    """Sets `obstacle` once a replay of the step would differ from running it.

    `observing` goes round a few plain steps, and `check` before each replay.
    """

    def __init__(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.owners, self.optimizer, self.device = owners_of_state(model), optimizer, next(model.parameters()).device
        self.obstacle: str | None = None
        self.settings: dict[str, Any] = {}
        self.operations: list[tuple[str, list[Any]]] = []

    @contextmanager
    def observing(self) -> Iterator[None]:
        """Compare one step, operation by operation, with the one observed before it."""
        self.settings = self._read_settings()
        random_state, recorder = host_random_state(), _Recorder(self.device)
        with torch.compiler.set_stance("force_eager"), recorder:
            yield
        self.check()
        if host_random_state() != random_state:
            self.obstacle = "the step draws random numbers on the host; draw them on the device, as by torch.rand_like"
        for before, now in zip(self.operations, recorder.operations, strict=False):
            if before != now:
                self.obstacle = (
                    self.obstacle or f"the host changes {now[0]} from step to step; compute it on the device"
                )
        self.operations = recorder.operations

    def check(self) -> None:
        """See whether a hook, or the step itself, has changed a Python attribute."""
        for owner, now in self._read_settings().items():
            if now != (before := self.settings[owner]):
                name = next(name for name in now | before if now.get(name) != before.get(name))
                self.obstacle = f"{owner}.{name} is changed from Python; keep it in a buffer, and change that in place"

    def _read_settings(self) -> dict[str, dict[str, Any]]:
        settings = {
            owner: self._summaries(vars(attributes), _OF_EVERY_MODULE) for owner, attributes in self.owners.items()
        }
        for number, group in enumerate(self.optimizer.param_groups):  # the graph follows the rate, and only that
            settings[f"optimizer.{number}"] = self._summaries(group, {"params", "lr"})
        return settings

    def _summaries(self, values: dict[Any, Any], skipped: Container[str] = ()) -> dict[Any, Any]:
        # This runs before every replay, so the commonest values take no call.
        return {
            name: value if type(value) in _IMMUTABLE else self._summary(value)
            for name, value in values.items()
            if name not in skipped
        }

    def _summary(self, value: Any) -> Any:
        """Something that compares unequal once `value` is changed in a way that a graph would miss."""
        if isinstance(value, dict):
            return self._summaries(value)
        if isinstance(value, (list, tuple)):
            return [item if type(item) in _IMMUTABLE else self._summary(item) for item in value]
        if isinstance(value, Tensor):
            return (value.data_ptr(), value.requires_grad) if value.device == self.device else value.tolist()
        if callable(value):
            return value
        if isinstance(value, SimpleNamespace) or is_dataclass(value):
            return self._summaries(getattr(value, "__dict__", {}))
        if isinstance(value, np.ndarray | np.generic | np.random.Generator | np.random.RandomState | random.Random):
            return pickle.dumps(value)
        return None


class _Recorder(TorchDispatchMode):
    """Lists the operations of a step, each with the numbers that it takes from the host."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.operations: list[tuple[str, list[Any]]] = []

    def __torch_dispatch__(self, operation: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "_fused_" not in str(operation):  # the optimiser, whose rate may change
            given = tree_leaves((args, kwargs))
            numbers = [value for value in given if isinstance(value, Number)]
            tensors = [value.tolist() for value in given if isinstance(value, Tensor) and value.device != self.device]
            self.operations.append((str(operation), numbers + tensors))
        return operation(*args, **(kwargs or {}))
