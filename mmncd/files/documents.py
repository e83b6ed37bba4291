"""JSON, YAML and XML files, parsed within the limits."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from mmncd.errors import UserError
from mmncd.files.limits import MAX_BYTES, MAX_DEPTH, MAX_JSON_BYTES, MAX_YAML_BYTES, require_within
from mmncd.files.text import as_text

DEPTH = "levels of nesting"


def read_json(path: Path) -> Any:
    """A .jsonl file gives the list of its lines."""
    with in_format("JSON", path), as_text(path, MAX_JSON_BYTES) as text:
        is_lines = path.suffix.lower() == ".jsonl"
        return _bounded(lambda: [json.loads(s) for s in text if s.strip()] if is_lines else json.load(text), path)


def read_yaml(path: Path) -> Any:
    """Every value stays text, so that the classes `no` and `007` keep their names."""
    with in_format("YAML", path), as_text(path, MAX_YAML_BYTES) as text:
        return _bounded(lambda: yaml.load(text, yaml.BaseLoader), path, MAX_YAML_BYTES)


def read_xml(path: Path) -> ElementTree.Element:
    """The parser itself follows the declared encoding, fetches nothing, and refuses entities that swell."""
    with in_format("XML", path):
        require_within(MAX_BYTES, path.stat().st_size, "bytes", path)
        return ElementTree.parse(path).getroot()


@contextmanager
def in_format(name: str, path: Path) -> Iterator[None]:
    """Within this, a reader may take it for granted that the file has the form it should have."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError, yaml.YAMLError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise UserError(f"{path} is not valid {name}: {problem:.300}. Mend it, or export it again.") from error


def _bounded(parse: Callable[[], Any], path: Path, max_values: int = MAX_JSON_BYTES) -> Any:
    """YAML's anchors make a few lines stand for billions of values, so these are counted as if spelt out."""
    try:
        content = parse()
    except RecursionError:
        require_within(MAX_DEPTH, MAX_DEPTH + 1, DEPTH, path)
    level, depth, count = [[content]], 0, 0
    while level := [
        value
        for parent in level
        for value in (parent.values() if isinstance(parent, dict) else parent)
        if type(value) in (list, dict)
    ]:
        require_within(MAX_DEPTH, depth := depth + 1, DEPTH, path)
        require_within(max_values, count := count + sum(map(len, level)), "values", path)
    return content
