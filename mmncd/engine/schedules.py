"""Learning-rate schedules that fit themselves to `train_cfg.max_epochs`, which the Runner passes as `end`."""

import math
from collections.abc import Sequence
from typing import Any

from mmengine.optim import _ParamScheduler

from mmncd.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """From `floor` up a line to the optimiser's rate, then down a cosine to `floor`, changing once per epoch.

    The warm-up takes `warmup` epochs, but at most a tenth of the run. By default the floor is a hundredth of the
    rate, and at most the 0.001 of UNO's recipes.
    """

    def __init__(self, optimizer: Any, warmup: int = 10, floor: float | None = None, **kwargs: Any) -> None:
        self.warmup, self.floor = warmup, floor
        super().__init__(optimizer, "lr", **kwargs)

    def _get_value(self) -> list[float]:
        epoch, epochs = self.last_step, self.end - self.begin
        warmup = min(self.warmup, epochs // 10)
        if epoch < warmup:
            height = epoch / max(warmup - 1, 1)
        else:
            height = (1 + math.cos(math.pi * (epoch - warmup) / (epochs - warmup))) / 2
        # MMPreTrain's layer-wise decay notes each layer's share of the rate, which holds for its floor too.
        shares = [group.get("lr_scale") or 1 for group in self.optimizer.param_groups]
        floors = [share * self._floor_for(peak / share) for peak, share in zip(self.base_values, shares, strict=True)]
        return [floor * (1 - height) + peak * height for floor, peak in zip(floors, self.base_values, strict=True)]

    def _floor_for(self, peak: float) -> float:
        return min(0.001, peak / 100) if self.floor is None else min(self.floor, peak)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"floor": self.floor})  # a setting, and no state


@PARAM_SCHEDULERS.register_module()
class StepDecayLR(_ParamScheduler):
    """Multiplies the rate by `factor` at each of `shares` of the run, rounded to an epoch but never the first."""

    def __init__(self, optimizer: Any, shares: Sequence[float], factor: float = 0.1, **kwargs: Any) -> None:
        self.shares, self.factor = list(shares), factor
        super().__init__(optimizer, "lr", **kwargs)

    def _get_value(self) -> list[float]:
        passed = sum(self.last_step >= max(round(share * (self.end - self.begin)), 1) for share in self.shares)
        return [peak * self.factor**passed for peak in self.base_values]
