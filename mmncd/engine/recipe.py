"""A config's recipe, and the defaults that follow from it."""

from collections.abc import Mapping
from typing import Any

from mmengine.dist import get_world_size

from mmncd.engine.config import STAGE_KEYS, stages_of
from mmncd.engine.record import LOOP_KEYS, WORKER_KEYS, digest_of, flatten, without
from mmncd.models import InterClassSKLD
from mmncd.models.stored import is_hub_backbone
from mmncd.registry import MODELS


def total_batch_size(block: Mapping[str, Any], cfg: Mapping[str, Any]) -> Any:
    """Of a stage, over all processes."""
    processes = cfg.get("recipe_processes", 1) if block.get("split_batch", True) else get_world_size()
    size = block["train_dataloader"].get("batch_size")
    return size * processes if isinstance(size, int) else size


def describe_recipe(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a paper would state, by dotted key: not the seed, the places, or how fast it all runs."""
    data = without(cfg["data"], "views", "root", "url", "md5", "resident_mb", "test_folder", "reading")
    recipe = {"data": data, "stages": cfg["stages"], "load_from": cfg.get("load_from")}
    for prefix, block in stages_of(cfg).items():
        stage = {key: block.get(key) for key in STAGE_KEYS if key != "split_batch"}
        stage["train_cfg"] = without(block["train_cfg"], "by_epoch", "half", *LOOP_KEYS)
        stage["train_dataloader"] = without(block["train_dataloader"], *WORKER_KEYS)
        stage["train_dataloader"]["batch_size"] = total_batch_size(block, cfg)
        recipe |= {prefix + key: value for key, value in stage.items()}
        recipe |= {f"data.views.{name}": cfg["data"]["views"].get(name) for name in block["model"]["views"]}
    return {key: value for key, value in flatten(recipe).items() if value is not None or ".model." in f".{key}"}


def recipe_digest(cfg: Mapping[str, Any]) -> str:
    """Of all but the plug-in losses, so that an ablation of those keeps it."""
    return digest_of({key: value for key, value in describe_recipe(cfg).items() if not key.startswith("model.losses")})


def is_pretrained(backbone: Mapping[str, Any]) -> bool:
    settings = flatten(backbone)
    has_source = settings.get("pretrained") or settings.get("checkpoint_path") or "Pretrained" in settings.values()
    return is_hub_backbone(backbone) or bool(has_source)


def fill_in_defaults(cfg: dict[str, Any], kept: Mapping[str, Any]) -> None:
    """Settle what `cfg` leaves open. A run that started under other defaults has `kept` them, by dotted key."""
    is_proven = cfg.get("constant_inter_weight_in") == recipe_digest(cfg)
    for key, value in kept.items():
        *parents, name = key.split(".")
        level: Any = cfg
        for part in parents:
            level = level.get(part) if isinstance(level, dict) else None
        if isinstance(level, dict) and level.get(name) is None:
            level[name] = value
    for term in filter(None, (cfg["model"].get("losses") or {}).values()):
        kind = MODELS.get(term["type"]) if isinstance(term["type"], str) else term["type"]
        if kind is InterClassSKLD:
            term.setdefault("ramp", 0 if is_proven else 1)
    _freeze_earlier_stages(cfg)


def _freeze_earlier_stages(cfg: dict[str, Any]) -> None:
    """The pretrained weights that the last stage keeps fixed are not trained before it either."""
    keeps_weights = is_pretrained(cfg["model"]["backbone"])
    rates = (cfg["optim_wrapper"].get("paramwise_cfg") or {}).get("custom_keys", {})
    fixed = {key: rate for key, rate in rates.items() if rate.get("lr_mult") == 0 and key.startswith("backbone")}
    for block in (block for prefix, block in stages_of(cfg).items() if prefix):
        frozen = keeps_weights and bool(cfg["model"].get("last_stage_only"))
        if block["model"].get("last_stage_only") is None and (frozen or "last_stage_only" in block["model"]):
            block["model"]["last_stage_only"] = frozen
        if keeps_weights and fixed and block["optim_wrapper"].get("paramwise_cfg") != {}:
            paramwise = block["optim_wrapper"].setdefault("paramwise_cfg", {})
            paramwise["custom_keys"] = fixed | paramwise.get("custom_keys", {})
