"""`benchlog pull`: the team's history, from InfluxDB's summaries."""

from argparse import ArgumentParser, Namespace

from benchlog.api.commands import push_and_pull
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.model.text import counted
from benchlog.workspace import Workspace

_TAGS = ("benchmark", "device", "machine", "ref")


def add_arguments(parser: ArgumentParser) -> None:
    for tag in _TAGS:
        parser.add_argument(f"--{tag}", type=options.name, default="", help=f"only runs with exactly this {tag}")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    parser.add_argument(
        "--backfill", action="store_true", help="make runs and summaries of the rows of tinygrad's bench_log.py"
    )
    parser.add_argument("--samples", action="store_true", help="with every sample, curve, profile and inspection")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    server, workspace, problem = push_and_pull.connect(), Workspace.find(), ""
    tags = {tag: getattr(arguments, tag) for tag in _TAGS}
    if arguments.backfill:
        pulled, problem = push_and_pull.pull_old_rows(workspace, server, tags, arguments.since)
    else:
        pulled = push_and_pull.pull(workspace, server, tags, arguments.since, arguments.samples)
    if problem:
        say(problem)
    if pulled.skipped:
        say(f"skipped {counted(pulled.skipped, 'row')} of benchlog_summary that benchlog did not write.")
    if arguments.json:
        print_json({"seen": pulled.seen, "added": pulled.added, "skipped": pulled.skipped})
    else:
        print(f"Found {counted(pulled.seen, 'run')} at {server.settings.address}; {pulled.added:,} new here.")
    return int(bool(problem))
