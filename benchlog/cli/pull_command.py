"""`benchlog pull`: the team's history, from InfluxDB's summaries."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.cli import options, remote
from benchlog.cli.output import print_json, say
from benchlog.influx.pull import pull
from benchlog.model import counted
from benchlog.workspace import Workspace

_TAGS = ("benchmark", "device", "machine", "ref")


def add_arguments(parser: ArgumentParser) -> None:
    for tag in _TAGS:
        parser.add_argument(f"--{tag}", type=options.name, default="", help=f"only runs with exactly this {tag}")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    server = remote.connect()
    with Workspace.find().writing() as store:
        pulled = pull(store, server, {tag: getattr(arguments, tag) for tag in _TAGS}, arguments.since)
    if pulled.skipped:
        say(f"skipped {counted(pulled.skipped, 'row')} of benchlog_summary that benchlog did not write.")
    if arguments.json:
        print_json(asdict(pulled))
    else:
        print(f"Found {counted(pulled.seen, 'run')} at {server.settings.address}; {pulled.added:,} new here.")
    return 0
