"""Finding the faults of a config at the start, and not after hours of pretraining."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from inspect import signature
from typing import Any

from mmengine.evaluator import Evaluator
from mmengine.hooks import CheckpointHook, EarlyStoppingHook, EMAHook
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope

from mmncd.engine.checkpoints import SafeCheckpointHook
from mmncd.engine.stages import Stage
from mmncd.errors import UserError, is_out_of_memory
from mmncd.methods.uno import NO_LABELLER
from mmncd.models import NCDModel
from mmncd.registry import HOOKS, LOOPS, MODELS, PARAM_SCHEDULERS

# MMEngine's hooks that would quietly spoil a run.
_REFUSED_HOOKS = {
    CheckpointHook: "Its files could not be resumed; set default_hooks.checkpoint.interval instead.",
    EarlyStoppingHook: "It would let hidden labels choose the epoch; remove it.",
    EMAHook: "Its average would not reach final.pth, and would corrupt a resumed run; remove it.",
}


@contextmanager
def explaining_faults(memory_setting: str) -> Iterator[None]:
    """Put a lack of memory, and a component or an argument that does not exist, in the user's terms."""
    try:
        yield
    except (RuntimeError, MemoryError, TypeError, KeyError) as error:
        message = str(error.args[0]) if error.args else ""
        if is_out_of_memory(error):
            raise UserError(f"Out of memory. Lower {memory_setting} with --cfg-options.") from error
        if "got an unexpected keyword argument" in message:
            raise UserError(f"The config has a setting that does not exist: {message}. Check its name.") from error
        if " registry. Please check" in message:
            name = message.partition(" ")[0]
            raise UserError(f"{name} is not registered. Check its name, or load its file with --import.") from error
        raise


def rehearse(stage: Stage, with_weights: bool) -> None:
    """Build the parts of every stage. `with_weights` also tries the stored weights that the first one starts from."""
    if stage.previous:
        rehearse(stage.previous, with_weights)
    cfg = deepcopy(stage.cfg)
    with DefaultScope.overwrite_default_scope("mmncd"), explaining_faults(stage.key("train_dataloader.batch_size")):
        model = MODELS.build(cfg["model"])
        if with_weights and not stage.previous:
            model.load_starting_weights()
        _rehearse_optimiser(cfg, model)
        _rehearse_hooks(cfg, model)
        signature(LOOPS.get(cfg["train_cfg"].pop("type"))).bind(None, None, **cfg["train_cfg"])
        Evaluator(cfg.get("val_evaluator", []))


def _rehearse_optimiser(cfg: Mapping[str, Any], model: NCDModel) -> None:
    if cfg["optim_wrapper"].get("type") == "AmpOptimWrapper":
        raise UserError("mmncd chooses the precision itself, with bf16 where a GPU has it. Remove AmpOptimWrapper.")
    cfg["optim_wrapper"]["optimizer"].pop("fused", None)
    optimizer = build_optim_wrapper(model, cfg["optim_wrapper"])
    schedulers = cfg.get("param_scheduler", [])
    for scheduler in schedulers if isinstance(schedulers, list) else [schedulers]:
        defaults = {"optimizer": optimizer, "end": cfg["train_cfg"]["max_epochs"], "epoch_length": 1}
        PARAM_SCHEDULERS.build(scheduler, default_args=defaults)


def _rehearse_hooks(cfg: Mapping[str, Any], model: NCDModel) -> None:
    def build(hook: Mapping[str, Any]) -> Any:
        built = HOOKS.build({key: value for key, value in hook.items() if key != "priority"})
        for kind, reason in _REFUSED_HOOKS.items():
            if isinstance(built, kind):
                raise UserError(f"mmncd cannot use {kind.__name__}. {reason}")
        return built

    default = [build(hook) for hook in cfg["default_hooks"].values() if hook]
    custom = [build(hook) for hook in cfg.get("custom_hooks", ())]
    if not any(isinstance(hook, SafeCheckpointHook) for hook in default):
        raise UserError("Nothing would save the model. Leave default_hooks.checkpoint as a SafeCheckpointHook.")
    # A list in a config replaces the inherited one. Any hook of the user's own might lend a labeller.
    if hasattr(model, "labeller") and all(type(hook).__module__.startswith("mmengine.") for hook in custom):
        raise UserError(NO_LABELLER)
