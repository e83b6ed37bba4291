"""The memory layout of a backbone's weights."""

import torch
from torch import Tensor, nn

_VECTOR_WIDTH = 16  # floats in the widest register, AVX-512's; AVX2's hold 8


def set_layout(backbone: nn.Module, channels_last: bool) -> None:
    """Convolutions are fastest with channels last, on CPUs and CUDA cards alike."""
    fragile = {module.weight for module in backbone.modules() if _is_fragile(module)}
    for weight in set(backbone.parameters()) - fragile:
        if weight.ndim == 4:
            # `contiguous` would leave a 1x1 kernel's strides unlike its gradient's, of which DDP warns.
            weight.data = weight.data.to(memory_format=memory_format(channels_last))


def memory_format(channels_last: bool) -> torch.memory_format:
    return torch.channels_last if channels_last else torch.contiguous_format


def guard_fragile_convolutions(backbone: nn.Module) -> None:
    """With AVX2, PyTorch 2.14.1's backward pass of a strided 1x1 convolution corrupts the heap with channels last, if
    it has fewer input channels than a vector register holds. Those convolutions keep the default layout.
    """
    for convolution in filter(_is_fragile, backbone.modules()):
        convolution.register_forward_pre_hook(_contiguous_on_cpu)


def _is_fragile(module: nn.Module) -> bool:
    if not isinstance(module, nn.Conv2d):
        return False
    return module.kernel_size == (1, 1) and max(module.stride) > 1 and module.weight.shape[1] < _VECTOR_WIDTH


def _contiguous_on_cpu(convolution: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    maps, *rest = inputs
    # With one channel, both layouts count as contiguous, and only a fresh copy is sure to have the default strides.
    return (maps.clone(memory_format=torch.contiguous_format), *rest) if maps.is_cpu else inputs
