"""Noticing what a CUDA graph would freeze. A replay runs no Python, so whatever the host puts into a step stays."""

import pickle
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmncd.ops.randomness import host_random_state

_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training", "_buffers", "_parameters", "_modules"}


class HostWatch:
    """Sets `obstacle` once a replay of the step would differ from running it.

    `observing` goes round a few plain steps, and `check` before each replay.
    """

    def __init__(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.owners: dict[str, Any] = dict(model.named_modules(prefix="model"))
        if hook := getattr(getattr(model, "labeller", None), "__self__", None):
            self.owners[type(hook).__name__] = hook
        self.optimizer, self.device = optimizer, next(model.parameters()).device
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
        settings = self._read_settings()
        if settings != self.settings:
            name = next(name for name in settings | self.settings if settings.get(name) != self.settings.get(name))
            self.obstacle = f"{name} is changed from Python; keep it in a buffer, and change that in place"

    def _read_settings(self) -> dict[str, Any]:
        settings = {
            f"{owner}.{name}": self._summary(value)
            for owner, attributes in self.owners.items()
            for name, value in vars(attributes).items()
            if name not in _OF_EVERY_MODULE
        }
        for number, group in enumerate(self.optimizer.param_groups):  # the graph follows the rate, and only that
            settings |= {f"optimizer.{number}.{name}": group[name] for name in group.keys() - {"params", "lr"}}
        return settings

    def _summary(self, value: Any) -> Any:
        """Something that compares unequal once `value` is changed in a way that a graph would miss."""
        if isinstance(value, Tensor):
            return (value.data_ptr(), value.requires_grad) if value.device == self.device else value.tolist()
        if isinstance(value, Mapping):
            return {key: self._summary(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._summary(item) for item in value]
        if isinstance(value, np.ndarray | np.random.Generator | np.random.RandomState | random.Random):
            return pickle.dumps(value)
        if isinstance(value, Number | str | None):
            return repr(value)  # since NaN differs from itself
        return value if callable(value) else None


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
