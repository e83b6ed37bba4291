"""Switching on channels-last, half precision and compiling, each only if it computes what a step without it does."""

import logging
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import torch
from mmengine.dist import all_gather_object
from torch import Tensor, nn

from mmncd.engine.fast.outcomes import Outcome, disagreement, outcome_of
from mmncd.engine.fast.state import owners_of_state, repeating_draws, restoring
from mmncd.errors import first_line, is_out_of_memory
from mmncd.models import NCDModel
from mmncd.ops.precision import computing_in, name_of

logger = logging.getLogger(__name__)

_ROUNDING = {torch.bfloat16: 2**-8, torch.float16: 2**-10, None: 2**-10}  # a card rounds fp32 convolutions to 11 bits
_DROPS = re.compile("Drop|StochasticDepth|Attention")
_DIFFERS = "it gives other"


@dataclass(frozen=True)
class Parts:
    """How a step is computed. The default is the plain way."""

    channels_last: bool = False
    half: torch.dtype | None = None
    compiled: bool = False


def switch_on(wanted: Parts, model: NCDModel, batch: dict[str, Any]) -> Parts:
    """Those of the `wanted` parts that pass on `batch`. The model is left set up for them, and otherwise untouched."""
    # In fp32 a step needs twice the memory, so it gets fewer images. Compiled code takes one shape only.
    fewer = {name: rows[:: min(len(rows) // 16 + 1, 4)] for name, rows in batch.items() if isinstance(rows, Tensor)}
    probe, parts = _Probe(model, batch | fewer), Parts()
    if wanted.channels_last and probe.passes("channels-last", parts, replace(parts, channels_last=True)):
        parts = replace(parts, channels_last=True)
    if wanted.half and probe.passes(name_of(wanted.half), parts, replace(parts, half=wanted.half)):
        parts = replace(parts, half=wanted.half)
    model.use_channels_last(parts.channels_last)
    if wanted.compiled:
        logger.info("Compiling, which can take a few minutes.")
        torch.compiler.reset()  # or the ninth variant of a loss in one process would silently stay plain
        if _Probe(model, batch).passes("compiling", parts, replace(parts, compiled=True)):
            parts = replace(parts, compiled=True)
            _compile(model)
    return parts


def _compile(model: NCDModel) -> None:
    """Only `augment` and `loss`: evaluation, with its other shapes, stays plain, and the weights keep their names."""
    # On a CPU, plain augmentation is faster and draws other numbers. Synchronised BatchNorm cannot be compiled.
    methods: list[tuple[nn.Module, str]] = [(model.data_preprocessor, "augment")] if model.epoch.is_cuda else []
    if not any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
        methods.append((model, "loss"))
    for owner, name in methods:
        # With PyTorch's own random kernels, compiled code draws what plain code does.
        setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False, options={"fallback_random": True}))


class _Probe:
    """Takes one batch through the model in several ways, always from the same weights and with the same draws."""

    def __init__(self, model: NCDModel, batch: dict[str, Any]) -> None:
        self.model, self.batch = model, batch

    def passes(self, name: str, without: Parts, with_it: Parts) -> bool:
        """All processes get one answer."""
        fault = self._fault(without, with_it)
        # From the same seed, dropout may draw other masks in another type or layout.
        layers = [layer for layer in self.model.modules() if _DROPS.search(type(layer).__name__)]
        if fault and fault.startswith(_DIFFERS) and layers:
            with restoring(*layers):
                nn.ModuleList(layers).eval()
                fault = self._fault(without, with_it)
        if fault:
            logger.warning(f"Training without {name}: {fault}.")
        return not fault

    def _fault(self, without: Parts, with_it: Parts) -> str | None:
        expected, rounding = self.run(without), _ROUNDING[with_it.half]
        try:
            found, fault = self.run(with_it, _loss_scale(expected)), None
        except Exception as error:  # a compiler or a kernel can fail in any way
            if is_out_of_memory(error):
                raise
            found, fault = expected, f"it fails with {type(error).__name__}: {first_line(error)}"
        if _of_any_process(disagreement(found, expected, rounding)):
            shaken = self.run(without, shaking=rounding)
            if kind := disagreement(found, expected, rounding, shaken):
                fault = f"{_DIFFERS} {kind} than rounding explains"
        return _of_any_process(fault)

    @torch.enable_grad()
    def run(self, parts: Parts, scale: float = 1, shaking: float = 0) -> Outcome:
        model = self.model
        with repeating_draws(model.epoch.device), restoring(*owners_of_state(model).values()), computing_in(parts.half):
            model.use_channels_last(parts.channels_last)
            if shaking:
                _shake(model, shaking)
            if parts.compiled:
                _compile(model)
            try:
                total, terms = model.parse_losses(model(**model.data_preprocessor(self.batch, True), mode="loss"))
                (scale * total).backward()
                return outcome_of(
                    losses=((name, value) for name, value in terms.items() if "loss" in name),
                    gradients=((name, w.grad / scale) for name, w in model.named_parameters() if w.grad is not None),
                )
            finally:
                model.zero_grad()


def _loss_scale(expected: Outcome) -> float:
    """The power of two that lifts the gradients into the middle of fp16's range."""
    largest = max((float(value.abs().max()) for value in expected["gradients"].values()), default=0)
    return 2.0 ** min(max(6 - math.frexp(largest)[1], 0), 16)


@torch.no_grad()
def _shake(model: nn.Module, share: float) -> None:
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.mul_(1 + share * torch.randn(weight.shape, generator=generator).to(weight.device))


def _of_any_process(fault: str | None) -> str | None:
    return next(filter(None, all_gather_object(fault)), None)
