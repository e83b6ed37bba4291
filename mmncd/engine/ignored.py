"""Warning of the settings in a config that have no effect."""

import ast
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmncd.engine.config import STAGE_KEYS, TOP_KEYS, is_stage
from mmncd.engine.record import flatten
from mmncd.errors import did_you_mean
from mmncd.models.stored import is_hub_backbone

logger = logging.getLogger(__name__)

_VIEWS = "Set data.views, data.size, data.mean and data.std instead."
# Keys that OpenMMLab's configs carry, or that expanding a stage would overwrite, and what does their job here.
_ADVICE = {
    "data_preprocessor": _VIEWS,
    "train_pipeline": _VIEWS,
    "test_pipeline": _VIEWS,
    "val_cfg": "Set val_dataloader, val_evaluator and train_cfg.val_interval instead.",
    "test_cfg": "Set val_dataloader and val_evaluator instead.",
    "val_dataloader": "All stages share val_dataloader.",
    "val_evaluator": "An earlier stage is only scored on the known test images, at its end.",
    "log_processor": "Set train_cfg.log_interval instead.",
}
_OVERWRITTEN = {
    "model.data_preprocessor": _VIEWS,
    "model.num_known": "Set data.known instead.",
    "model.start_from": "Set load_from instead.",
    "model.head.num_known": "Set data.known instead.",
    "model.head.num_novel": "Set model.num_novel instead.",
    "model.head.width": "It is measured from the backbone.",
    "train_dataloader.collate_fn": "The data sets serve whole batches.",
    "train_dataloader.dataset.data": "Set data instead.",
    "val_dataloader.collate_fn": "The data sets serve whole batches.",
    "val_dataloader.dataset.data": "Set data instead.",
}
_ENVIRONMENT_KEYS = ("cudnn_benchmark", "dist_cfg", "mp_cfg", "resource_limit")


def warn_of_ignored(config: Config, overridden: Collection[str], streams: bool = True) -> None:
    """They are not refused, since a config may also serve other tools.

    Args:
        overridden: The keys of --cfg-options.
        streams: Whether the images come from disk, through workers.
    """
    cfg = config.to_dict()
    stages = [] if cfg.get("load_from") else [name for name in cfg["stages"] if name in cfg]
    blocks = {"": cfg} | {f"{name}.": cfg[name] for name in stages}
    own_text = Path(config.filename).read_text(encoding="utf-8")
    found = [*_at_the_top(cfg, config.text), *_out_of_use(cfg, blocks, own_text, list(overridden))]
    found += [(prefix + key, advice) for prefix, block in blocks.items() for key, advice in _in_a_stage(block, prefix)]
    found += _in_views(cfg, blocks, streams)
    if is_hub_backbone(cfg["model"]["backbone"]):
        found += [(key, "A HubBackbone brings its own.") for key in ("data.mean", "data.std") if key in overridden]
    for key, advice in found:
        logger.warning(f"{key} has no effect. {advice}".strip())
    _warn_if_pretraining_undoes_freezing(cfg, stages)


def _in_views(cfg: Mapping[str, Any], blocks: Mapping[str, Any], streams: bool) -> Iterator[tuple[str, str]]:
    pipelines = {name: view for name, view in cfg["data"]["views"].items() if view and view.get("pipeline") is not None}
    for name, view in pipelines.items():
        for key in sorted(view.keys() & {"crop", "colour"}):
            yield f"data.views.{name}.{key}", "The pipeline takes its place; give the view _delete_=True."
    in_memory = {
        f"{prefix}train_dataloader": block["train_dataloader"]
        for prefix, block in blocks.items()
        if not pipelines.keys() & set(block["model"].get("views", ()))
    }
    for key, loader in (in_memory | {"val_dataloader": cfg["val_dataloader"]}).items():
        if loader.get("num_workers") and not streams:
            yield f"{key}.num_workers", "The images are held in memory."


