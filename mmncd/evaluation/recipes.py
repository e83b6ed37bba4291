"""Whether a config follows the recipe behind a published figure."""

from mmengine.config import Config

from mmncd.engine.config import load_config
from mmncd.engine.recipe import describe_recipe
from mmncd.engine.record import differences
from mmncd.evaluation.published import published_results


def departures(cfg: Config) -> list[str]:
    """The settings in which `cfg` differs from the published recipe of its method and benchmark, if there is one."""
    if not (results := published_results(cfg.method, cfg.benchmark)):
        return []
    if not (config := results[0].config):
        return ["mmncd ships no config with that recipe"]
    if cfg.benchmark in ("ImageNet (B)", "ImageNet (C)"):  # the published figure is the mean of three subsets
        config = config.replace("imagenet_a", f"imagenet_{cfg.benchmark[-2].lower()}")
    return differences(describe_recipe(cfg.to_dict()), describe_recipe(load_config(config).to_dict()))
