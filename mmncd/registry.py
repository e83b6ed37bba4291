"""The `mmncd` scope: a child of every MMEngine registry that the Runner asks."""

from collections.abc import Mapping
from typing import Any

from mmncd import compat

compat.require_opencv()
compat.hide_harmless_warnings()
compat.avoid_broken_multimodal_models()

from mmengine import registry as root  # noqa: E402


class _Registry(root.Registry):
    def build(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        """A bare name of mmncd's means mmncd's, even while another library's Runner has set the default scope."""
        kind = cfg.get("type") if isinstance(cfg, Mapping) and not cfg.get("_scope_") else None
        if isinstance(kind, str) and self.get(kind) and kind in self.module_dict:
            cfg = {**cfg, "_scope_": "mmncd"}
        return super().build(cfg, *args, **kwargs)


def _child(parent: root.Registry, *locations: str) -> root.Registry:
    return _Registry(parent.name, parent=parent, scope="mmncd", locations=list(locations or ["mmncd"]))


MODELS = _child(root.MODELS, "mmncd.models", "mmncd.methods", "mmncd.data")
DATASETS = _child(root.DATASETS, "mmncd.data")
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "mmncd.data")
TRANSFORMS = _child(root.TRANSFORMS, "mmncd.data")
FUNCTIONS = _child(root.FUNCTIONS, "mmncd.data")
LOOPS = _child(root.LOOPS, "mmncd.engine")
HOOKS = _child(root.HOOKS, "mmncd.engine")
METRICS = _child(root.METRICS, "mmncd.engine")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "mmncd.engine")
OPTIMIZERS = _child(root.OPTIMIZERS, "mmncd.engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "mmncd.engine")

# mmncd adds nothing to these, but MMEngine warns about each one that a scope lacks.
RUNNERS = _child(root.RUNNERS)
EVALUATOR = _child(root.EVALUATOR)
LOG_PROCESSORS = _child(root.LOG_PROCESSORS)
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS)
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS)
VISBACKENDS = _child(root.VISBACKENDS)
VISUALIZERS = _child(root.VISUALIZERS)
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS)
