"""The parts that methods are built from."""

from mmncd.models.backbones import HubBackbone, LayerPooling, Projected, SmallConvNet
from mmncd.models.base import NCDModel
from mmncd.models.heads import CosineLayer, DualHead, LinearHeads
from mmncd.models.losses import InterClassSKLD, IntraClassMSE, IntraClassSKLD, PlugInLoss
from mmncd.models.prototypes import PrototypeClassifier

__all__ = [
    "CosineLayer",
    "DualHead",
    "HubBackbone",
    "InterClassSKLD",
    "IntraClassMSE",
    "IntraClassSKLD",
    "LayerPooling",
    "LinearHeads",
    "NCDModel",
    "PlugInLoss",
    "Projected",
    "PrototypeClassifier",
    "SmallConvNet",
]
