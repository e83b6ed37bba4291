"""What runs a model: the stages of a config, the training loop, its hooks and the metric."""

from mmncd.engine.checkpoints import SafeCheckpointHook
from mmncd.engine.labelling import SinkhornHook
from mmncd.engine.loop import FastTrainLoop
from mmncd.engine.metric import DiscoveryAccuracy
from mmncd.engine.muon import FilterMuon
from mmncd.engine.optimizers import ScaledOptimWrapper
from mmncd.engine.progress import ProgressHook, SkippedFilesHook
from mmncd.engine.refresh import RefreshHook
from mmncd.engine.schedules import StepDecayLR, WarmupCosineLR
from mmncd.engine.sizes import UnevenSinkhornHook

__all__ = [
    "DiscoveryAccuracy",
    "FastTrainLoop",
    "FilterMuon",
    "ProgressHook",
    "RefreshHook",
    "SafeCheckpointHook",
    "ScaledOptimWrapper",
    "SinkhornHook",
    "SkippedFilesHook",
    "StepDecayLR",
    "UnevenSinkhornHook",
    "WarmupCosineLR",
]
