"""What images are sent through, and how its batches and precision suit the device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from mmncd.files.images import Framing

CPU_BATCH, MAX_BATCH = 16, 256
BYTES_PER_PIXEL = 1000  # of a card's memory, for each pixel of a batch. ViT-L takes a quarter of that in fp16


class Network(nn.Module):
    """uint8 [image, 3, side, side], as `framing` gives -> [image, width]."""

    framing: Framing

    def recipe(self) -> Callable[[], "Network"]:
        """What makes the same network in another process, with no file."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def precision(self) -> str:
        """Not bf16, which is eight times coarser: whitening magnifies rounding."""
        return "fp16" if self.device.type == "cuda" else "fp32"

    def batch_size(self) -> int:
        if self.device.type != "cuda":
            return CPU_BATCH
        free, _ = torch.cuda.mem_get_info(self.device)
        return min(max(free // (BYTES_PER_PIXEL * self.framing.canvas**2) // 8 * 8, 1), MAX_BATCH)

    @torch.no_grad()
    def describe(self, squares: np.ndarray) -> np.ndarray:
        try:
            batch = torch.from_numpy(squares).to(self.device)
            with torch.autocast("cuda", torch.float16, enabled=self.precision == "fp16"):
                outputs = self(batch).float().cpu()
            if self.precision == "fp16" and not outputs.isfinite().all():  # some networks overflow
                outputs = self(batch).float().cpu()
            return outputs.numpy()
        except torch.OutOfMemoryError:
            if len(squares) == 1:
                raise
        return np.concatenate([self.describe(half) for half in np.array_split(squares, 2)])
