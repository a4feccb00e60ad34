"""Serves the board. It answers GET alone, and has no route that names a file on disk."""

import hmac
import inspect
import ipaddress
import json
import logging
import mimetypes
import os
import socket
import threading
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from waitress.server import create_server

from benchlog.api.store_view import Browser
from benchlog.api.store_watcher import Watcher
from benchlog.board import assets, compare_views, history_views, run_views, verdict_views
from benchlog.board.answers import Json, as_text
from benchlog.errors import BenchlogError
from benchlog.model.plain import plain

_STORED: tuple[Callable[..., Json], ...] = (
    history_views.board,
    history_views.overview,
    history_views.scores,
    history_views.card,
    history_views.benchmark,
    verdict_views.regressions,
    compare_views.compare,
    compare_views.baseline,
    compare_views.levels,
    compare_views.comparisons,
)
_LIVE: tuple[Callable[..., Json], ...] = (
    run_views.running,
    run_views.search,
    run_views.run,
    run_views.all_news,
    run_views.zoomed,
)
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-cache"}
_THREADS = 16  # A request that waits for InfluxDB or for a verdict holds one.


def application(watcher: Watcher, is_own_host: Callable[[str], bool], password: str = "", grafana: str = "") -> Flask:
    """Make the board's web application.

    With a `password`, every address asks for it. `grafana` is the address that the pages link to.
    """
    app = Flask(__name__, static_folder=None)
    files = assets.files() | {f"{assets.FOLDER}/site.js": b"// Served: the data is under api/.\n"}
    views = {view.__name__: view for view in _STORED + _LIVE}

    @app.before_request
    def ask_for_password() -> Response | None:
        login = request.authorization
        given = login.password if login and login.type == "basic" else None
        if not password or hmac.compare_digest(os.fsencode(given or ""), os.fsencode(password)):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="benchlog", charset="UTF-8"'}
        return Response("This board needs its password, with any user name.\n", 401, challenge, "text/plain")

    @app.before_request
    def refuse_foreign_hosts() -> Response | None:
        """Refuse a request for another host name.

        Otherwise any web page could read the board, by pointing a name of its own at this address.
        """
        if is_own_host(_host_name(request.headers.get("Host", ""))):
            return None
        return Response("This board does not go by that host name; see --allow-host.\n", 403, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    @app.get("/<path:name>")
    def file(name: str = "index.html") -> Response:
        if name not in files:
            abort(404)
        response = Response(files[name], mimetype=mimetypes.guess_type(name)[0])
        response.add_etag()
        response.make_conditional(request)
        return response

    @app.get("/api/stamp")
    def stamp() -> Json:
        return {"stamp": watcher.stamp(), "freshness": plain(watcher.freshness()), "grafana": grafana}

    @app.get("/api/<name>")
    def data(name: str) -> Response:
        view, arguments = views.get(name) or abort(404), request.args.getlist("a")
        if len(arguments) != len(inspect.signature(view).parameters) - 1:
            abort(400)
        return Response(_answer(watcher, view, *arguments), mimetype="application/json")

    return app


def _answer(watcher: Watcher, view: Callable[..., Json], *arguments: str) -> str:
    def as_json(browser: Browser) -> str:
        try:
            if view in _LIVE:
                return as_text(view(browser, *arguments))
            return browser.memo.get((view, arguments), lambda: as_text(view(browser, *arguments)))
        except BenchlogError as error:
            return as_text({"error": str(error)})

    try:
        return watcher.answer(as_json, with_live=view in _LIVE)
    except BenchlogError as error:
        return as_text({"error": str(error)})


def judge_ahead(watcher: Watcher) -> None:
    """Start on the overview's verdict, while the user is still opening the page."""

    def work() -> None:
        for ref in json.loads(_answer(watcher, history_views.board)).get("refs", [])[:1]:
            _answer(watcher, history_views.overview, ref)

    threading.Thread(target=work, daemon=True).start()


def listen(app: Flask, host: str, port: int) -> Any:
    """Return Waitress's server, which has an `effective_port` and can `run`."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise BenchlogError(f"cannot listen on {host}:{port} ({cause}); give another --port or --host.") from None
    return create_server(app, sockets=[bound], threads=_THREADS, connection_limit=500, asyncore_use_poll=True)


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def own_hosts(bound: str, allowed: Collection[str]) -> Callable[[str], bool]:
    """Return a test of whether a Host header names this board.

    Beyond loopback any bare address is the board's own, since only a name can be pointed elsewhere.
    """
    is_open = not is_loopback(bound)
    names = {name.lower() for name in (bound, *allowed) if name}
    if is_open:
        names.add(socket.gethostname().lower())
    return lambda host: host in names or is_loopback(host) or (is_open and _address(host) is not None)


def _host_name(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