def _at_the_top(cfg: Mapping[str, Any], text: str) -> Iterator[tuple[str, str]]:
    """A name that mmncd does not read is a helper variable if the config's own files read it."""
    read = _names_read(text)
    for key, value in cfg.items():
        if not (key in (*TOP_KEYS, "launcher", *read) or key.startswith("_") or is_stage(value)):
            yield key, _ADVICE.get(key) or did_you_mean(key, TOP_KEYS, 0.75) or "Nothing reads it."
    if cfg["randomness"].get("diff_rank_seed") is False:
        yield "randomness.diff_rank_seed=False", "Processes always augment apart."
    if cfg["val_dataloader"].get("drop_last"):
        yield "val_dataloader.drop_last", "Every image is scored."
    if cfg.get("resume") is False:
        yield "resume=False", "Runs always resume; --overwrite starts afresh."
    for key in cfg.get("env_cfg", {}).keys() - _ENVIRONMENT_KEYS:
        yield f"env_cfg.{key}", did_you_mean(key, _ENVIRONMENT_KEYS)


def _names_read(text: str) -> set[str]:
    """In `Config.text`, which joins the files with a line for each one's path."""
    code = "\n".join(line for line in text.splitlines() if not os.path.isfile(line))  # noqa: PTH113
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except SyntaxError:  # YAML, which has no variables
        return set()
    variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return variables | {node.attr for node in nodes if isinstance(node, ast.Attribute)}  # as in _base_.name


def _out_of_use(
    cfg: Mapping[str, Any], blocks: Mapping[str, Any], own_text: str, overridden: list[str]
) -> Iterator[tuple[str, str]]:
    """Base files define spare stages and views, so only those count that the user has touched."""
    for name in (name for name, value in cfg.items() if is_stage(value) and f"{name}." not in blocks):
        if re.search(rf"^{name}\s*=", own_text, re.MULTILINE) or any(key.split(".")[0] == name for key in overridden):
            yield name, "load_from takes its place." if name in cfg["stages"] else "It is not listed under stages."
    used = {name for block in blocks.values() for name in block["model"].get("views", ())}
    for name in cfg["data"]["views"].keys() - used:
        in_the_file = re.search(rf"\b{name}\s*=\s*dict", own_text)
        if in_the_file or any(f"{key}.".startswith(f"data.views.{name}.") for key in overridden):
            yield f"data.views.{name}", "No stage lists it under model.views."


def _in_a_stage(block: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    keys = [f"{key}." for key in flatten(block)]
    for key, advice in _OVERWRITTEN.items():
        if any(present.startswith(f"{key}.") for present in keys):
            yield key, advice
    if block["train_dataloader"].get("drop_last") is False:
        yield "train_dataloader.drop_last", "Every step has a full batch."
    if prefix:
        for key in sorted(block.keys() - {*STAGE_KEYS, "recipe_batch_size"}):
            shared = f"All stages share {key}." if key in TOP_KEYS else did_you_mean(key, STAGE_KEYS)
            yield key, _ADVICE.get(key, shared)
        if "val_interval" in block.get("train_cfg", {}):
            yield "train_cfg.val_interval", _ADVICE["val_evaluator"]


def _warn_if_pretraining_undoes_freezing(cfg: Mapping[str, Any], stages: list[str]) -> None:
    backbone = flatten(cfg["model"]["backbone"])
    is_pretrained = "Pretrained" in backbone.values() or backbone.get("pretrained") or backbone.get("checkpoint_path")
    if is_hub_backbone(backbone):
        is_pretrained = backbone.get("tune_blocks") is None
    if is_pretrained and cfg["model"].get("last_stage_only"):
        for name in (name for name in stages if not cfg[name]["model"].get("last_stage_only")):
            logger.warning(
                f"model.last_stage_only holds for the last stage only, so {name} trains all of the pretrained "
                f"backbone. To keep its weights, set {name}.model.last_stage_only=True too."
            )
