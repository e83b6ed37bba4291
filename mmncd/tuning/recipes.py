"""What `--method iic` and `--method selex` train with. tools/benchmark_tuning.py measures them."""

from collections.abc import Mapping
from typing import Any

import torch.nn.functional as F
from mmengine.runner import Runner

from mmncd.engine.hooks.labelling import UnevenSinkhornHook
from mmncd.engine.processes import bare_model
from mmncd.methods import SelEx
from mmncd.ops.kmeans import cluster_means
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED

BATCH_SIZE = 64
EPOCHS, MAX_STEPS = 20, 1000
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
        custom_hooks=[dict(type="UnevenSinkhornHook", momentum=1)],  # the sizes stay those of the frozen result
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


def start_from_result(runner: Runner, start: Mapping[str, Any]) -> None:
    """Sinkhorn's heads begin as the frozen result's classes, with their sizes."""
    for hook in runner.hooks:
        if isinstance(hook, UnevenSinkhornHook):
            model = bare_model(runner)
            count, device = model.num_known + model.num_novel, model.epoch.device
            prototypes = F.normalize(cluster_means(start["points"], start["classes"], count)[0])
            model.head.known.weight.data.copy_(prototypes[: model.num_known])
            model.head.novel.prototypes.weight.data.copy_(prototypes[None, model.num_known :])
            sizes = start["classes"][start["labels"] == UNLABELLED].bincount(minlength=count) + 1
            hook.sizes[1, count] = (sizes / sizes.sum())[None].to(device)
