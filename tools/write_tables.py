"""Fill the manual's tables from configs/*/metafile.yml. Run it after changing a figure there.

A table stands between a marker and the next empty line. <!-- published --> is of the method in whose README it stands.
<!-- measured: DATASET --> is of all methods, and <!-- measured: DATASET, generalised --> of that setting's.
"""

import re
from collections import defaultdict
from pathlib import Path

from mmncd.evaluation.published import (
    AGNOSTIC_KEYS,
    AWARE_KEYS,
    GENERALISED_KEYS,
    MEASURED,
    Result,
    all_results,
    published,
)

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs/results.md", *sorted(ROOT.glob("configs/*/README.md"))]
TITLES = dict(zip((*AWARE_KEYS, *GENERALISED_KEYS), ("ACC", "NMI", "ARI", "All", "Old", "New"), strict=True))
TITLES |= dict(zip(AGNOSTIC_KEYS, (f"Task-agnostic, {part}" for part in ("known", "novel", "all")), strict=True))
TITLES |= {"aware/novel_test/acc": "Novel test", "aware/known_test/acc": "Known test"}


def published_table(folder: str) -> list[list[str]]:
    configs = {(r.method, r.benchmark): r.config for r in all_results() if r.folder == folder and r.source != MEASURED}
    figures = {names: published(*names) for names in configs}
    keys = [key for key in TITLES if any(key in each for each in figures.values())]
    rows = [
        [*names, f"`{config}`" if config else "none", *(str(figures[names].get(key, "-")) for key in keys)]
        for names, config in configs.items()
    ]
    return [["Method", "Benchmark", "Config", *(TITLES[key] for key in keys)], *rows]


def measured_table(name: str) -> list[list[str]]:
    dataset = name.removesuffix(", generalised")
    seeds: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for r in all_results():
        if (r.source, r.benchmark, GENERALISED_KEYS[0] in r.metrics) == (MEASURED, dataset, dataset != name):
            seeds[", ".join(filter(None, (r.method, r.variant))), f"`{r.config}`"].append(r)
    keys = list(dict.fromkeys(key for results in seeds.values() for key in results[0].metrics))
    rows = [
        [*names, ", ".join(str(r.seed) for r in results), *(cell(key, results) for key in keys)]
        for names, results in seeds.items()
    ]
    return [["Method", "Config", "Seeds", *(TITLES.get(key, key) for key in keys)], *rows]


def cell(key: str, results: list[Result]) -> str:
    """A score for each seed. What is no score, such as a time, is noted as the mean over seeds."""
    values = [result.metrics[key] for result in results if key in result.metrics]
    if key not in TITLES:
        return str(values[0]) if values else "-"
    return ", ".join(f"{value:.{1 if key.endswith('acc') else 3}f}" for value in values) or "-"


def filled(page: Path) -> str:
    def table(found: re.Match[str]) -> str:
        header, *rows = measured_table(found["name"]) if found["name"] else published_table(page.parent.name)
        lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {' | '.join(row)} |" for row in rows)]
        return "\n".join([found["marker"], *lines, ""])

    marked = r"(?P<marker><!-- (published|measured: (?P<name>.+)) -->)\n(\|.*\n)*"
    return re.sub(marked, table, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
