"""`benchlog grafana`: the Compose stack's files, or the dashboards on an existing Grafana."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchlog.api.dashboard_source import influx_settings
from benchlog.cli import options
from benchlog.cli.options import add_flag, add_number
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.grafana import server, stack_files
from benchlog.grafana.server import Grafana, is_plain_address
from benchlog.grafana.stack_files import BOARD_URL
from benchlog.model.text import counted

_DONE = {"create": "Created", "update": "Updated", "keep": "Kept"}


def add_grafana_options(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    init = actions.add_parser("init", help="write docker-compose.yml and the dashboards into a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    add_flag(init, "--force", "replace files that differ")
    push = actions.add_parser("push", help="install the dashboards on the Grafana at GRAFANA_URL, with GRAFANA_TOKEN")
    push.add_argument("folder", type=Path, nargs="?", metavar="DIR", help='restore what "pull" saved there instead')
    pull = actions.add_parser("pull", help="save all dashboards of the Grafana at GRAFANA_URL as files")
    pull.add_argument("folder", type=Path, metavar="DIR")
    for action in (push, pull):
        action.add_argument("--url", default="", help="instead of GRAFANA_URL")
    push.add_argument("--influxdb-url", default="", metavar="URL", help="as Grafana reaches it, if not INFLUXDB_HOST")
    add_flag(push, "--dry-run", "say what would change")
    for action in (init, push):
        action.add_argument("--board-url", default=BOARD_URL, metavar="URL", help=f"for links to it ({BOARD_URL})")
        add_number(action, "--days", 0, "the time range that the dashboards open with")
    for action in (init, push, pull):
        options.add_json(action)


def run_grafana(arguments: Namespace) -> int:
    return {"init": _init, "push": _push, "pull": _pull}[arguments.action](arguments)


def _options(arguments: Namespace) -> stack_files.Options:
    if not is_plain_address(arguments.board_url):
        raise BenchlogError(f"--board-url is odd, or holds a login; give it like {BOARD_URL}.")
    return stack_files.Options(arguments.board_url, arguments.days)


def _pull(arguments: Namespace) -> int:
    written = [str(path) for path in server.pull_saved(Grafana(os.environ, arguments.url), arguments.folder)]
    if arguments.json:
        print_json({"written": written})
    else:
        print(f'Saved {counted(len(written), "dashboard")}. "benchlog grafana push {arguments.folder}" restores them.')
    return 0


def _init(arguments: Namespace) -> int:
    written = stack_files.write(arguments.folder, _options(arguments), force=arguments.force)
    if arguments.json:
        print_json({"written": written})
    else:
        print(f'Wrote {counted(len(written), "file")}. In {arguments.folder}, run "docker compose up -d".')
        print(f"Grafana is then at http://localhost:3000, and the board at {BOARD_URL}.")
        print('"docker compose run --rm secrets show" prints their passwords, and the variables for CI.')
    return 0


def _push(arguments: Namespace) -> int:
    grafana = Grafana(os.environ, arguments.url, arguments.dry_run)
    host = {"INFLUXDB_HOST": arguments.influxdb_url} if arguments.influxdb_url else {}
    steps = []
    if arguments.folder:
        work = server.push_saved(grafana, arguments.folder)
        url = f"{grafana.url}/dashboards"
    else:
        influx = influx_settings({**os.environ, **host})
        work = server.install(grafana, influx, _options(arguments))
        url = f"{grafana.url}/d/benchlog-status"
    for action, what in work:
        steps.append({"action": action, "what": what})
        if not arguments.json:
            print(f"Would {action} {what}." if arguments.dry_run else f"{_DONE[action]} {what}.", flush=True)
    if arguments.json:
        print_json({"dry_run": arguments.dry_run, "steps": steps, "url": url})
    elif not arguments.dry_run:
        print(f"Open {url}")
    return 0
