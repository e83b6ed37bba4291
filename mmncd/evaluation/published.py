"""Published and measured figures, as the metafile.yml beside each method's configs holds them."""

from functools import cache
from typing import Any, NamedTuple

import yaml

from mmncd.locations import shipped_configs

PUBLISHED, ABLATION, MEASURED = "published", "published ablation", "measured"
GENERALISED_KEYS = tuple(f"generalised/{name}/acc" for name in ("all", "old", "new"))
AWARE_KEYS = tuple(f"aware/unlabelled_train/{name}" for name in ("acc", "nmi", "ari"))
AGNOSTIC_KEYS = tuple(f"agnostic/{split}_test/acc" for split in ("known", "novel", "all"))


class Result(NamedTuple):
    """One entry under a model's `Results`. `method` and `benchmark` are the names that configs carry."""

    folder: str
    config: str | None  # such as iic/cifar10. Not every published recipe has one
    method: str
    benchmark: str
    source: str
    metrics: dict[str, float]  # by their keys in metrics.json
    seed: int | None
    variant: str | None  # what the measured run changes in the config


@cache
def all_results() -> list[Result]:
    return [
        _result(file.parent.name, model, entry)
        for file in sorted(shipped_configs().glob("*/metafile.yml"))
        for model in yaml.safe_load(file.read_bytes())["Models"]
        for entry in model["Results"]
    ]


def _result(folder: str, model: dict[str, Any], entry: dict[str, Any]) -> Result:
    config = model.get("Config", "").removeprefix("configs/").removesuffix(".py") or None
    described = entry["Dataset"], entry["Source"], entry["Metrics"], entry.get("Seed"), entry.get("Variant")
    return Result(folder, config, model["Metadata"]["Method"], *described)


def published_results(method: str, benchmark: str) -> list[Result]:
    """A variant, as in "IIC (fast)" or "ImageNet (A)", gets its parent's."""
    names = parent_name(method), parent_name(benchmark)
    return [each for each in all_results() if (each.method, each.benchmark) == names and each.source != MEASURED]


def published(method: str, benchmark: str, ablation: bool = False) -> dict[str, float]:
    """Figures by their keys in metrics.json.

    IIC's poster gives two ACCs for UNO v2 and IIC; `ablation` prefers that of the ablation study.
    """
    results = sorted(published_results(method, benchmark), key=lambda each: (each.source == ABLATION) == ablation)
    return {key: value for each in results for key, value in each.metrics.items()}


def is_ablated(method: str) -> bool:
    """Whether it is a row of IIC's ablation study."""
    return any(each.method == parent_name(method) and each.source == ABLATION for each in all_results())


def parent_name(name: str) -> str:
    return name.partition(" (")[0]
