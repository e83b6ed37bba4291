"""What `--method iic` and `--method selex` train with. tools/benchmark_tuning.py measures them."""

from collections.abc import Mapping
from typing import Any

import torch.nn.functional as F

from mmncd.methods import GeneralisedUNO, SelEx
from mmncd.models import NCDModel
from mmncd.ops.kmeans import cluster_means
from mmncd.registry import MODELS

BATCH_SIZE = 64
STEPS, EPOCHS = 600, (10, 30)  # as many epochs as give these steps, within those bounds
# The nearest images that may stand in for an image's second view. Crops alone would teach nothing across photos.
PARTNERS = dict(iic=5, selex=0)

_COMMON = dict(
    optim_wrapper=dict(optimizer=dict(type="AdamW", lr=3e-4, weight_decay=0)),
    param_scheduler=dict(type="WarmupCosineLR", warmup=0),
)
RECIPES: dict[str, dict[str, Any]] = dict(
    iic=dict(
        _COMMON,
        model=dict(
            type="GeneralisedUNO",
            head=dict(type="DualHead", num_heads=1, overcluster=0, projector=None),
            losses=dict(inter=dict(type="InterClassSKLD"), intra=dict(type="IntraClassSKLD")),
        ),
        custom_hooks=[dict(type="SinkhornHook", iterations=5, balance=0.6)],
    ),
    selex=dict(
        _COMMON,
        model=dict(type="SelExOnFeatures", projector=(512, 256), level_epochs=4, balanced=False),
        custom_hooks=[dict(type="RefreshHook")],
    ),
)


@MODELS.register_module()
class SelExOnFeatures(SelEx):
    """Only its features are wanted, so it needs no last k-means."""

    concludes = False


def start_from_result(model: NCDModel, start: Mapping[str, Any]) -> None:
    """IIC's heads begin as the frozen result's classes. SelEx has none, and clusters in that result's space."""
    if isinstance(model, GeneralisedUNO):
        means = F.normalize(cluster_means(start["points"], start["classes"], model.num_known + model.num_novel)[0])
        model.head.known.weight.data.copy_(means[: model.num_known])
        model.head.novel.prototypes.weight.data.copy_(means[None, model.num_known :])
