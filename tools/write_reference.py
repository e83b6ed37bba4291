"""Write docs/api.md from the docstrings of the public interface. Run it after changing one of them."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from textwrap import dedent
from typing import Any

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """# Python reference

Each command of `mmncd` but `review` is a function of the same name, and its flags are keyword arguments, with
`options` for `--cfg-options`. A mistake in a call raises [`UserError`](#mmncdusererror).
The package carries its types, so an editor shows them.
`mmncd.__version__` is its version. This page is written from the docstrings by `tools/write_reference.py`.
"""
# Under `mmncd.`, each followed by those of its members that are public.
SECTIONS = {
    "Before sorting": ["sample", "inspect"],
    "Sorting photos": ["discover", "refit", "export", "predict", "deploy", "NCDInferencer __call__"],
    "Looking after a result": ["history", "undo", "relocate"],
    "Sorting embeddings": ["embed", "ClassDiscoverer fit fit_predict predict novelty suggest"],
    "Training": ["train", "test", "benchmark", "config_path"],
    "Errors": ["UserError"],
    "Building a method": [
        "models.NCDModel loss predict encode plug_in_losses novelty stale refresh conclude",
        "models.PlugInLoss",
        "models.HubBackbone",
        "structures.Batch",
        "structures.Scores joint",
        "structures.Prediction from_joint",
    ],
}


def entries(section: str) -> Iterator[tuple[str, Any, bool]]:
    """Each name, the thing itself, and whether it is a member of a class."""
    for name, *members in map(str.split, SECTIONS[section]):
        yield f"mmncd.{name}", (found := resolve_name(f"mmncd.{name}")), False
        yield from ((f"{found.__name__}.{member}", getattr(found, member), True) for member in members)


def arguments_of(found: Any) -> list[inspect.Parameter]:
    if isinstance(found, property) or (isinstance(found, type) and issubclass(found, Exception)):
        return []
    return [each for each in inspect.signature(found).parameters.values() if each.name != "self"]


def describe(name: str, found: Any, is_member: bool) -> str:
    parts = [f"{'####' if is_member else '###'} `{name}`"]
    if arguments := [each.replace(annotation=each.empty) for each in arguments_of(found)]:
        parts.append(f"`{name.rpartition('.')[2]}{inspect.Signature(arguments)}`")
    text, *sections = re.split(r"^(Args|Attributes|Returns|Example):\n", inspect.getdoc(found) or "", flags=re.M)
    parts.append(("A property. " if isinstance(found, property) else "") + text.strip())
    for title, body in zip(sections[::2], (dedent(body).strip() for body in sections[1::2]), strict=True):
        if title == "Example":
            parts.append("```python\n" + re.sub(r"^(>>>|\.\.\.) ", "", body, flags=re.M) + "\n```")
        elif title == "Returns":
            parts.append(f"**Returns.** {body}")
        else:
            rows = [line.split(": ", 1) for line in re.sub(r"\n +", " ", body).splitlines()]
            header = f"| {'Argument' if title == 'Args' else 'Attribute'} | Meaning |\n|---|---|"
            parts.append("\n".join([header, *(f"| `{key}` | {meaning} |" for key, meaning in rows)]))
    return "\n\n".join(parts)


def reference() -> str:
    parts = [INTRODUCTION.strip()]
    for section in SECTIONS:
        parts += [f"## {section}", *(describe(*entry) for entry in entries(section))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
