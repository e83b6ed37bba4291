"""The frozen network that `discover` sees images through."""

import hashlib

import torch
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.models.backbones import build_backbone, extract_features
from mmncd.models.backbones.hub import resolve
from mmncd.models.weights import load_all, under
from mmncd.registry import MODELS

RECIPE_VERSION = 1  # raise it when the same file and weights would give other features; it renews the cache


class Encoder(nn.Module):
    """A backbone with its preprocessing: uint8 squares [image, 3, canvas, canvas] -> features [image, width].

    `name` is what `--backbone` takes. Both configs go into the saved model.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        found = resolve(name)
        self.backbone_cfg, weights = dict(found.embedder, type="Embedder"), found.weights
        if found.embedder["network"]["type"].removeprefix("mmpretrain.") == "VisionTransformer":
            self.backbone_cfg |= dict(network=dict(type="LayerPooling", vit=found.embedder["network"]), neck=None)
            weights = {f"network.vit.{name}": value for name, value in under("network.", weights).items()}
        self.backbone = build_backbone(self.backbone_cfg)
        load_all(self.backbone, weights, "backbone")
        self.canvas = max(found.canvas, found.size)
        self.preprocessor_cfg = dict(
            type="MultiView", canvas=self.canvas, size=found.size, centre=found.size / self.canvas
        )
        self.preprocessor_cfg |= {key: found.embedder[key] for key in ("mean", "std")}
        self.preprocessor = MODELS.build(self.preprocessor_cfg)
        self.eval()

    @torch.no_grad()
    def forward(self, squares: Tensor) -> Tensor:
        (view,) = self.preprocessor(dict(images=squares))["inputs"].views
        features = extract_features(self.backbone, view[0]).cpu()
        if not features.isfinite().all():
            raise UserError("The backbone gives NaN or infinite features. Choose other weights with --backbone.")
        return features

    def fingerprint(self) -> str:
        """A hash of all that decides an image's features, wherever the weights came from."""
        digest = hashlib.sha256(repr((RECIPE_VERSION, self.backbone_cfg, self.preprocessor_cfg)).encode())
        for value in self.backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy())
        return digest.hexdigest()[:20]
