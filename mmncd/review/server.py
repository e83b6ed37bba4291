"""The page's server. It listens on the loopback address, and answers only those who hold its token."""

import io
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from mmncd.discovery.options import JUNK, MAX_CLUSTERS
from mmncd.embedding.keys import content_key, frame_key, item_key
from mmncd.errors import UserError
from mmncd.files.images import UnreadableImage, read_content, read_image
from mmncd.project.project import Project
from mmncd.review.session import Session
from mmncd.views.describing import describe_photos, ranked, render_page
from mmncd.views.layout import map_of

HOST = "127.0.0.1"
PAGE = 120  # photos
LARGE_SIDE = 1600


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port} ({error}). Choose another --port, or leave it out.") from error


def serve(session: Session, listener: socket.socket, announce: Callable[[str], None]) -> None:
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(HOST, port, create_app(session, token), threaded=True, fd=listener.fileno())
    # Some browsers hold their caller until they close.
    threading.Thread(target=announce, args=[f"http://{HOST}:{port}/?token={token}"], daemon=True).start()
    server.serve_forever()


def create_app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    _guard(app, token)
    _add_images(app, session)

    @app.get("/")
    def page() -> str:
        with session.current():
            return render_page(session.view(), live=True)

    @app.get("/view")
    def view() -> dict[str, Any]:
        """Nothing, if the caller has seen it."""
        with session.current() as project:
            seen = request.args.get("version", type=int), request.args.get("problems", 0, int)
            return {} if seen == (project.step, len(session.problems)) else session.view()

    @app.post("/actions/<name>")
    def act(name: str) -> dict[str, Any]:
        with session.current():
            with session.store.writing() as project:
                arguments = _arguments(project, name)
                getattr(session, name)(**arguments)
            return session.view()

    @app.get("/classes/<int(signed=True):number>")
    def members(number: int) -> dict[str, Any]:
        """A page of a class's photos, or with `all` every row and no details."""
        project, start = _as_the_page_has_it(session.project), PAGE * request.args.get("page", 0, int)
        rows = ranked(project).get(number, np.empty(0, int))
        if "all" in request.args:
            return dict(rows=rows.tolist())
        rows = rows[start : start + PAGE]
        return dict(rows=rows.tolist(), photos=describe_photos(project, rows))

    @app.get("/neighbours/<int:row>")
    def neighbours(row: int) -> dict[str, Any]:
        with session.current() as project:
            rows = session.hints.neighbours(_row(project, row))
            return dict(rows=rows, photos=describe_photos(project, rows))

    @app.post("/likeliest")
    def likeliest() -> dict[str, Any]:
        with session.current() as project:
            return dict(classes=session.hints.likeliest(project, np.array(_arguments(project, "confirm")["rows"], int)))

    @app.post("/question")
    def question() -> dict[str, Any]:
        """`rows` are those that the person has skipped."""
        with session.current() as project:
            if (row := session.hints.question(project, _arguments(project, "confirm")["rows"])) is None:
                return dict(row=None)
            classes = session.hints.likeliest(project, np.array([row]))
            return dict(row=row, classes=classes, photos=describe_photos(project, [row]))

    @app.get("/map")
    def dots() -> dict[str, Any]:
        places = map_of(session.store, project := _as_the_page_has_it(session.project))
        return dict(places=places, photos=describe_photos(project, places))

    return app


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def admit() -> None:
        # Any port will do, since a tunnel may use another. A foreign name that leads here is DNS rebinding.
        is_local = urlsplit(request.host_url).hostname in (HOST, "localhost", "::1")
        if not is_local or request.headers.get("Origin", own := f"http://{request.host}") != own:
            abort(403, "This page answers on this machine only. From another, use an SSH tunnel.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `mmncd review` printed, with its token.")

    @app.after_request
    def shield(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers.update(
            {"Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
        )
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(UserError)
    def explain(error: Exception) -> Response:
        text, status = (error.description, error.code) if isinstance(error, HTTPException) else (str(error), 409)
        return Response(str(text).encode(errors="replace"), status, mimetype="text/plain")


def _add_images(app: Flask, session: Session) -> None:
    """Images are asked for by row, and are always encoded afresh. So no file is ever sent as it is."""
    keep = {"Cache-Control": "private, max-age=86400"}

    @app.get("/thumbnails/<int:row>")
    def thumbnail(row: int) -> Response:
        project = session.project
        return stored(project, project.batches.keys[_row(project, row)], keep)

    @app.get("/images/<int:row>")
    def large(row: int) -> Response:
        """The whole frame, on which the page marks a box. Its thumbnail stands in if the file is away or replaced."""
        project = session.project
        (path, box), key = project.batches.located(_row(project, row)), project.batches.keys[row]
        with suppress(UnreadableImage):
            if item_key(content_key(content := read_content(path)), box) == key:
                image = read_image(content, LARGE_SIDE)
                image.thumbnail((LARGE_SIDE, LARGE_SIDE))
                image.save(file := io.BytesIO(), "JPEG", quality=92)
                return Response(file.getvalue(), mimetype="image/jpeg", headers=keep)
        return stored(project, frame_key(key) if box else key, {})

    def stored(project: Project, key: bytes, headers: dict[str, str]) -> Response:
        with session.store.images(project.settings.fingerprint) as images:
            return Response(images.thumbnail(key) or abort(404), mimetype="image/webp", headers=headers)


def _as_the_page_has_it(project: Project) -> Project:
    """Once another command has added photos, the page's rows may mean other ones."""
    if request.args.get("edition", project.batches.edition) != project.batches.edition:
        abort(409, "Photos have been added or taken back meanwhile, so nothing was changed. Try again.")
    return project


def _row(project: Project, row: int) -> int:
    return row if row < len(_as_the_page_has_it(project).ids) else abort(404)


def _arguments(project: Project, action: str) -> dict[str, Any]:
    """The request's JSON, if it holds just what `action` takes."""

    def is_class(value: Any) -> bool:
        return type(value) is int and 0 <= value < len(project.classes)

    def are_rows(value: Any) -> bool:
        count = len(_as_the_page_has_it(project).ids)
        return isinstance(value, list) and all(type(row) is int and 0 <= row < count for row in value)

    def is_name(value: Any) -> bool:
        return isinstance(value, str) and len(value) <= 1000

    actions: dict[str, dict[str, Callable[[Any], bool]]] = {
        "move": dict(rows=are_rows, to=lambda to: to == JUNK or is_class(to) or is_name(to)),
        "confirm": dict(rows=are_rows),
        "rename": dict(number=is_class, name=is_name),
        "merge": dict(number=is_class, into=is_class),
        "split": dict(number=is_class),
        "recount": dict(count=lambda count: type(count) is int and count <= MAX_CLUSTERS),
        "undo": dict(version=lambda version: type(version) is int),
        "learn": {},
    }
    if action not in actions:
        abort(404)
    checks, given = actions[action], request.get_json()
    if not (
        isinstance(given, dict) and given.keys() == checks.keys() and all(checks[key](given[key]) for key in checks)
    ):
        abort(400, "The page asked for a photo or a class that is not there. Reload it.")
    return given
