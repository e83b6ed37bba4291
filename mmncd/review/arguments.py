"""What a request may hold."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from flask import abort, request

from mmncd.discovery.options import JUNK, MAX_CLUSTERS
from mmncd.project.project import Project

MAX_BYTES = 32_000_000  # enough to confirm two million photos at once
MAX_TEXT = 1000


def as_the_page_has_it(project: Project) -> Project:
    """Once another command has added photos, the page's rows may mean other ones."""
    if request.args.get("edition", project.batches.edition) != project.batches.edition:
        abort(409, "Photos have been added or taken back meanwhile, so nothing was changed. Try again.")
    return project


def arguments_for(function: Callable[..., Any], project: Project) -> dict[str, Any]:
    """The request's JSON, if it holds just what `function` takes. An argument's name says what it may be."""

    def within(low: int, high: float) -> Callable[[Any], bool]:
        return lambda value: type(value) is int and low <= value < high

    def is_text(value: Any) -> bool:
        return isinstance(value, str) and len(value) <= MAX_TEXT and "\0" not in value

    def is_target(value: Any) -> bool:
        return is_class(value) or within(JUNK, JUNK + 1)(value)

    def list_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
        return lambda values: isinstance(values, list) and all(map(check, values))

    is_row, is_class = within(0, len(project.ids)), within(0, len(project.classes))
    checks: dict[str, Callable[[Any], bool]] = {
        "row": is_row,
        "rows": lambda rows: list_of(is_row)(rows) and len(rows) > 0,
        "skipped": list_of(is_row),
        "number": is_class,
        "into": is_class,
        "shown": lambda shown: list_of(is_target)(shown) and len(shown) == len(given["rows"]),
        "to": lambda to: is_target(to) or is_text(to),
        "verdict": lambda to: to is None or is_target(to) or is_text(to),
        "name": is_text,
        "out": lambda out: is_text(out) and bool(out.strip()),
        "count": within(0, MAX_CLUSTERS + 1),
        "step": within(0, float("inf")),
        "confirmed": lambda value: type(value) is bool,
        "split": lambda value: type(value) is bool,
    }
    if (request.content_length or 0) > MAX_BYTES:
        abort(413, f"A request may hold at most {MAX_BYTES // 10**6} MB.")
    try:
        given: Any = request.get_json(silent=True)
    except RecursionError:
        given = None
    names = signature(function).parameters.keys()
    if not isinstance(given, dict) or given.keys() != names:
        abort(400, f"The request must be a JSON object with: {', '.join(names) or 'nothing'}.")
    if names & {"row", "rows", "skipped"}:
        as_the_page_has_it(project)
    for name in names:
        if not checks[name](given[name]):
            is_long = isinstance(given[name], str) and len(given[name]) > MAX_TEXT
            remedy = f"Use at most {MAX_TEXT:,} characters." if is_long else "Check it, or reload the page."
            abort(400, f"The value of `{name}` cannot be used. {remedy}")
    return given
