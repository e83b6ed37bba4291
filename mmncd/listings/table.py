"""Other people's tables as columns of text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

# All as `column_key` gives them.
_PATH_WORDS = ("path", "file", "filename", "filepath", "name", "id", "")
PATH_NAMES = {
    *(subject + word for subject in ("image", "img", "photo", "picture") for word in _PATH_WORDS),
    *("path", "paths", "file", "files", "filename", "filenames", "filepath", "filepaths", "fname", "images", "id"),
    *("relativepath", "fullpath", "imgfilename"),
}
LABEL_NAMES = {
    *(subject + word for subject in ("label", "class", "category", "species") for word in ("", "name", "id", "index")),
    *("labels", "classes", "target", "breed", "tag", "tags", "gtlabel", "diagnosis", "commonname", "scientificname"),
    *("choice", "objectannotationcategory"),  # Label Studio's and EcoTaxa's
}


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]  # 1, 2, 3 and so on, if it has none
    columns: list[Sequence[str]]
    places: Sequence[str]  # of the rows, as in "Line 3"

    @cached_property
    def keys(self) -> list[str]:
        return list(map(column_key, self.header))

    @property
    def has_header(self) -> bool:
        return self.header != [str(place) for place in range(1, len(self.header) + 1)]


def column_key(name: str) -> str:
    """Equal for `File name`, `file_name` and `fileName`."""
    return re.sub(r"[\s_-]|^#", "", name.lower())
