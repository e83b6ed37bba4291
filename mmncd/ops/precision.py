"""Where fewer bits are used: in backbones, projectors and augmentation, on a GPU. Losses stay in fp32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_loss_is_scaled = False


@torch.compiler.assume_constant_result
def has_bf16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


def autocast(inputs: Tensor) -> torch.autocast:
    """bf16 on a card that has it. fp16 only within `allowing_fp16`, since its gradients underflow unless scaled."""
    enabled = _loss_is_scaled or (inputs.is_cuda and has_bf16())
    dtype = torch.float16 if _loss_is_scaled else torch.bfloat16
    # A CUDA graph must not keep casts cached from before its capture.
    return torch.autocast(inputs.device.type, dtype, enabled=enabled, cache_enabled=False)


def precision_on(device: torch.device) -> str:
    """What `autocast` gives outside `allowing_fp16`."""
    return "bf16" if device.type == "cuda" and has_bf16() else "fp32"


@contextmanager
def allowing_fp16() -> Iterator[None]:
    """For the forward pass of a step whose loss is scaled."""
    global _loss_is_scaled
    _loss_is_scaled = True
    try:
        yield
    finally:
        _loss_is_scaled = False


@contextmanager
def allowing_tf32() -> Iterator[None]:
    """Let a GPU round the factors of fp32 matrix products to 11 bits, which is finer than a pixel's 8."""
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision == "tf32":
        yield
        return
    matmul.allow_tf32 = True
    try:
        yield
    finally:
        matmul.allow_tf32 = False


def widen(values: Tensor) -> Tensor:
    """To fp32, unless already wider."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
