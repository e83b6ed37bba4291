"""Several methods and seeds, set out as the paper does: in Markdown, LaTeX and CSV."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.evaluation import latex
from mmncd.evaluation.published import AGNOSTIC_KEYS, AWARE_KEYS, GENERALISED_KEYS, is_ablated, parent_name
from mmncd.evaluation.runs import Baseline, Row, Runs, Spread, with_imagenet_averaged
from mmncd.evaluation.tables import markdown_table, not_comparable
from mmncd.files.safe import write_text
from mmncd.files.tables import write_table
from mmncd.structures import SIZES

logger = logging.getLogger(__name__)

_LEGEND = "Mean ± standard deviation over seeds"
# Each table's title, and its figures by the names of their columns.
_TABLES = {
    "task_aware": (
        "Task-aware, on the unlabelled training images",
        {"ACC": AWARE_KEYS[0], "mean of heads": "aware/unlabelled_train/mean_acc"}
        | {size: f"aware/unlabelled_train/{size}/acc" for size in SIZES},
    ),
    "task_agnostic": (
        "Task-agnostic, on the test images",
        dict(zip(("known", "novel", "all"), AGNOSTIC_KEYS, strict=True))
        | {"novel, strict": "agnostic/novel_test/strict_acc"},
    ),
    "generalised": (
        "Generalised, on the unlabelled training images",
        dict(zip(("All", "Old", "New"), GENERALISED_KEYS, strict=True))
        | {size: f"generalised/{size}/acc" for size in SIZES},
    ),
    "ablation": (
        "Ablation, on the unlabelled training images",
        dict(zip(("ACC", "NMI", "ARI"), AWARE_KEYS, strict=True)),
    ),
}
_CSV_COLUMNS = (
    *("method", "benchmark", "metric", "mean", "deviation", "seeds", "seconds", "published", "recipe_differs"),
    *("difference", "difference_deviation", "collapsed_seeds", "failed_seeds"),
)
_DIFFERENCE = "Δ"


def write_tables(everything: Sequence[Runs], folder: Path, baseline: Baseline | None = None) -> None:
    """Write tables.md, the same as tables.tex, and one CSV file for each table."""
    everything, text, source = with_imagenet_averaged(everything), "", ""
    for name in _TABLES:
        table = _Table(name, everything, baseline)
        write_table(folder / f"{name}.csv", [*_CSV_COLUMNS, *table.swept], table.records())
        if table.runs:
            text += f"## {table.title}\n\n{table.markdown()}\n\n"
            source += f"\n{table.latex()}\n"
    text += f"{_LEGEND}, with the published figure in brackets. Times are per run.{_about(baseline)}\n"
    text += "".join(f"\n{note}\n" for runs in everything for note in _notes(runs))
    write_text(folder / "tables.md", text)
    write_text(folder / "tables.tex", f"{latex.HEADER}\n{source}")
    logger.info(f"\n{text}Saved {folder / 'tables.md'}, and the same as LaTeX and CSV.")


def require_own_tables(folder: Path) -> None:
    signs = {"tables.md": _LEGEND, "tables.tex": latex.HEADER.partition(".")[0]}
    for name, sign in (signs | {f"{name}.csv": "method,benchmark,metric,mean," for name in _TABLES}).items():
        if (folder / name).exists() and sign not in (folder / name).read_text(encoding="utf-8", errors="replace"):
            raise UserError(f"{folder / name} was not written by mmncd. Move it, or use another --work-dir.")


class _Table:
    def __init__(self, name: str, everything: Sequence[Runs], baseline: Baseline | None) -> None:
        self.name, self.everything, self.baseline = name, everything, baseline
        self.title, self.keys = _TABLES[name]
        self.headline = AGNOSTIC_KEYS[2] if name == "task_agnostic" else next(iter(self.keys.values()))
        self.runs = {
            (runs.row, runs.benchmark): runs
            for runs in everything
            if runs.generalised == (name == "generalised")  # the two settings label different images
            and (name != "ablation" or is_ablated(runs.row.method))
            and (any(map(runs.figure, self.keys.values())) or not runs.metrics)
        }
        self.rows = list(dict.fromkeys(row for row, _ in self.runs))
        self.swept = list(dict.fromkeys(key for row in self.rows for key, _ in row.settings))
        self.benchmarks = list(dict.fromkeys(benchmark for _, benchmark in self.runs))

    def records(self) -> Iterator[list[Any]]:
        for runs in self.runs.values():
            for key in self.keys.values():
                if (figure := runs.figure(key)) or (key == self.headline and runs.failed):
                    seconds, lead = runs.figure("seconds"), self._lead(runs, key) or (None, None)
                    values = [
                        runs.row.name,
                        runs.benchmark,
                        key,
                        *(figure or (None, None, 0)),
                        seconds and seconds.mean,
                    ]
                    values += [self._published(runs).get(key), " ".join(runs.departures), *lead[:2]]
                    values += [" ".join(map(str, seeds)) for seeds in (runs.collapsed, runs.failed)]
                    values += map(dict(runs.row.settings).get, self.swept)
                    yield [round(value, 4) if isinstance(value, float) else value for value in values]

    def markdown(self) -> str:
        header, body = self._front_titles(), [self._front(row) for row in self.rows]
        for benchmark in self.benchmarks:
            header += [*(f"{benchmark} {title}" for title in self._titles(benchmark)), "seeds, time"]
            for row, cells in zip(self.rows, body, strict=True):
                runs = self.runs.get((row, benchmark))
                cells += [self._cell(runs, title) + self._bracket(runs, title) for title in self._titles(benchmark)]
                seconds = runs and runs.figure("seconds")
                cells.append(f"{seconds.seeds}, {_duration(seconds.mean)}" if seconds else "-")
        return markdown_table([header, *body])

    def latex(self) -> str:
        columns = [(benchmark, title) for benchmark in self.benchmarks for title in self._titles(benchmark)]
        ours = [self._front(row) + [self._bold(row, *column) for column in columns] for row in self.rows]
        theirs: dict[str, list[str]] = {}
        for (row, benchmark), runs in self.runs.items():
            for place, (group, title) in enumerate(columns):
                if group == benchmark and (figure := self._published(runs).get(self.keys.get(title, ""))):
                    cells = theirs.setdefault(parent_name(row.method), ["-"] * len(columns))
                    cells[place] = f"{figure}{'†' if runs.departures else ''}"
        cited = [[f"{method}, as published", *["-"] * len(self.swept), *cells] for method, cells in theirs.items()]
        seeds = max(len(runs.metrics) + len(runs.failed) for runs in self.runs.values())
        caption = f"{self.title}. {f'Mean ± standard deviation over {seeds} seeds' if seeds > 1 else 'One seed'}."
        caption += _about(self.baseline)
        notes = {"†": "Our recipe differs.", "‡": "A run collapsed.", "§": "A run failed, and is left out."}
        caption += "".join(f" {mark}{note}" for mark, note in notes.items() if mark in str([ours, cited]))
        front = [("", title) for title in ("Method", *self._front_titles()[1:])]
        return latex.latex_table(front + columns, [ours, cited], caption, self.name)

    def _front_titles(self) -> list[str]:
        short = [".".join(key.split(".")[-2:]) for key in self.swept]
        return [
            "method",
            *(name if short.count(name) == 1 else key for name, key in zip(short, self.swept, strict=True)),
        ]

    def _front(self, row: Row) -> list[str]:
        return [row.method, *(dict(row.settings).get(key, "-") for key in self.swept)]

    def _titles(self, benchmark: str) -> Iterator[str]:
        """Of the columns that have a figure. The difference from the baseline follows the headline."""
        alike = [runs for runs in self.runs.values() if runs.benchmark == benchmark]
        for title, key in self.keys.items():
            if key == self.headline or any(runs.figure(key) for runs in alike):
                yield title
            if key == self.headline and self.baseline:
                yield _DIFFERENCE

    def _cell(self, runs: Runs | None, title: str) -> str:
        if runs is None:
            return "-"
        if title == _DIFFERENCE:
            lead = self._lead(runs, self.headline)
            return _text(lead, 1, sign="+") if lead else "-"
        if not (figure := runs.figure(key := self.keys[title])):
            return "-" if runs.metrics else "failed"
        return _text(figure, 1 if key.endswith("acc") else 4) + "‡" * bool(runs.collapsed) + "§" * bool(runs.failed)

    def _bold(self, row: Row, benchmark: str, title: str) -> str:
        """The cell, marked if it is the best of several."""
        figures = {
            other: runs.figure(self.keys.get(title, "")) for (other, b), runs in self.runs.items() if b == benchmark
        }
        means = {other: figure.mean for other, figure in figures.items() if figure}
        cell = self._cell(self.runs.get((row, benchmark)), title)
        return latex.Best(cell) if len(means) > 1 and means.get(row) == max(means.values()) else cell

    def _bracket(self, runs: Runs | None, title: str) -> str:
        figure = runs and self._published(runs).get(self.keys.get(title, ""))
        return f" ({figure}{'†' if runs.departures else ''})" if runs and figure else ""

    def _published(self, runs: Runs) -> dict[str, float]:
        return runs.published(ablation=self.name == "ablation")

    def _lead(self, runs: Runs, key: str) -> Spread | None:
        other = self.baseline and self.baseline.among(self.everything, runs)
        return runs.lead_over(other, key) if other else None


def _text(figure: Spread, digits: int, sign: str = "") -> str:
    text = f"{figure.mean:{sign}z.{digits}f}".replace("-", "−")
    return text if figure.deviation is None else f"{text} ± {figure.deviation:.{digits}f}"


def _about(baseline: Baseline | None) -> str:
    return f" {_DIFFERENCE} is the difference from {baseline.name}, paired by seed." if baseline else ""


def _notes(runs: Runs) -> Iterator[str]:
    where = f"{runs.row.name} on {runs.benchmark}"
    if runs.departures:
        yield f"† {where}: {not_comparable(runs.departures)}"
    yield from (f"‡ {where}, seed {seed}: {why}" for seed, why in runs.collapsed.items())
    yield from (f"§ {where}, seed {seed} failed, and is left out: {why}" for seed, why in runs.failed.items())


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
