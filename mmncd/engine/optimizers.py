"""Fitting the optimiser to the device: fused on a GPU, and with loss scaling on one without bf16."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmncd.devices import current_device
from mmncd.errors import UserError
from mmncd.ops.precision import has_bf16
from mmncd.registry import OPTIM_WRAPPERS

_LAYER_DECAY = "mmpretrain.LearningRateDecayOptimWrapperConstructor"
_OF_THE_DEVICE = ("fused", "foreach", "capturable")  # how an optimiser computes, not what


def fit_to_device(optim_wrapper: Mapping[str, Any]) -> dict[str, Any]:
    """A config's `optim_wrapper`, as it runs on the current device."""
    if optim_wrapper.get("type") == "AmpOptimWrapper":
        raise UserError("mmncd chooses the precision itself: bf16 or fp16 on a GPU. Remove AmpOptimWrapper.")
    fitted, optimizer = dict(optim_wrapper), optim_wrapper["optimizer"]
    if (
        current_device().type == "cuda"
        and optimizer["type"] in ("SGD", "Adam", "AdamW")
        and not optimizer.get("foreach")
    ):
        fitted["optimizer"] = {"fused": True, **optimizer}
    if fitted.get("constructor") in (_LAYER_DECAY, _LAYER_DECAY.removeprefix("mmpretrain.")):
        # PyTorch's defaults, which the constructor needs spelt out.
        usual = {"weight_decay": 0.01 if optimizer["type"] == "AdamW" else 0}
        fitted |= {"constructor": _LAYER_DECAY, "optimizer": usual | fitted["optimizer"]}
    is_plain = fitted.get("type", "OptimWrapper") == "OptimWrapper"  # one of the user's own stays, and trains in fp32
    if is_plain and current_device().type == "cuda" and not has_bf16(current_device()):
        fitted["type"] = "ScaledOptimWrapper"
    return fitted


def half_type(setting: bool | str, wrapper: Any) -> torch.dtype | None:
    """What `train_cfg.half` comes to on the current device, under an optimiser wrapper of this type."""
    if setting and wrapper == "ScaledOptimWrapper":
        return torch.float16
    wanted = current_device().type == "cuda" if setting == "auto" else setting
    return torch.bfloat16 if wanted and has_bf16(current_device()) else None


def load_optimizer(wrapper: OptimWrapper, saved: dict[str, Any]) -> None:
    """Load a state that may have been written on another kind of device."""
    optimizer = wrapper.optimizer
    for group, saved_group in zip(optimizer.param_groups, saved["param_groups"], strict=True):
        saved_group.update({key: group[key] for key in _OF_THE_DEVICE if key in group})
    wrapper.load_state_dict(saved)


def match_layouts(optimizer: torch.optim.Optimizer) -> None:
    """Give each weight's state that weight's memory layout, as a fused optimiser needs."""
    for weight, state in optimizer.state.items():
        for name, value in state.items():
            if isinstance(value, Tensor) and value.shape == weight.shape and value.stride() != weight.stride():
                state[name] = torch.empty_like(weight).copy_(value)


@OPTIM_WRAPPERS.register_module()
class ScaledOptimWrapper(OptimWrapper):
    """Scales the loss up, so that fp16 gradients do not underflow, and skips the steps in which they overflow.

    MMEngine's `AmpOptimWrapper` would put the augmentation and the losses into fp16 too. With a fused optimiser
    nothing here waits for the device, so the step can be a CUDA graph.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, **kwargs: Any) -> None:
        super().__init__(optimizer, **kwargs)
        self.scaler = torch.amp.GradScaler(optimizer.param_groups[0]["params"][0].device.type)
        # Fused SGD takes uninitialised memory for its momentum, and leaves it so if it skips its first step.
        for group in optimizer.param_groups:
            if isinstance(optimizer, torch.optim.SGD) and group["momentum"]:
                for weight in filter(lambda weight: weight.requires_grad, group["params"]):
                    optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.scaler.scale(loss), **kwargs)

    def step(self, **kwargs: Any) -> None:
        if self.clip_grad_kwargs:
            self.scaler.unscale_(self.optimizer)
            self._clip_grad()
        self.scaler.step(self.optimizer, **kwargs)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"loss_scaler": self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "loss_scaler" in state_dict:  # the run may have started on another device
            self.scaler.load_state_dict(state_dict["loss_scaler"])
        super().load_state_dict(state_dict)
