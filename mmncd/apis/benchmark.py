"""Running configs over several seeds."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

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
    sweep: Mapping[str, Sequence[Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Run what is missing of `configs` under several seeds, then log the tables and save them in `work_dir`.

    Args:
        configs: Config files, or the names of shipped ones.
        seeds: How many to run, from 0.
        work_dir: Where the runs and the tables go.
        sweep: Values by dotted key. Each value, or each combination of values, is run and gets a row.
        options: Overrides by dotted key, for every run.
        overwrite: Run everything again.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.

    Example:
        >>> mmncd.benchmark(["iic/digits"], sweep={"model.losses.inter.weight": [0.01, 0.05]})
    """
    options, sweep = options or {}, sweep or {}
    if seeds < 1 or "randomness.seed" in {*options, *sweep}:
        raise UserError("A benchmark runs the seeds from 0. Give their number with --seeds, 1 or more.")
    paths = dict.fromkeys(config_path(config).resolve() for config in configs)
    variants = [
        _Variant(path, swept, load_config(path, {**options, **swept}))
        for path, swept in product(paths, _combinations(sweep, options))
    ]
    on_first(lambda: require_own_tables(Path(work_dir)))
    runs: Runs = defaultdict(list)
    for seed, variant in product(range(seeds), variants):
        folder = default_work_dir(variant.path, Path(work_dir)).joinpath(*variant.folders, f"seed{seed}")
        logger.info(f"\n{', '.join([variant.config_name, *variant.settings])}, seed {seed}")
        seeded = {**options, **variant.swept, "randomness.seed": seed}
        metrics = train(variant.path, folder, options=seeded, overwrite=overwrite, device=device)
        saved = read_saved(folder / FINAL)
        seconds = saved["earlier_seconds"] + saved["seconds"]
        runs[variant.row_name(variants), variant.cfg.benchmark].append(metrics | {"seconds": seconds})
    differing = {(each.row_name(variants), parent_name(each.cfg.benchmark)): departures(each.cfg) for each in variants}
    on_first(lambda: write_tables(runs, Path(work_dir), differing))


def _combinations(sweep: Mapping[str, Sequence[Any]], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    for key, values in sweep.items():
        if key in options:
            raise UserError(f"{key} is both swept and set by --cfg-options. Give it once.")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise UserError(f"A sweep of {key} needs a list of values, as in --sweep {key}=1,2.")
    distinct = [{repr(value): value for value in values}.values() for values in sweep.values()]
    return [dict(zip(sweep, values, strict=True)) for values in product(*distinct)]


class _Variant(NamedTuple):
    """A config with one value of each swept setting."""

    path: Path
    swept: dict[str, Any]
    cfg: Config

    @property
    def config_name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def settings(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.swept.items()]

    @property
    def folders(self) -> list[str]:
        return [quote(setting.replace(", ", ","), safe="=,[]") for setting in self.settings]

    def row_name(self, variants: Sequence["_Variant"]) -> str:
        """The config's `method`, with the swept values, and its file's name if another has the same."""
        cell = self.cfg.method, self.cfg.benchmark
        twins = {other.path for other in variants if (other.cfg.method, other.cfg.benchmark) == cell}
        details = [self.config_name, *self.settings] if len(twins) > 1 else self.settings
        return f"{self.cfg.method} ({', '.join(details)})" if details else self.cfg.method
