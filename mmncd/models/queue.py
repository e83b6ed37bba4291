"""A memory of the latest images' features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@torch.library.custom_op("mmncd::snapshot", mutates_args=())
def _snapshot(values: Tensor) -> Tensor:
    """A copy that the compiler must keep. It drops a plain `clone`, and the backward pass then sees the pushed rows."""
    return values.clone()


_snapshot.register_fake(lambda values: torch.empty_like(values))


class Queue(nn.Module):
    """The latest rows of `columns`, oldest first, which give the first content. Each process keeps its own."""

    def __init__(self, **columns: Tensor) -> None:
        super().__init__()
        for name, first in columns.items():
            self.register_buffer(name, first)

    def read(self, name: str) -> Tensor:
        """A copy of a column, so that a later push does not disturb the backward pass."""
        return _snapshot(getattr(self, name))

    @torch.no_grad()
    def push(self, mask: Tensor, **columns: Tensor) -> None:
        """Append the rows for which `mask` holds, and drop as many old ones."""
        for name, new in columns.items():
            old = getattr(self, name)
            # A stable sort moves the unwanted rows to the front, and no shape depends on the mask.
            order = torch.cat([mask.new_ones(len(old)), mask]).int().argsort(stable=True)
            old.copy_(torch.cat([old, new])[order[-len(old) :]])


def random_directions(*shape: int) -> Tensor:
    """Unit vectors to fill a queue with until real ones arrive."""
    return F.normalize(torch.randn(shape), dim=-1)
