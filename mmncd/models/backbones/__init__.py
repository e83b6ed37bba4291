"""Using any backbone as a function from images to one feature vector each."""

from mmncd.models.backbones.building import SmallConvNet, build_backbone, build_neck
from mmncd.models.backbones.embedder import Embedder
from mmncd.models.backbones.hub import HubBackbone
from mmncd.models.backbones.pooling import LayerPooling, Projected, extract_features, last_output, measure_width

__all__ = [
    "Embedder",
    "HubBackbone",
    "LayerPooling",
    "Projected",
    "SmallConvNet",
    "build_backbone",
    "build_neck",
    "extract_features",
    "last_output",
    "measure_width",
]
