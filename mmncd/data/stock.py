"""Between MMPreTrain's own data loader and mmncd's models, for a config that runs on the stock Runner."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from mmcv.transforms import BaseTransform
from torch import Tensor

from mmncd.data.views import Normalising
from mmncd.errors import UserError
from mmncd.registry import MODELS, TRANSFORMS
from mmncd.structures import UNLABELLED, Batch


@MODELS.register_module()
class NCDDataPreprocessor(Normalising):
    """Takes what `PackInputs` gives, and hides every label from the model's `num_known` on.

    Args:
        mean: Per channel, for values in 0..255, as in MMPreTrain.
        std: The same.
        to_rgb: Whether the images arrive in BGR order, as `LoadImageFromFile` gives them.
        size: A side that the backbone takes, on which its width is measured.
        num_classes: Unused. MMPreTrain's base configs set it.
    """

    num_known: int  # the model sets it

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        to_rgb: bool = False,
        size: int = 224,
        num_classes: int | None = None,
    ) -> None:
        super().__init__([value / 255 for value in mean], [value / 255 for value in std])
        self.to_rgb, self.input_shapes = to_rgb, {"data_preprocessor.size": (3, size, size)}

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        """`inputs` is [batch, channel, height, width], or a list of those from `MultiView`, the large views first."""
        views = [data["inputs"]] if isinstance(data["inputs"], Tensor) else data["inputs"]
        if not all(isinstance(view, Tensor) and view.ndim == 4 for view in views):
            raise UserError("The images arrive unstacked. Give each loader collate_fn=dict(type='default_collate').")
        samples = data["data_samples"]
        labels = torch.tensor([int(sample.get("gt_label", UNLABELLED)) for sample in samples])
        labels[(labels >= self.num_known) | (not training)] = UNLABELLED
        ids = torch.tensor([sample.get("sample_idx", -1) for sample in samples])
        by_size = [self._to_device(torch.cat(list(same))) for _, same in groupby(views, lambda view: view.shape)]
        views = [self._normalise((images.flip(1) if self.to_rgb else images) / 255, len(ids)) for images in by_size]
        return {"inputs": Batch(views, self._to_device(labels), self._to_device(ids))}


@TRANSFORMS.register_module()
class MarkAsTraining(BaseTransform):
    """After `PackInputs`, it tells `DiscoveryAccuracy` that an evaluated image is one of the training set's."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        results["data_samples"].set_metainfo({"from_training": True})
        return results
