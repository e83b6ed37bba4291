"""Results as tables of text."""

from collections.abc import Mapping, Sequence

from mmncd.evaluation.published import published
from mmncd.structures import SIZES

_ROWS = {
    "generalised/all/acc": ("generalised", "unlabelled train, all"),
    "generalised/old/acc": ("generalised", "unlabelled train, old"),
    "generalised/new/acc": ("generalised", "unlabelled train, new"),
    **{f"generalised/{size}/acc": ("generalised", f"unlabelled train, {size}") for size in SIZES},
    "aware/unlabelled_train/acc": ("task-aware", "unlabelled train"),
    **{f"aware/unlabelled_train/{size}/acc": ("task-aware", f"unlabelled train, {size}") for size in SIZES},
    "aware/novel_test/acc": ("task-aware", "novel test"),
    "aware/known_test/acc": ("task-aware", "known test"),
    "agnostic/known_test/acc": ("task-agnostic", "known test"),
    "agnostic/novel_test/acc": ("task-agnostic", "novel test"),
    "agnostic/novel_test/strict_acc": ("task-agnostic", "novel test, strict"),
    "agnostic/all_test/acc": ("task-agnostic", "all test"),
}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """A table that also lines up in a terminal. The first row is its header."""
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def results_table(
    metrics: Mapping[str, float],
    method: str,
    benchmark: str,
    head: int | None = None,
    departures: Sequence[str] = (),
    faults: Sequence[str] = (),
) -> str:
    """One run's figures beside the published ones. `departures` are the settings that are not the paper's."""
    if "pile/new_classes" in metrics:
        found = f"{method} puts {metrics['pile/new_images']} images into {metrics['pile/new_classes']} new classes."
        return "\n".join([f"{found} The pile has no truth to score them by.", *faults])
    chosen = "chosen head" if head is None else f"head {head + 1}"
    paper = published(method, benchmark)
    rows = [["protocol", "split", f"ACC, {chosen}", "ACC, mean of heads", "NMI", "ARI", "published ACC"]]
    for key, names in _ROWS.items():
        if key in metrics:
            split, _, name = key.rpartition("/")
            figures = [f"{metrics[k]:.2f}" if k in metrics else "" for k in (key, f"{split}/mean_{name}")]
            figures += [f"{metrics[k]:.4f}" if k in metrics else "" for k in (f"{split}/nmi", f"{split}/ari")]
            rows.append([*names, *figures, str(paper.get(key, "-"))])
    title = f"{method} on {benchmark}{': COLLAPSED' if faults else ''}"
    return "\n".join(
        [title, markdown_table(rows), *faults, *([not_comparable(departures)] if paper and departures else [])]
    )


def not_comparable(departures: Sequence[str]) -> str:
    more = f" and {len(departures) - 4} more" if len(departures) > 4 else ""
    settings = ", ".join(departures[:4]) + more
    return f"The recipe differs from the published one ({settings}), so the figures are not comparable."
