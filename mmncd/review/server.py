"""The page's server. It listens on the loopback address, and answers only those who hold its token."""

import io
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from mmncd.discovery.arrays import sample
from mmncd.discovery.options import MAX_CLUSTERS
from mmncd.embedding.cache import open_cache
from mmncd.errors import UserError
from mmncd.files.images import read_image
from mmncd.listings.items import Item
from mmncd.results.state import JUNK
from mmncd.review.layout import MAX_DOTS, lay_out
from mmncd.review.view import describe_photos, ranked, render_page

if TYPE_CHECKING:
    from mmncd.review.session import Session

HOST = "127.0.0.1"
PAGE = 120  # photos
LARGE_SIDE = 1600


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port} ({error}). Choose another --port, or leave it out.") from error


def serve(session: "Session", listener: socket.socket, announce: Callable[[str], None]) -> None:
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(HOST, port, create_app(session, token), threaded=True, fd=listener.fileno())
    # Some browsers hold their caller until they close.
    threading.Thread(target=announce, args=[f"http://{HOST}:{port}/?token={token}"], daemon=True).start()
    server.serve_forever()


def create_app(session: "Session", token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    _guard(app, token)
    _add_images(app, session)
    turn = threading.Lock()

    @app.get("/")
    def page() -> str:
        with turn:
            return render_page(session.view(), live=True)

    @app.get("/view")
    def view() -> dict[str, Any]:
        """Nothing, if the caller's version is current."""
        with turn:
            session.take_edits()
            return {} if request.args.get("version", type=int) == session.version else session.view()

    @app.post("/actions/<name>")
    def act(name: str) -> dict[str, Any]:
        with turn:
            session.take_edits()
            arguments = _arguments(session, name)
            getattr(session, name)(**arguments)
            return session.view()

    @app.get("/classes/<int(signed=True):number>")
    def members(number: int) -> dict[str, Any]:
        """A page of a class's photos, or with `all` every row and no details."""
        result, start = session.result, PAGE * request.args.get("page", 0, int)
        rows = ranked(result.state).get(number, np.empty(0, int))
        if "all" in request.args:
            return dict(rows=rows.tolist())
        return dict(
            rows=rows[start : start + PAGE].tolist(), photos=describe_photos(result, rows[start : start + PAGE])
        )

    @app.get("/neighbours/<int:row>")
    def neighbours(row: int) -> dict[str, Any]:
        rows = session.hints.neighbours(_row(session, row))
        return dict(rows=rows, photos=describe_photos(session.result, rows))

    @app.post("/likeliest")
    def likeliest() -> dict[str, Any]:
        return dict(
            classes=session.hints.likeliest(session.state, np.array(_arguments(session, "confirm")["rows"], int))
        )

    @app.post("/question")
    def question() -> dict[str, Any]:
        """`rows` are those that the person has skipped."""
        result = session.result
        if (row := session.hints.question(result.state, _arguments(session, "confirm")["rows"])) is None:
            return dict(row=None)
        return dict(
            row=row,
            classes=session.hints.likeliest(result.state, np.array([row])),
            photos=describe_photos(result, [row]),
        )

    @cache
    def places() -> dict[int, list[float]]:
        rows = session.state.num_known + sample(len(session.result.inputs.unlabelled), MAX_DOTS, seed=0)
        return dict(zip(rows.tolist(), lay_out(session.hints.points[rows]).round(3).tolist(), strict=True))

    @app.get("/map")
    def dots() -> dict[str, Any]:
        return dict(places=places(), photos=describe_photos(session.result, places()))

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


def _add_images(app: Flask, session: "Session") -> None:
    """Images are asked for by row, and are always encoded afresh. So no file is ever sent as it is."""
    items, keep = session.result.inputs.items(), {"Cache-Control": "private, max-age=86400"}

    @app.get("/thumbnails/<int:row>")
    def thumbnail(row: int) -> Response:
        with open_cache(session.result.summary["fingerprint"]) as features:
            key = session.state.keys[_row(session, row)]
            return (
                Response(features.thumbnail(key), mimetype="image/webp", headers=keep)
                if key in features
                else picture(items[row])
            )

    @app.get("/images/<int:row>")
    def large(row: int) -> Response:
        """The whole frame. The page marks a box on it."""
        return picture(Item(items[_row(session, row)].path))

    def picture(item: Item) -> Response:
        image = read_image(item.path, LARGE_SIDE)
        image = item.box.crop(image) if item.box else image
        image.thumbnail((LARGE_SIDE, LARGE_SIDE))
        image.save(file := io.BytesIO(), "JPEG", quality=92)
        return Response(file.getvalue(), mimetype="image/jpeg", headers=keep)


def _row(session: "Session", row: int) -> int:
    return row if row < len(session.state.keys) else abort(404)


def _arguments(session: "Session", action: str) -> dict[str, Any]:
    """The request's JSON, if it holds just what `action` takes."""

    def is_class(value: Any) -> bool:
        return type(value) is int and 0 <= value < len(session.state.classes)

    def are_rows(value: Any) -> bool:
        return isinstance(value, list) and all(type(row) is int and 0 <= row < len(session.state.keys) for row in value)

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
