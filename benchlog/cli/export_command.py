"""`benchlog export`: runs as JSON Lines."""

from argparse import ArgumentParser, Namespace

from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.report import jsonl
from benchlog.store import reading
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--samples", action="store_true", help="with every sample and curve")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    with Workspace.find().reading() as store:
        for each in reading.find(
            store, options.selection(arguments), since=arguments.since, with_samples=arguments.samples
        ):
            for line in jsonl.lines(each):
                print_json(line)
    return 0
