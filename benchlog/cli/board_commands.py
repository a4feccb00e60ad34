"""`benchlog serve` and `site`: the board, from a server or as static files."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchlog.api.store_view import browse
from benchlog.board import site_writer
from benchlog.board.site_data import Publication
from benchlog.cli.options import add_flag, add_number
from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.model.text import counted
from benchlog.workspace import Workspace


def add_serve_options(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    add_number(parser, "--port", 6226, "0 picks a free one (6226)")
    parser.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="another name of the board")
    add_flag(parser, "--no-pull", "do not keep up to date from INFLUXDB_HOST")


def run_serve(arguments: Namespace) -> int:
    from benchlog.api.store_watcher import Watcher  # These load Flask and requests, which `site` does without.
    from benchlog.board import server
    from benchlog.grafana.server import is_plain_address

    workspace, host = Workspace.find(), arguments.host or "0.0.0.0"
    password, grafana = os.environ.get("BENCHLOG_BOARD_PASSWORD", "").strip(), os.environ.get("GRAFANA_URL", "").strip()
    if not server.is_loopback(host) and not password:
        raise BenchlogError(
            f"{host} is beyond loopback, where anyone could read the board; "
            "set BENCHLOG_BOARD_PASSWORD, or leave out --host."
        )
    watcher = Watcher(workspace, pulls=not arguments.no_pull)
    own_hosts = server.own_hosts(host, arguments.allow_host)
    app = server.application(watcher, own_hosts, password, grafana.rstrip("/") if is_plain_address(grafana) else "")
    listening = server.listen(app, host, arguments.port)
    in_address = f"[{host}]" if ":" in host else host
    address = f"http://{in_address}:{listening.effective_port}/"
    print(f"The board of {workspace.folder} is at {address} (Ctrl-C stops it)", flush=True)
    if watcher.server:
        print(f"It keeps up to date from InfluxDB at {watcher.server.address}.", flush=True)
    watcher.start()
    server.judge_ahead(watcher)
    listening.run()
    return 0


def add_site_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    kept = f"how many runs of each series keep their samples, curves and kernels ({site_writer.RUNS})"
    add_number(parser, "--runs", site_writer.RUNS, kept)


def run_site(arguments: Namespace) -> int:
    workspace = Workspace.find()
    publication = Publication(workspace.root, secrets.shares_source(os.environ))
    with browse(workspace) as browser:
        pages = site_writer.write(browser, arguments.folder, arguments.runs, publication)
    print(f"Wrote the board with {counted(pages, 'run')}; open {(arguments.folder.resolve() / 'index.html').as_uri()}")
    return 0
