"""The memory layout of a backbone's weights."""

import torch
from torch import Tensor, nn

_VECTOR_WIDTH = 16  # floats in the widest register, AVX-512's; AVX2's hold 8


def use_channels_last(backbone: nn.Module) -> None:
    """Convolutions are fastest with channels last, on CPUs and GPUs alike.

    With AVX2, PyTorch 2.14.1's backward pass of a strided 1x1 convolution corrupts the heap in that layout, if it has
    fewer input channels than a vector register holds. Those convolutions keep the default layout.
    """
    fragile = [module for module in backbone.modules() if _is_fragile(module)]
    for convolution in fragile:
        convolution.register_forward_pre_hook(_contiguous_on_cpu)
    for weight in set(backbone.parameters()) - {convolution.weight for convolution in fragile}:
        if weight.ndim == 4:
            # `contiguous` would leave a 1x1 kernel's strides unlike its gradient's, of which DDP warns.
            weight.data = weight.data.to(memory_format=torch.channels_last)


def _is_fragile(module: nn.Module) -> bool:
    if not isinstance(module, nn.Conv2d):
        return False
    return module.kernel_size == (1, 1) and max(module.stride) > 1 and module.weight.shape[1] < _VECTOR_WIDTH


def _contiguous_on_cpu(convolution: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    maps, *rest = inputs
    # With one channel, both layouts count as contiguous, and only a fresh copy is sure to have the default strides.
    return (maps.clone(memory_format=torch.contiguous_format), *rest) if maps.is_cpu else inputs
