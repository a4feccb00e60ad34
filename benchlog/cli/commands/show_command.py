"""`benchlog show`: the latest runs."""

from argparse import ArgumentParser, Namespace

from benchlog.api.commands.stored_runs import latest
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.model.measurements import export
from benchlog.model.text import counted
from benchlog.report.text.run_text import describe
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--last", type=options.whole_number, default=20, metavar="N", help="how many runs (20)")
    parser.add_argument("--full", action="store_true", help="with all kernels and annotated source, as --id shows")
    parser.add_argument("--code", action="store_true", help="in full, and with inspected kernels' generated source")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    in_full = bool(arguments.id) or arguments.full or arguments.code
    listing = latest(Workspace.find(), options.selection(arguments), arguments.last, samples=in_full)
    if arguments.json:
        print_json([line for shown in listing.runs for line in export.lines(shown)])
    elif not listing.stored:
        print(f"No runs in {listing.folder} yet. Run your program with BENCHMARK_LOG=<a name> to record one.")
    elif not listing.matching:
        print(f'None of the {counted(listing.stored, "run")} matches. "benchlog show" alone lists the latest.')
    else:
        if left_out := listing.matching - len(listing.runs):
            print(f"({counted(left_out, 'earlier run')} left out; --last shows more)\n")
        details = {"in_full": in_full, "with_kernels": len(listing.runs) <= 3, "with_code": arguments.code}
        print("\n\n".join(describe(shown, **details) for shown in listing.runs))
    return 0
