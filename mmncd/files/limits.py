"""How large and how deep an input may be. Each limit is checked before the work that it bounds."""

from pathlib import Path

from mmncd.errors import UserError

MAX_BYTES = 500_000_000  # of a table, or of any other file that has no limit of its own
MAX_JSON_BYTES = 2_000_000_000  # a detector's result on a million frames may take half of it
MAX_YAML_BYTES = 1_000_000  # PyYAML takes seconds for that, and 21,000 class names take half of it
MAX_ROWS = 5_000_000  # of a table, and files in a folder
MAX_LINE = 100_000  # characters
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_DEPTH = 100  # of JSON, YAML and folders
MAX_ROUTES = 100  # by which links lead to one folder


def require_within(limit: int, found: int, what: str, source: Path | str) -> None:
    if found > limit:
        raise UserError(f"{source} is over the limit of {limit:,} {what}. Check that it is the right one, or split it.")
