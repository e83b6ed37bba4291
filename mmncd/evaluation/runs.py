"""The runs of a benchmark, and their figures over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import NamedTuple

from mmncd.evaluation.published import published

_IMAGENET_SUBSETS = ("ImageNet (A)", "ImageNet (B)", "ImageNet (C)")


class Row(NamedTuple):
    """A method, with one value of each swept setting that applies to it."""

    method: str
    settings: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        details = ", ".join(f"{key}={value}" for key, value in self.settings)
        return f"{self.method} ({details})" if details else self.method


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # the sample standard deviation
    seeds: int


@dataclass
class Runs:
    """Those of one row on one benchmark. Each dict is by seed."""

    row: Row
    benchmark: str
    metrics: dict[int, dict[str, float]] = field(default_factory=dict)  # with "seconds", earlier stages included
    collapsed: dict[int, str] = field(default_factory=dict)  # these have figures, which count
    failed: dict[int, str] = field(default_factory=dict)  # these have none
    departures: Sequence[str] = ()  # the settings that are not the paper's
    generalised: bool = False

    def figure(self, key: str) -> Spread | None:
        return _spread([run[key] for run in self.metrics.values() if key in run])

    def lead_over(self, other: "Runs", key: str) -> Spread | None:
        """Paired by seed, which takes out the luck that both share, such as that of their pretraining."""
        pairs = [(run, other.metrics.get(seed, {})) for seed, run in self.metrics.items()]
        return _spread([ours[key] - theirs[key] for ours, theirs in pairs if key in ours and key in theirs])

    def published(self, ablation: bool) -> dict[str, float]:
        return {} if self.benchmark in _IMAGENET_SUBSETS else published(self.row.method, self.benchmark, ablation)


def _spread(values: Sequence[float]) -> Spread | None:
    return Spread(fmean(values), stdev(values) if len(values) > 1 else None, len(values)) if values else None


class Baseline(NamedTuple):
    """Methods, or the value of one swept setting. A row is compared with the one that differs from it in just that."""

    name: str
    methods: Sequence[str] = ()
    setting: tuple[str, str] | None = None

    def among(self, everything: Sequence[Runs], runs: Runs) -> Runs | None:
        wanted = dict(runs.row.settings) | dict([self.setting] if self.setting else [])
        for other in everything:
            is_like = other.benchmark == runs.benchmark and dict(other.row.settings).items() <= wanted.items()
            if is_like and other.row.method in (self.methods or [runs.row.method]):
                return None if other is runs else other
        return None


def with_imagenet_averaged(everything: Sequence[Runs]) -> list[Runs]:
    """Where a row has all three subsets, their mean for each seed takes their place."""
    result = []
    for runs in everything:
        trio = [other for other in everything if other.row == runs.row and other.benchmark in _IMAGENET_SUBSETS]
        if len(trio) < len(_IMAGENET_SUBSETS) or runs not in trio:
            result.append(runs)
        elif runs is trio[0]:
            failed = {seed: why for part in trio for seed, why in part.failed.items()}
            metrics = {
                seed: {key: fmean(part.metrics[seed][key] for part in trio) for key in run}
                for seed, run in runs.metrics.items()
                if seed not in failed
            }
            collapsed = {seed: why for part in trio for seed, why in part.collapsed.items()}
            result.append(replace(runs, benchmark="ImageNet", metrics=metrics, collapsed=collapsed, failed=failed))
    return result
