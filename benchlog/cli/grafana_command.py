"""`benchlog grafana`: the Compose stack's files, or the dashboards on an existing Grafana."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchlog.api.grafana import influx_settings
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.grafana import files
from benchlog.grafana.client import Grafana
from benchlog.grafana.install import install
from benchlog.model.text import counted

_DONE = {"create": "Created", "update": "Updated", "keep": "Kept"}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    init = actions.add_parser("init", help="write docker-compose.yml and the dashboards into a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--force", action="store_true", help="replace files that differ")
    push = actions.add_parser("push", help="install the dashboards on the Grafana at GRAFANA_URL, with GRAFANA_TOKEN")
    push.add_argument("--url", default="", help="instead of GRAFANA_URL")
    push.add_argument("--influxdb-url", default="", metavar="URL", help="as Grafana reaches it, if not INFLUXDB_HOST")
    push.add_argument("--dry-run", action="store_true", help="say what would change")
    for action in (init, push):
        options.add_json(action)


def run(arguments: Namespace) -> int:
    return _init(arguments) if arguments.action == "init" else _push(arguments)


def _init(arguments: Namespace) -> int:
    written = files.write(arguments.folder, force=arguments.force)
    if arguments.json:
        print_json({"written": written})
    else:
        print(f"Wrote {counted(len(written), 'file')}. In {arguments.folder}, copy .env.example to .env, change its")
        print('passwords and run "docker compose up -d". Grafana is then at http://localhost:3000.')
    return 0


def _push(arguments: Namespace) -> int:
    grafana = Grafana(os.environ, arguments.url)
    host = {"INFLUXDB_HOST": arguments.influxdb_url} if arguments.influxdb_url else {}
    steps = []
    for action, what in install(grafana, influx_settings({**os.environ, **host}), dry_run=arguments.dry_run):
        steps.append({"action": action, "what": what})
        if not arguments.json:
            print(f"Would {action} {what}." if arguments.dry_run else f"{_DONE[action]} {what}.", flush=True)
    url = f"{grafana.url}/d/benchlog-overview"
    if arguments.json:
        print_json({"dry_run": arguments.dry_run, "steps": steps, "url": url})
    elif not arguments.dry_run:
        print(f"Open {url}")
    return 0
