"""Novel Class Discovery for MMEngine and MMPreTrain."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `mmncd --help` does not wait for PyTorch.
_HOMES = {
    "ClassDiscoverer": "mmncd.discovery.estimator",
    "NCDInferencer": "mmncd.apis.inferencer",
    "UserError": "mmncd.errors",
    "benchmark": "mmncd.apis.benchmark",
    "config_path": "mmncd.locations",
    "deploy": "mmncd.apis.deploy",
    "discover": "mmncd.apis.discover",
    "embed": "mmncd.apis.embed",
    "export": "mmncd.apis.export",
    "predict": "mmncd.apis.predict",
    "refit": "mmncd.apis.refit",
    "test": "mmncd.apis.training",
    "train": "mmncd.apis.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mmncd' has no attribute {name!r}")
    if name in ("benchmark", "test", "train"):  # the others import MMEngine late, if at all
        import_module("mmncd.compat").require_opencv()
    return getattr(import_module(_HOMES[name]), name)
