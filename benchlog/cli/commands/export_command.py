"""`benchlog export`: runs as JSON Lines or CSV, or their profiles for speedscope."""

import io
import sys
from argparse import ArgumentParser, Namespace

from benchlog.api.commands.stored_runs import exported, stream
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.report.files import speedscope, spreadsheet
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--samples", action="store_true", help="with every sample and curve")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument(
        "--format",
        choices=("jsonl", "csv", "speedscope"),
        default="jsonl",
        help="csv is for a spreadsheet, and speedscope has the profiles",
    )
    options.add_json(formats)


def run(arguments: Namespace) -> int:
    asked = (Workspace.find(), options.selection(arguments), arguments.since)
    if arguments.format == "csv":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        spreadsheet.write(stream(*asked, samples=arguments.samples), sys.stdout, with_samples=arguments.samples)
    elif arguments.format == "speedscope":
        print_json(speedscope.document(stream(*asked, samples=arguments.samples)))
    else:
        for text in exported(*asked, samples=arguments.samples):
            print(text, end="")
    return 0
