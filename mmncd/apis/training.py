"""Training a config through all its stages, and testing a checkpoint."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.runner import Runner

from mmncd.apis.summary import results_table
from mmncd.data.splits import Task
from mmncd.engine.checkpoints import FINAL, epoch_checkpoints
from mmncd.engine.checks import explaining_faults, rehearse
from mmncd.engine.config import load_config
from mmncd.engine.evaluate import build_tester, evaluate
from mmncd.engine.processes import hold, join_processes, on_first
from mmncd.engine.progress import list_skipped
from mmncd.engine.run import run_stage
from mmncd.engine.settings import METRICS, claim_work_dir
from mmncd.engine.stages import expand, task_of
from mmncd.errors import UserError
from mmncd.files.safe import write_text
from mmncd.files.saved import read_saved

logger = logging.getLogger(__name__)


def train(
    config: str | Path,
    work_dir: str | Path | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    launcher: str | None = None,
) -> dict[str, float]:
    """Run what is still to do of a config's stages, then test the result. Returns what metrics.json holds."""
    cfg, task = _prepare(config, work_dir, options, launcher)
    folder = Path(cfg.work_dir)
    stage = expand(cfg, task)
    if overwrite and cfg.get("load_from"):
        removed = [folder / FINAL, *epoch_checkpoints(folder)]
        if Path(cfg.load_from).resolve() in [path.resolve() for path in removed]:
            raise UserError(f"--overwrite would delete load_from, {cfg.load_from}. Choose another --work-dir.")
    rehearse(stage, with_weights=overwrite)  # before --overwrite removes anything
    with hold(folder), _logging_to(folder):
        on_first(lambda: claim_work_dir(folder, stage.settings, overwrite))
        _report_skipped(task, folder)
        run_stage(stage)
        if metrics := on_first(lambda: _read_metrics(folder / METRICS)):
            logger.info("\n" + results_table(metrics, cfg.method, cfg.benchmark))
            return metrics
        return _score(cfg, build_tester(cfg.to_dict(), task, folder / FINAL), overwrite=True)


def test(
    config: str | Path,
    checkpoint: str | Path,
    work_dir: str | Path | None = None,
    *,
    figures: bool = False,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    launcher: str | None = None,
) -> dict[str, float]:
    """Score a checkpoint on a config's data, and draw `figures` if asked. Returns what metrics.json holds."""
    cfg, task = _prepare(config, work_dir, options, launcher)
    folder = Path(cfg.work_dir)
    with hold(folder), _logging_to(folder):
        _report_skipped(task, folder)
        runner = build_tester(cfg.to_dict(), task, Path(checkpoint))
        metrics = _score(cfg, runner, overwrite)
        if figures and is_main_process():
            from mmncd.apis.figures import write_figures  # slow to import

            history = read_saved(Path(checkpoint))["history"]
            history[-1] |= metrics
            logger.info(f"Saved {', '.join(write_figures(runner, history, folder))} in {folder}.")
        return metrics


def _prepare(
    config: str | Path, work_dir: str | Path | None, options: Mapping[str, Any] | None, launcher: str | None
) -> tuple[Config, Task]:
    cfg = load_config(config, options)
    cfg.work_dir = str(work_dir or cfg.work_dir)
    cfg.launcher = join_processes(launcher)
    if not is_main_process():
        logging.getLogger("mmncd").setLevel(logging.ERROR)
    with explaining_faults("data.resident_mb"):
        return cfg, task_of(cfg)


def _score(cfg: Config, runner: Runner, overwrite: bool) -> dict[str, float]:
    metrics, head = evaluate(runner)
    logger.info("\n" + results_table(metrics, cfg.method, cfg.benchmark, head))
    on_first(lambda: _write_metrics(Path(cfg.work_dir, METRICS), metrics, overwrite))
    return metrics


def _read_metrics(path: Path) -> dict[str, float] | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _write_metrics(path: Path, metrics: dict[str, float], overwrite: bool) -> None:
    if not overwrite and _read_metrics(path) not in (None, metrics):
        raise UserError(
            f"{path} holds other figures, and was kept. To save these, test with another --work-dir or --overwrite."
        )
    write_text(path, json.dumps(metrics, indent=1) + "\n")
    logger.info(f"Saved {path}.")


def _report_skipped(task: Task, folder: Path) -> None:
    for path, reason in sorted(task.skipped.items()):
        logger.warning(f"Skipped {path}: {reason}.")
    if task.skipped and is_main_process():
        list_skipped(folder, task.skipped)


@contextmanager
def _logging_to(folder: Path) -> Iterator[None]:
    handler = logging.FileHandler(folder / "mmncd.log", encoding="utf-8", errors="backslashreplace", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("mmncd").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("mmncd").removeHandler(handler)
        handler.close()
