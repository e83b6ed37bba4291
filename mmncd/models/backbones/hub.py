"""A pretrained backbone by name, as a component of a config."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.models.backbones.embedder import Embedder
from mmncd.pretrained import layouts
from mmncd.pretrained.resolving import resolve
from mmncd.pretrained.weights import is_url, load_all, read_weights, with_prefix
from mmncd.registry import MODELS


@MODELS.register_module()
class HubBackbone(Embedder):
    """A pretrained backbone by name, with its own pooling, normalisation and channel order.

    Args:
        name: A DINO, DINOv2 or timm model of the Hugging Face hub, a name that timm or MMPreTrain lists, a folder
            of weights, a file of weights in such a folder, or one of mmncd's own runs or results.
        tune_blocks: How many of the last blocks train, in every stage: a transformer's layers, or a convolutional
            network's stages. With 0 it is frozen, and with None all its weights train.
        init_cfg: MMEngine's `Pretrained`, to lay other weights over the named ones.
        layer_pooling: Describe an image at three depths of a ViT, as `discover` does, and not by its class token.

    Examples:
        >>> backbone = dict(_delete_=True, type="HubBackbone", name="facebook/dinov2-small", tune_blocks=1)
    """

    def __init__(
        self,
        name: str | PathLike[str],
        tune_blocks: int | None = None,
        init_cfg: Mapping[str, Any] | None = None,
        layer_pooling: bool = False,
    ) -> None:
        found = resolve(str(name))
        found = found.pooled_at_three_depths() if layer_pooling else found
        arguments: dict[str, Any] = dict(found.embedder, tune_blocks=tune_blocks, name=str(name))
        super().__init__(**arguments)
        self.stored_cfg = {"type": "Embedder", **arguments}  # builds the same module with no file and no network
        load_all(self, found.weights, "backbone")
        if init_cfg:
            load_pretrained_backbone(self, init_cfg)


def load_pretrained_backbone(backbone: Any, init_cfg: Mapping[str, Any]) -> None:
    """MMEngine's `Pretrained`, except that it runs no code from the file and does not let a mismatch pass."""
    location = init_cfg["checkpoint"]
    if not (is_url(location) or Path(location).is_file()):
        raise UserError(
            f"There is no file {location}. Check the path. For a model's name or folder, use "
            'model.backbone=dict(_delete_=True, type="HubBackbone", name=...).'
        )
    weights = layouts.in_mmpretrain_names(read_weights(location))
    prefix = (init_cfg.get("prefix") or "backbone").rstrip(".") + "."
    load_all(backbone, with_prefix(prefix, weights) or weights, "backbone")
