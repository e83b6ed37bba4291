"""Novel Class Discovery for MMEngine and MMPreTrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = [
    "ClassDiscoverer",
    "NCDInferencer",
    "UserError",
    "benchmark",
    "config_path",
    "deploy",
    "discover",
    "embed",
    "evaluate",
    "export",
    "history",
    "inspect",
    "predict",
    "refit",
    "relocate",
    "sample",
    "test",
    "train",
    "undo",
]

if TYPE_CHECKING:
    from mmncd.apis.benchmark import benchmark
    from mmncd.apis.deploy import deploy
    from mmncd.apis.discover import discover
    from mmncd.apis.embed import embed
    from mmncd.apis.evaluate import evaluate
    from mmncd.apis.export import export
    from mmncd.apis.history import history, undo
    from mmncd.apis.inferencer import NCDInferencer
    from mmncd.apis.inspect import inspect
    from mmncd.apis.predict import predict
    from mmncd.apis.refit import refit
    from mmncd.apis.relocate import relocate
    from mmncd.apis.sample import sample
    from mmncd.apis.training import test, train
    from mmncd.discovery.estimator import ClassDiscoverer
    from mmncd.errors import UserError
    from mmncd.locations import config_path
else:
    # Any other name has a module of its own in apis/.
    _HOMES = {
        "ClassDiscoverer": "discovery.estimator",
        "NCDInferencer": "apis.inferencer",
        "UserError": "errors",
        "config_path": "locations",
        "test": "apis.training",
        "train": "apis.training",
        "undo": "apis.history",
    }

    def __getattr__(name: str) -> Any:
        """Import on first use, so that `mmncd --help` does not wait for PyTorch."""
        if name not in __all__:
            raise AttributeError(f"module 'mmncd' has no attribute {name!r}")
        if name in ("benchmark", "test", "train"):  # the others import MMEngine late, if at all
            import_module("mmncd.compat").require_opencv()
        return getattr(import_module(f"mmncd.{_HOMES.get(name, f'apis.{name}')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
