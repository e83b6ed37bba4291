"""Whether a config follows the recipe behind a published figure."""

from typing import Any

from mmengine.config import Config
from mmengine.dist import get_world_size

from mmncd.engine.config import STAGE_KEYS, load_config
from mmncd.engine.record import LOOP_KEYS, WORKER_KEYS, flatten, without
from mmncd.errors import UserError
from mmncd.evaluation.published import parent_name, published

# The shipped config with each method's published recipe. For the others it is <method>/<data>.
_CONFIGS = {
    "k-means": "kmeans/{}",
    "RS+": "rs/{}_plus",
    "UNO v1": "uno/{}_v1",
    "UNO v2": "uno/{}",
    "UNO v2 + intra-class MSE": "ablations/{}_mse",
    "UNO v2 + intra-class sKLD": "ablations/{}_intra",
    "UNO v2 + inter-class sKLD": "ablations/{}_inter",
}


def departures(cfg: Config) -> list[str]:
    """The settings in which `cfg` differs from the published recipe of its method and benchmark, if there is one."""
    if not published(cfg.method, cfg.benchmark):
        return []
    method = parent_name(cfg.method)
    data = cfg.benchmark.lower().replace("-", "_").replace(" (", "_").rstrip(")")  # ImageNet (A) is imagenet_a
    try:
        paper = load_config(_CONFIGS.get(method, method.lower() + "/{}").format(data))
    except UserError:
        return ["mmncd ships no config with that recipe"]
    ours, theirs = _recipe(cfg, get_world_size()), _recipe(paper, paper.recipe_processes)
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]


def _recipe(config: Config, processes: int) -> dict[str, Any]:
    """The settings that a paper would state: not the seed, the places, or how fast it all runs."""
    cfg = config.to_dict()
    recipe = {"data": without(cfg["data"], "views", "root", "url", "md5", "resident_mb", "test_folder")}
    recipe |= {"stages": cfg["stages"], "load_from": cfg.get("load_from")}
    for prefix, block in [("", cfg), *((f"{name}.", cfg[name]) for name in cfg["stages"] if name in cfg)]:
        stage = {key: block.get(key) for key in STAGE_KEYS}
        stage["train_cfg"] = without(block["train_cfg"], "by_epoch", *LOOP_KEYS)
        stage["train_dataloader"] = without(block["train_dataloader"], *WORKER_KEYS)
        stage["train_dataloader"]["batch_size"] *= processes
        recipe |= {prefix + key: value for key, value in stage.items()}
        recipe |= {f"data.views.{name}": cfg["data"]["views"][name] for name in block["model"]["views"]}
    return flatten(recipe)
