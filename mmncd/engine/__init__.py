"""What runs a model: the stages of a config, the training loop, its hooks and the metric."""

from mmncd.engine.hooks.checkpoints import LoadableCheckpointHook, SafeCheckpointHook
from mmncd.engine.hooks.epochs import EpochHook
from mmncd.engine.hooks.labelling import SinkhornHook, UnevenSinkhornHook
from mmncd.engine.hooks.progress import ProgressHook, SkippedFilesHook
from mmncd.engine.hooks.refresh import RefreshHook
from mmncd.engine.loop import FastTrainLoop
from mmncd.engine.metric import DiscoveryAccuracy
from mmncd.engine.muon import FilterMuon
from mmncd.engine.optimizers import ScaledOptimWrapper
from mmncd.engine.schedules import StepDecayLR, WarmupCosineLR

__all__ = [
    "DiscoveryAccuracy",
    "EpochHook",
    "FastTrainLoop",
    "FilterMuon",
    "LoadableCheckpointHook",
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
