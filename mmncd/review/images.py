"""Images are asked for by row, and are always encoded afresh. So no file is ever sent as it is."""

import io
from contextlib import suppress

from flask import Flask, Response, abort

from mmncd.embedding.keys import content_key, frame_key, item_key
from mmncd.files.images import FileContent, UnreadableImage, read_content, read_image
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.review.arguments import as_the_page_has_it

LARGE_SIDE = 1600
KEEP = {"Cache-Control": "private, max-age=86400"}


def add_images(app: Flask, store: Store) -> None:
    def holding(row: int) -> Project:
        project = as_the_page_has_it(store.load())
        return project if row < len(project.batches.keys) else abort(404)

    def stored(project: Project, key: bytes, headers: dict[str, str]) -> Response:
        with store.images(project.settings.fingerprint) as images:
            return Response(images.thumbnail(key) or abort(404), mimetype="image/webp", headers=headers)

    @app.get("/thumbnails/<int:row>")
    def thumbnail(row: int) -> Response:
        return stored(project := holding(row), project.batches.keys[row], KEEP)

    @app.get("/images/<int:row>")
    def large(row: int) -> Response:
        """The whole frame, on which the page marks a box. Its thumbnail stands in if the file is away or replaced."""
        project = holding(row)
        with suppress(UnreadableImage):
            if content := _content(project, row):
                image = read_image(content, LARGE_SIDE)
                image.thumbnail((LARGE_SIDE, LARGE_SIDE))
                image.save(file := io.BytesIO(), "JPEG", quality=92)
                return Response(file.getvalue(), mimetype="image/jpeg", headers=KEEP)
        key = project.batches.keys[row]
        return stored(project, frame_key(key) if project.batches.items[row].box else key, {})


def is_in_place(project: Project, row: int) -> bool:
    return _content(project, row) is not None


def _content(project: Project, row: int) -> FileContent | None:
    """Of the row's file, if that is still the same photo."""
    path, box = project.batches.located(row)
    with suppress(UnreadableImage):
        if item_key(content_key(content := read_content(path)), box) == project.batches.keys[row]:
            return content
    return None
