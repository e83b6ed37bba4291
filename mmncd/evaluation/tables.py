"""Results as tables of text."""

from collections.abc import Mapping, Sequence

from mmncd.evaluation.published import published

_ROWS = {
    "generalised/all/acc": ("generalised", "unlabelled train, all"),
    "generalised/old/acc": ("generalised", "unlabelled train, old"),
    "generalised/new/acc": ("generalised", "unlabelled train, new"),
    "aware/unlabelled_train/acc": ("task-aware", "unlabelled train"),
    "aware/novel_test/acc": ("task-aware", "novel test"),
    "aware/known_test/acc": ("task-aware", "known test"),
    "agnostic/known_test/acc": ("task-agnostic", "known test"),
    "agnostic/novel_test/acc": ("task-agnostic", "novel test"),
    "agnostic/novel_test/strict_acc": ("task-agnostic", "novel test, strict"),
    "agnostic/all_test/acc": ("task-agnostic", "all test"),
}
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "[": "{[}", "*": "{*}", "±": r"$\pm$", "†": r"$^\dagger$"}
)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """A table that also lines up in a terminal. The first row is its header."""
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def latex_table(rows: Sequence[Sequence[str]], caption: str, label: str) -> str:
    """The same rows as a LaTeX table, which shrinks if it is wider than the text."""
    header, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in rows)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        rf"\label{{tab:{label}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{l{'c' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def results_table(
    metrics: Mapping[str, float], method: str, benchmark: str, head: int | None = None, departures: Sequence[str] = ()
) -> str:
    """One run's figures beside the published ones. `departures` are the settings that are not the paper's."""
    chosen = "chosen head" if head is None else f"head {head + 1}"
    paper = published(method, benchmark)
    rows = [["protocol", "split", f"ACC, {chosen}", "ACC, mean of heads", "NMI", "ARI", "published ACC"]]
    for key, names in _ROWS.items():
        if key in metrics:
            split, _, name = key.rpartition("/")
            figures = [f"{metrics[key]:.2f}", f"{metrics.get(f'{split}/mean_{name}', metrics[key]):.2f}"]
            figures += [f"{metrics[k]:.4f}" if k in metrics else "" for k in (f"{split}/nmi", f"{split}/ari")]
            rows.append([*names, *figures, str(paper.get(key, "-"))])
    table = f"{method} on {benchmark}\n{markdown_table(rows)}"
    return f"{table}\n{not_comparable(departures)}" if paper and departures else table


def not_comparable(departures: Sequence[str]) -> str:
    more = f" and {len(departures) - 4} more" if len(departures) > 4 else ""
    settings = ", ".join(departures[:4]) + more
    return f"The recipe differs from the published one ({settings}), so the figures are not comparable."
