"""`benchlog show`: the latest runs."""

from argparse import ArgumentParser, Namespace

from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.model import export
from benchlog.model.text import counted
from benchlog.report.runs import describe
from benchlog.store import reading
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--last", type=options.whole_number, default=20, metavar="N", help="how many runs (20)")
    parser.add_argument("--full", action="store_true", help="with all kernels and annotated source, as --id shows")
    parser.add_argument("--code", action="store_true", help="in full, and with inspected kernels' generated source")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    workspace, selection = Workspace.find(), options.selection(arguments)
    in_full = bool(selection.id) or arguments.full or arguments.code
    with workspace.reading() as store:
        runs = list(reading.find(store, selection, last=arguments.last, with_samples=in_full))
        matching, stored = reading.count(store, selection), reading.count(store, reading.Selection())
    if arguments.json:
        print_json([line for each in runs for line in export.lines(each)])
    elif not stored:
        print(f"No runs in {workspace.folder} yet. Run your program with BENCHMARK_LOG=<a name> to record one.")
    elif not matching:
        print(f'None of the {counted(stored, "run")} matches. "benchlog show" alone lists the latest.')
    else:
        if matching > len(runs):
            print(f"({counted(matching - len(runs), 'earlier run')} left out; --last shows more)\n")
        print(
            "\n\n".join(
                describe(each, in_full=in_full, with_kernels=len(runs) <= 3, with_code=arguments.code) for each in runs
            )
        )
    return 0
