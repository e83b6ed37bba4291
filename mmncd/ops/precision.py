"""Where bf16 is used: in backbones and projectors, on cards that have it. Losses stay in fp32."""

import torch
from torch import Tensor


@torch.compiler.assume_constant_result
def has_bf16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


def autocast(inputs: Tensor) -> torch.autocast:
    # A CUDA graph must not keep casts cached from before its capture.
    enabled = inputs.is_cuda and has_bf16()
    return torch.autocast(inputs.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def widen(values: Tensor) -> Tensor:
    """To fp32, unless already wider."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
