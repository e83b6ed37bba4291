"""Where fewer bits are used: in backbones, projectors and augmentation, while training. Losses stay in fp32."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

_half: torch.dtype | None = None


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def name_of(half: torch.dtype | None) -> str:
    return {torch.bfloat16: "bf16", torch.float16: "fp16", None: "fp32"}[half]


@contextmanager
def computing_in(half: torch.dtype | None) -> Iterator[None]:
    """Make `autocast` use this type. fp16 needs a scaled loss, since its gradients underflow otherwise."""
    global _half
    before, _half = _half, half
    try:
        yield
    finally:
        _half = before


def autocast(inputs: Tensor) -> AbstractContextManager[object]:
    """For the parts of a model that may round. Outside `computing_in` it changes nothing."""
    # A CUDA graph must not keep casts cached from before its capture.
    return torch.autocast(inputs.device.type, _half, cache_enabled=False) if _half else nullcontext()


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
