"""Muon for convolutions (Jordan et al., 2024), with filters of a fixed norm as in Jordan's airbench."""

from typing import Any

import torch
from torch import Tensor

from mmncd.registry import OPTIMIZERS


def orthogonalise(matrix: Tensor, iterations: int = 3) -> Tensor:
    """Bring the singular values of `matrix` near 1, by a Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T, iterations).T
    a, b, c = 3.4445, -4.775, 2.0315  # Muon's polynomial a·s + b·s³ + c·s⁵, made steep at 0
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(iterations):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


@OPTIMIZERS.register_module()
class FilterMuon(torch.optim.Optimizer):
    """Nesterov's SGD, except that convolutions take orthogonalised steps. A short run learns much more that way.

    Each convolution's weights are held at a fixed norm, so a BatchNorm must follow it.

    Args:
        lr: The rate of the other weights.
        momentum: Their momentum.
        weight_decay: Their decay.
        filter_share: The convolutions' rate, as a share of `lr`.
        filter_momentum: Their momentum.
    """

    def __init__(
        self,
        params: Any,
        lr: float,
        momentum: float = 0.9,
        weight_decay: float = 0,
        filter_share: float = 0.1,
        filter_momentum: float = 0.8,
    ) -> None:
        of_filters = {"filter_share": filter_share, "filter_momentum": filter_momentum}
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, **of_filters})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if weight.ndim == 4:
                    direction = self._nesterov(weight, weight.grad, group["filter_momentum"])
                    weight.mul_(len(weight) ** 0.5 / weight.norm())  # each filter has about unit length
                    step = group["filter_share"] * orthogonalise(direction.flatten(1)).reshape(weight.shape)
                else:
                    step = self._nesterov(weight, weight.grad + group["weight_decay"] * weight, group["momentum"])
                weight.sub_(step, alpha=group["lr"])

    def _nesterov(self, weight: Tensor, gradient: Tensor, momentum: float) -> Tensor:
        state = self.state[weight]
        state["momentum_buffer"] = momentum * state.get("momentum_buffer", 0) + gradient
        return gradient + momentum * state["momentum_buffer"]
