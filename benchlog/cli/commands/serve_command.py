"""`benchlog serve`: the board."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api.board_data.watcher import Watcher
from benchlog.board import server
from benchlog.cli import options
from benchlog.errors import BenchlogError
from benchlog.grafana.remote.grafana_api import is_plain_address
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=options.whole_number, default=6226, help="0 picks a free one (6226)")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="another name that the board goes by"
    )
    parser.add_argument("--no-pull", action="store_true", help="do not keep up to date from INFLUXDB_HOST")


def run(arguments: Namespace) -> int:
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
    address = f"http://{f'[{host}]' if ':' in host else host}:{listening.effective_port}/"
    print(f"The board of {workspace.folder} is at {address} (Ctrl-C stops it)", flush=True)
    if watcher.server:
        print(f"It keeps up to date from InfluxDB at {watcher.server.address}.", flush=True)
    watcher.start()
    server.judge_ahead(watcher)
    listening.run()
    return 0
