"""Show how an input is read, before any long work."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmncd.errors import UserError, as_path
from mmncd.files.folders import in_words
from mmncd.files.safe import check_output, write_text
from mmncd.files.text import glimpse
from mmncd.listings.columns import Choice
from mmncd.listings.contact_sheets import MARK, contact_sheets
from mmncd.listings.items import in_order
from mmncd.listings.reading import Source, title_of, understand
from mmncd.listings.summary import summary_of
from mmncd.views.folder import root_of_assignments

logger = logging.getLogger(__name__)


def inspect(
    source: Source,
    out: str | Path = "inspect.html",
    *,
    pile: bool = False,
    path_column: str | None = None,
    label_column: str | None = None,
) -> dict[str, Any]:
    """Say how `discover` would read an input, and write a page with a contact sheet of each class.

    Args:
        source: Anything that `discover` takes. It is read as the known classes if it can be, and otherwise as a pile.
        out: A file whose name ends in .html. Only an earlier page of this command's is replaced.
        pile: Read it as a pile, even if it has classes.
        path_column: The column of a table that names the images, if that is not clear.
        label_column: The same for the labels.

    Returns:
        `kind`, `num_images`, `num_boxes`, `class_sizes`, and `skipped` with the reason for each path.

    Examples:
        >>> mmncd.inspect("known")["class_sizes"]
    """
    out = as_path(out, "The output")
    if out.suffix.lower() != ".html" or (out.exists() and MARK not in glimpse(out)):
        raise UserError(
            f"{out} must end in .html, and may only replace a page of `mmncd inspect`. Choose another --out."
        )
    check_output(out.parent)
    choice, root, objection = Choice(path_column, label_column), root_of_assignments(source), ""
    source = list(source) if isinstance(source, Iterator) else source  # it may be read twice
    try:
        listing = understand(source, "the input", choice, not pile, root)
    except UserError as error:
        if pile or label_column:
            raise
        listing, objection = understand(source, "the input", choice, False, root), f"It can only be a pile: {error}"
    listing = in_order(listing)
    text = "\n".join(
        filter(None, [summary_of(listing, title_of(source, "the input")), in_words(listing.skipped), objection])
    )
    logger.info(text)
    write_text(out, contact_sheets(listing, text))
    logger.info("Open %s to see %s.", out, "each class" if listing.labels else "some of them")
    return {
        "kind": listing.kind,
        "num_images": len({item.path for item in listing.items}),
        "num_boxes": sum(bool(item.box) for item in listing.items),
        "class_sizes": dict(Counter(listing.labels)),
        "skipped": dict(listing.skipped),
    }
