"""Running configs over several seeds."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmncd.apis.training import train
from mmncd.engine.config import load_config
from mmncd.engine.hooks.checkpoints import FINAL
from mmncd.engine.processes import on_first
from mmncd.errors import UserError
from mmncd.evaluation.comparison import Runs, require_own_tables, write_tables
from mmncd.evaluation.published import parent_name
from mmncd.evaluation.recipes import departures
from mmncd.files.saved import read_saved
from mmncd.locations import config_path, default_work_dir

logger = logging.getLogger(__name__)


def benchmark(
    configs: Sequence[str | Path],
    seeds: int = 3,
    work_dir: str | Path = "work_dirs/benchmark",
    *,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Run what is missing of `configs` under the seeds from 0, then log the tables and save them in `work_dir`."""
    if seeds < 1 or "randomness.seed" in (options or {}):
        raise UserError("A benchmark runs the seeds from 0. Give their number with --seeds, 1 or more.")
    loaded = {path: load_config(path, options) for path in dict.fromkeys(config_path(c).resolve() for c in configs)}
    on_first(lambda: require_own_tables(Path(work_dir)))
    runs: Runs = defaultdict(list)
    for seed in range(seeds):
        for path, cfg in loaded.items():
            folder = default_work_dir(path, Path(work_dir)) / f"seed{seed}"
            logger.info(f"\n{_short_name(path)}, seed {seed}")
            seeded = {**(options or {}), "randomness.seed": seed}
            metrics = train(path, folder, options=seeded, overwrite=overwrite, device=device)
            saved = read_saved(folder / FINAL)
            seconds = saved["earlier_seconds"] + saved["seconds"]
            runs[_row_name(path, loaded), cfg.benchmark].append(metrics | {"seconds": seconds})
    differing = {(_row_name(path, loaded), parent_name(cfg.benchmark)): departures(cfg) for path, cfg in loaded.items()}
    on_first(lambda: write_tables(runs, Path(work_dir), differing))


def _short_name(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def _row_name(path: Path, loaded: Mapping[Path, Config]) -> str:
    """The config's `method`, with its file's name if that is needed to tell it from another."""
    cfg = loaded[path]
    twins = sum((other.method, other.benchmark) == (cfg.method, cfg.benchmark) for other in loaded.values())
    return cfg.method if twins == 1 else f"{cfg.method} ({_short_name(path)})"
