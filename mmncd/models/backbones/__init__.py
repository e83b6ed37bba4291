"""Using any backbone as a function from images to one feature vector each."""

from mmncd.models.backbones.building import SmallConvNet, build_backbone
from mmncd.models.backbones.pooling import LayerPooling, Projected, extract_features, last_output, measure_width

__all__ = [
    "LayerPooling",
    "Projected",
    "SmallConvNet",
    "build_backbone",
    "extract_features",
    "last_output",
    "measure_width",
]
