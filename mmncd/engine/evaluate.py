"""Scoring a stored model on a config's data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import Runner

from mmncd.data.splits import Task
from mmncd.engine.checks import explaining_faults
from mmncd.engine.runner import build_runner
from mmncd.engine.stages import evaluation_cfg, model_cfg, runtime_cfg
from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.models.stored import without_sources


def build_tester(cfg: Mapping[str, Any], task: Task, checkpoint: Path) -> Runner:
    """A Runner whose `test` scores `checkpoint`, which must be of the config's model and class split."""
    saved = read_saved(checkpoint)
    model = without_sources(model_cfg(cfg["model"], cfg, task))
    expected = {
        "method": (saved["model"]["type"], model["type"]),
        "backbone": (saved["model"]["backbone"], model["backbone"]),
        "known classes": (saved["known_classes"], task.known_classes),
        "novel classes": (saved["novel_classes"], task.novel_classes),
        "model.num_novel": (saved["model"]["num_novel"], model["num_novel"]),
    }
    for key in ("canvas", "size", "centre", "mean", "std"):
        expected[f"data.{key}"] = saved["model"]["data_preprocessor"].get(key), model["data_preprocessor"].get(key)
    for name, (stored, wanted) in expected.items():
        if stored != wanted:
            raise UserError(
                f"{checkpoint} has the {name} {_brief(stored)}, but the config has {_brief(wanted)}. "
                "Use the config and the --cfg-options that it was trained with."
            )
    own = {"model": model, "work_dir": cfg["work_dir"], "load_from": str(checkpoint.resolve())}
    with explaining_faults("val_dataloader.batch_size"):
        return build_runner(runtime_cfg(cfg) | evaluation_cfg(cfg, task) | own)


def evaluate(runner: Runner) -> tuple[dict[str, float], int]:
    """The metrics, and the head that they are of."""
    with explaining_faults("val_dataloader.batch_size"):
        metrics = runner.test()
    return metrics, getattr(runner.test_evaluator.metrics[0], "head", 0)


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"{', '.join(map(str, value if len(value) <= 8 else [*value[:3], '...', value[-1]]))} ({len(value)})"
    return str(value)
