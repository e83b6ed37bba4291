"""Several methods and seeds, set out as the paper does."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from mmncd.errors import UserError
from mmncd.evaluation.published import ABLATIONS, AGNOSTIC_KEYS, AWARE_KEYS, GENERALISED_KEYS, parent_name, published
from mmncd.evaluation.tables import latex_table, markdown_table, not_comparable
from mmncd.files.safe import write_text
from mmncd.files.tables import write_table

logger = logging.getLogger(__name__)

Runs = dict[tuple[str, str], list[dict[str, float]]]  # by (method, benchmark): each seed's metrics and "seconds"
Departures = Mapping[tuple[str, str], Sequence[str]]  # by (method, benchmark): the settings that are not the paper's

_LEGEND = "Mean ± standard deviation over seeds, with the published figure in brackets."
_LATEX_HEADER = r"% Written by mmncd benchmark. It needs \usepackage{booktabs,adjustbox}."
# Each table's title, and its figures by the names of their columns.
_TABLES = {
    "task_aware": (
        "Task-aware, on the unlabelled training images",
        {"ACC": AWARE_KEYS[0], "mean of heads": "aware/unlabelled_train/mean_acc"},
    ),
    "task_agnostic": (
        "Task-agnostic, on the test images",
        dict(zip(("known", "novel", "all"), AGNOSTIC_KEYS, strict=True))
        | {"novel, strict": "agnostic/novel_test/strict_acc"},
    ),
    "generalised": (
        "Generalised, on the unlabelled training images",
        dict(zip(("All", "Old", "New"), GENERALISED_KEYS, strict=True)),
    ),
    "ablation": (
        "Ablation, on the unlabelled training images",
        dict(zip(("ACC", "NMI", "ARI"), AWARE_KEYS, strict=True)),
    ),
}
_IMAGENET_SUBSETS = ("ImageNet (A)", "ImageNet (B)", "ImageNet (C)")


class Figure(NamedTuple):
    """One row of a CSV table."""

    method: str
    benchmark: str
    metric: str
    mean: float
    deviation: float | None  # the sample standard deviation over seeds
    seeds: int
    seconds: float  # of training per run, earlier stages included
    published: float | None
    recipe_differs: str  # the settings in which these runs depart from the published one


def write_tables(runs: Runs, folder: Path, differing: Departures | None = None) -> None:
    """Write tables.md, the same as tables.tex, and one CSV file for each table."""
    runs, differing, text, latex = _average_imagenet(runs), differing or {}, "", ""
    for name, (title, columns) in _TABLES.items():
        # The two settings label different images, so their runs never share a table.
        alike = {
            key: seeds for key, seeds in runs.items() if (GENERALISED_KEYS[0] in seeds[0]) == (name == "generalised")
        }
        figures = _figures(alike, columns, differing, ablation=name == "ablation")
        write_table(folder / f"{name}.csv", Figure._fields, ([_cell(value) for value in row] for row in figures))
        if figures:
            rows = _by_method_and_benchmark(figures, columns)
            text += f"## {title}\n\n{markdown_table(rows)}\n\n"
            note = " † The recipe differs from the published one." if any(row.recipe_differs for row in figures) else ""
            latex += f"\n{latex_table(rows, f'{title}. {_LEGEND}{note}', name)}\n"
    text += f"{_LEGEND} Times are per run.\n"
    for (method, name), settings in differing.items():
        text += f"\n† {method} on {name}: {not_comparable(settings)}\n" if settings else ""
    write_text(folder / "tables.md", text)
    write_text(folder / "tables.tex", f"{_LATEX_HEADER}\n{latex}")
    logger.info(f"\n{text}Saved {folder / 'tables.md'}, and the same as LaTeX and CSV.")


def require_own_tables(folder: Path) -> None:
    signs = {"tables.md": _LEGEND, "tables.tex": _LATEX_HEADER} | {
        f"{name}.csv": "method,benchmark,metric,mean," for name in _TABLES
    }
    for name, sign in signs.items():
        if (folder / name).exists() and sign not in (folder / name).read_text(encoding="utf-8", errors="replace"):
            raise UserError(f"{folder / name} was not written by mmncd. Move it, or use another --work-dir.")


def _average_imagenet(runs: Runs) -> Runs:
    """Where a method has all three subsets, their mean for each seed takes their place."""
    runs = dict(runs)
    for method in dict.fromkeys(method for method, _ in runs):
        if all((method, subset) in runs for subset in _IMAGENET_SUBSETS):
            by_seed = zip(*(runs.pop((method, subset)) for subset in _IMAGENET_SUBSETS), strict=True)
            runs[method, "ImageNet"] = [{key: fmean(run[key] for run in trio) for key in trio[0]} for trio in by_seed]
    return runs


def _figures(runs: Runs, columns: Mapping[str, str], differing: Departures, ablation: bool) -> list[Figure]:
    figures = []
    for (method, name), seeds in runs.items():
        if ablation and parent_name(method) not in ABLATIONS:
            continue
        paper = {} if name in _IMAGENET_SUBSETS else published(method, name, ablation)
        seconds = fmean(run["seconds"] for run in seeds)
        differs = " ".join(differing.get((method, parent_name(name)), ()))
        for key in columns.values():
            if values := [run[key] for run in seeds if key in run]:
                deviation = stdev(values) if len(values) > 1 else None
                figures.append(
                    Figure(method, name, key, fmean(values), deviation, len(values), seconds, paper.get(key), differs)
                )
    return figures


def _by_method_and_benchmark(figures: Sequence[Figure], columns: Mapping[str, str]) -> list[list[str]]:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for figure in figures:
        digits = 1 if figure.metric.endswith("acc") else 4
        text = f"{figure.mean:.{digits}f}"
        text += "" if figure.deviation is None else f" ± {figure.deviation:.{digits}f}"
        text += "" if figure.published is None else f" ({figure.published}{'†' if figure.recipe_differs else ''})"
        rows[figure.method][f"{figure.benchmark} {figure.metric}"] = text
        rows[figure.method][f"{figure.benchmark} runs"] = f"{figure.seeds}, {_duration(figure.seconds)}"
    header: dict[str, str] = {}
    for name in dict.fromkeys(figure.benchmark for figure in figures):
        header |= {f"{name} {key}": f"{name} {title}" for title, key in columns.items()}
        header[f"{name} runs"] = "seeds, time"
    body = [[method, *(cells.get(key, "-") for key in header)] for method, cells in rows.items()]
    return [["method", *header.values()], *body]


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _cell(value: str | float | None) -> str:
    return "" if value is None else str(round(value, 4) if isinstance(value, float) else value)
