"""`benchlog time`: the wall time, CPU time and peak memory of any command, or its instructions."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from benchlog.api.commands import suite_runs
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.model.measurements import export
from benchlog.model.results.notes import COUNT_CAVEAT
from benchlog.report.text.run_text import describe
from benchlog.workspace import Workspace

_LONGEST_NAME = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--name", type=options.name, default="", help="the benchmark (BENCHMARK_LOG, else the command)")
    parser.add_argument(
        "--warmup", type=options.whole_number, default=0, metavar="N", help="executions that do not count"
    )
    parser.add_argument("--repeats", type=options.whole_number, default=1, metavar="N", help="executions that do (1)")
    options.add_count(parser)
    options.add_json(parser)
    parser.add_argument("words", nargs=REMAINDER, metavar="-- COMMAND")


def run(arguments: Namespace) -> int:
    command = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not command or not arguments.repeats:
        raise BenchlogError('there is nothing to time; write it like "benchlog time --repeats 3 -- pytest -q".')
    usual = os.environ.get("BENCHMARK_LOG", "").strip() or " ".join([os.path.basename(command[0]), *command[1:]])
    name, workspace = arguments.name or options.name(usual[:_LONGEST_NAME]), Workspace.find()
    output = sys.stderr.fileno() if arguments.json else None
    status, timed = suite_runs.time_command(
        workspace, name, command, arguments.warmup, arguments.repeats, output, arguments.count
    )
    if timed and arguments.json:
        print_json(list(export.lines(timed)))
    elif timed and timed.metrics:
        print(describe(timed), file=sys.stderr)
        if arguments.count:
            print(COUNT_CAVEAT, file=sys.stderr)
    return status
