"""Serves the board. It answers GET alone, opens the store read-only, and has no route that names a file on disk."""

import inspect
import ipaddress
import json
import logging
import mimetypes
import socket
import threading
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from benchlog.api.browsing import Watcher
from benchlog.board import assets, compare_views, history_views, run_views, verdict_views
from benchlog.board.briefs import Json, as_text
from benchlog.errors import BenchlogError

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
_LIVE: tuple[Callable[..., Json], ...] = (run_views.runs, run_views.search, run_views.run, run_views.news)
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-cache"}


def application(watcher: Watcher, is_own_host: Callable[[str], bool]) -> Flask:
    app = Flask(__name__, static_folder=None)
    files = assets.files() | {f"{assets.FOLDER}/site.js": b"// Served: the data is under api/.\n"}
    views = {view.__name__: view for view in _STORED + _LIVE}

    @app.before_request
    def refuse_foreign_hosts() -> Response | None:
        """Otherwise any web page could read the board, by pointing a name of its own at this address."""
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
        return {"stamp": watcher.stamp()}

    @app.get("/api/<name>")
    def data(name: str) -> Response:
        view, arguments = views.get(name) or abort(404), request.args.getlist("a")
        if len(arguments) != len(inspect.signature(view).parameters) - 1:
            abort(400)
        return Response(_answer(watcher, view, *arguments), mimetype="application/json")

    return app


def _answer(watcher: Watcher, view: Callable[..., Json], *arguments: str) -> str:
    try:
        with watcher.browse(with_live=view in _LIVE) as browser:
            if view in _LIVE:
                return as_text(view(browser, *arguments))
            return browser.memo.get((view, arguments), lambda: as_text(view(browser, *arguments)))
    except BenchlogError as error:
        return as_text({"error": str(error)})


def judge_ahead(watcher: Watcher) -> None:
    """Starts on the overview's verdict, while the user is still opening the page."""

    def work() -> None:
        for ref in json.loads(_answer(watcher, history_views.board)).get("refs", [])[:1]:
            _answer(watcher, history_views.overview, ref)

    threading.Thread(target=work, daemon=True).start()


def listen(app: Flask, host: str, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        # Werkzeug would exit by itself if it could not bind.
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as bound:
            return make_server(host, bound.getsockname()[1], app, threaded=True, fd=bound.fileno())
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise BenchlogError(f"cannot listen on {host}:{port} ({cause}); give another --port or --host.") from None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def own_hosts(bound: str, allowed: Collection[str]) -> Callable[[str], bool]:
    """Beyond loopback any bare address is the board's own, since only a name can be pointed elsewhere."""
    is_open = not is_loopback(bound)
    names = {name.lower() for name in (bound, *allowed, socket.gethostname() if is_open else "")} - {""}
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
