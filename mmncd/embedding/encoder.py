"""The frozen network that `discover` sees images through."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.files.images import Framing
from mmncd.models.backbones import Projected, build_backbone, extract_features, measure_width
from mmncd.models.backbones.hub import resolve
from mmncd.models.stored import load_model
from mmncd.models.weights import load_all, under
from mmncd.registry import MODELS

RECIPE_VERSION = 1  # raise it when the same file and weights would give other features; it renews the cache
MAX_SIZE = 1024  # a ViT's memory grows with the fourth power of the side
OVERSAMPLING = 2  # decoding at twice the size needed keeps JPEG's coarse scaling out of frozen features


class Encoder(nn.Module):
    """A backbone with its preprocessing: what `framing` gives, uint8 [image, 3, size, size] -> [image, width].

    `name` is what `--backbone` takes, and `size` what `--size` does. Both configs go into the saved model.
    """

    def __init__(self, name: str, size: int | None = None) -> None:
        super().__init__()
        found = resolve(name)
        self.backbone_cfg: dict[str, Any] = dict(found.embedder, type="Embedder")
        weights = found.weights
        if found.embedder["network"]["type"].removeprefix("mmpretrain.") == "VisionTransformer":
            self.backbone_cfg |= dict(network=dict(type="LayerPooling", vit=found.embedder["network"]), neck=None)
            weights = {f"network.vit.{name}": value for name, value in under("network.", weights).items()}
        self.backbone = build_backbone(self.backbone_cfg)
        load_all(self.backbone, weights, "backbone")
        size = self._usable_size(found.size if size is None else size)
        preprocessor = dict(
            type="MultiView", canvas=size, size=size, mean=found.embedder["mean"], std=found.embedder["std"]
        )
        self._see_through(Framing(size, whole=True, oversampling=OVERSAMPLING), preprocessor)

    def _see_through(self, framing: Framing, preprocessor_cfg: dict[str, Any]) -> None:
        self.framing, self.preprocessor_cfg = framing, preprocessor_cfg
        self.preprocessor = MODELS.build(preprocessor_cfg)
        self.width = measure_width(self.backbone, {"--size": (3, preprocessor_cfg["size"], preprocessor_cfg["size"])})
        self.eval()

    def _usable_size(self, size: int) -> int:
        """`size` in whole patches."""
        only, patch = self.backbone_cfg.get("side"), self.backbone_cfg.get("patch", 1)
        if not 1 <= size <= MAX_SIZE:
            raise UserError(f"--size must be from 1 to {MAX_SIZE} pixels, not {size}.")
        if only not in (None, size):
            raise UserError(f"This backbone takes images of {only} px only. Leave out --size.")
        return max(round(size / patch), 1) * patch

    @torch.no_grad()
    def forward(self, squares: Tensor) -> Tensor:
        (view,) = self.preprocessor(dict(images=squares))["inputs"].views
        features = extract_features(self.backbone, view[0]).cpu()
        if not features.isfinite().all():
            raise UserError("The backbone gives NaN or infinite features. Choose other weights with --backbone.")
        return features

    def fingerprint(self) -> str:
        """A hash of all that decides an image's features, wherever the weights came from."""
        digest = hashlib.sha256(repr((RECIPE_VERSION, self.backbone_cfg, self.preprocessor_cfg, self.framing)).encode())
        for value in self.backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy())
        return digest.hexdigest()[:20]


class StoredEncoder(Encoder):
    """The encoder within a model that `discover` saved, so that the weights' first source may be gone."""

    def __init__(self, path: Path) -> None:
        nn.Module.__init__(self)
        model, saved = load_model(path)
        self.backbone, self.backbone_cfg = model.backbone, saved["model"]["backbone"]
        if isinstance(self.backbone, Projected):  # format 1
            self.backbone, self.backbone_cfg = self.backbone.backbone, self.backbone_cfg["backbone"]
        self._see_through(framing_of(saved), saved["model"]["data_preprocessor"])


def framing_of(saved: Mapping[str, Any]) -> Framing:
    """The framing that a stored model was made with."""
    if "framing" in saved:
        return Framing(**{"reading": 1} | saved["framing"])
    # Training, which leaves a history, sees the central square. So did `discover` in format 1.
    canvas = saved["model"]["data_preprocessor"]["canvas"]
    return Framing(canvas, oversampling=1 if "history" in saved else OVERSAMPLING, reading=saved.get("reading", 1))
