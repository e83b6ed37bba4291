"""The page's server. It listens on the loopback address, and answers only those who hold its token."""

import logging
import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from mmncd.errors import UserError
from mmncd.review.arguments import MAX_BYTES, arguments_for
from mmncd.review.images import add_images
from mmncd.review.jobs import COMMANDS, Jobs
from mmncd.review.lookups import LOOKUPS, Lookups
from mmncd.review.session import ACTIONS, Session
from mmncd.views.describing import render_page

HOST = "127.0.0.1"
PAGE_FILES = sorted(Path(__file__).with_name("page").glob("*.*"))


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port} ({error}). Choose another --port, or leave it out.") from error


def serve(session: Session, jobs: Jobs, listener: socket.socket, announce: Callable[[str], None]) -> None:
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(HOST, port, create_app(session, jobs, token), threaded=True, fd=listener.fileno())
    # Some browsers hold their caller until they close.
    threading.Thread(target=announce, args=[f"http://{HOST}:{port}/?token={token}"], daemon=True).start()
    server.serve_forever()


def create_app(session: Session, jobs: Jobs, token: str) -> Flask:
    app, lookups = Flask(__name__, static_folder=None), Lookups(session)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BYTES
    _guard(app, token)
    add_images(app, session.store)

    def status() -> dict[str, Any]:
        return dict(problems=session.problems, job=jobs.describe())

    @app.get("/")
    def page() -> str:
        with session.current():
            return render_page(session.view() | dict(out=jobs.suggested_out()), PAGE_FILES, is_served=True)

    @app.get("/status")
    def poll() -> dict[str, Any]:
        """With the view, unless the caller has seen it."""
        with session.current() as project:
            return status() | ({} if request.args.get("version") == str(project.step) else dict(view=session.view()))

    @app.post(f"/actions/<any{ACTIONS}:name>")
    def act(name: str) -> dict[str, Any]:
        with session.current():
            with session.store.writing() as project:
                (action := getattr(session, name))(**arguments_for(action, project))
            return status() | dict(view=session.view())

    @app.post(f"/lookups/<any{LOOKUPS}:name>")
    def look_up(name: str) -> Response:
        with session.current() as project:
            return jsonify((lookup := getattr(lookups, name))(**arguments_for(lookup, project)))

    @app.post(f"/jobs/<any{COMMANDS}:name>")
    def run(name: str) -> dict[str, Any]:
        with session.current() as project:
            (command := getattr(jobs, name))(**arguments_for(command, project))
            return status()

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
