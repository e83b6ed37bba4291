"""A table as LaTeX, ready for a paper."""

from collections.abc import Sequence
from itertools import groupby

HEADER = r"% Written by mmncd benchmark. It needs \usepackage{booktabs,graphicx}."

_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "[": "{[}", "*": "{*}", "±": r"$\pm$", "−": "$-$", "Δ": r"$\Delta$"}
    | {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "§": r"$^\S$"}
)


class Best(str):
    """A cell that is set in bold."""


def latex_table(
    columns: Sequence[tuple[str, str]], sections: Sequence[Sequence[Sequence[str]]], caption: str, label: str
) -> str:
    """It shrinks if it is wider than the text.

    Args:
        columns: Each one's group, which may be empty, and its title.
        sections: Runs of rows, with a rule between them.
    """
    spans, rules, first = [], [], 1
    for group, members in groupby(group for group, _ in columns):
        count = len(list(members))
        spans.append(rf"\multicolumn{{{count}}}{{c}}{{{_cell(group)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] if group else []
        first += count
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_cell(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (len(columns) - 1)}}}",
        *(r"\toprule", " & ".join(spans) + r" \\", " ".join(rules), _row([title for _, title in columns])),
        *(line for rows in sections if rows for line in (r"\midrule", *map(_row, rows))),
        *(r"\bottomrule", r"\end{tabular}}", r"\end{table}"),
    ]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(text: str) -> str:
    escaped = "--" if text == "-" else text.translate(_ESCAPES)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Best) else escaped
