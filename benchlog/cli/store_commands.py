"""`benchlog show`, `export` and `prune`: the runs in the local store."""

import io
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.api.stored_runs import Pruned, Selection, exported, latest, prune, prune_cache, stream
from benchlog.cli import options
from benchlog.cli.options import add_flag, add_number, add_text
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.model import export
from benchlog.model.text import amount, counted
from benchlog.report import export_formats
from benchlog.report.run_text import describe
from benchlog.workspace import Workspace


def _add_selection(parser: ArgumentParser) -> None:
    options.add_series(parser)
    add_text(parser, "--ref", "only runs with this ref")
    add_text(parser, "--commit", "only runs of the commit that begins so")
    add_text(parser, "--id", "only the run whose id begins so")


def _selection(arguments: Namespace) -> Selection:
    return Selection(**options.given(arguments, *options.SERIES, "ref", "commit", "id"))


def add_show_options(parser: ArgumentParser) -> None:
    _add_selection(parser)
    add_number(parser, "--last", 20, "how many runs (20)")
    add_flag(parser, "--full", "with all kernels and annotated source, as --id shows")
    add_flag(parser, "--code", "in full, and with inspected kernels' generated source")
    options.add_json(parser)


def run_show(arguments: Namespace) -> int:
    in_full = bool(arguments.id) or arguments.full or arguments.code
    listing = latest(Workspace.find(), _selection(arguments), arguments.last, samples=in_full)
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


def add_export_options(parser: ArgumentParser) -> None:
    _add_selection(parser)
    add_flag(parser, "--samples", "with every sample and curve")
    options.add_since(parser)
    formats = parser.add_mutually_exclusive_group()
    uses = "csv is for a spreadsheet, and speedscope has the profiles"
    formats.add_argument("--format", choices=("jsonl", "csv", "speedscope"), default="jsonl", help=uses)
    options.add_json(formats)


def run_export(arguments: Namespace) -> int:
    asked = (Workspace.find(), _selection(arguments), arguments.since)
    if arguments.format == "csv":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        export_formats.write_csv(stream(*asked, samples=arguments.samples), sys.stdout, arguments.samples)
    elif arguments.format == "speedscope":
        print_json(export_formats.speedscope(stream(*asked, samples=arguments.samples)))
    else:
        for text in exported(*asked, samples=arguments.samples):
            print(text, end="")
    return 0


def add_prune_options(parser: ArgumentParser) -> None:
    _add_selection(parser)
    parser.add_argument("--older-than", type=options.moment, metavar="WHEN", help="a date, or an age like 90d")
    add_number(parser, "--keep", None, "spare the newest N of each kind")
    add_flag(parser, "--samples-only", "remove samples and curves, and keep the values")
    add_flag(parser, "--cache", "empty the cache of other commits' packages and builds")
    add_flag(parser, "--force", "also runs that InfluxDB has not taken")
    add_flag(parser, "--dry-run", "only count")
    options.add_json(parser)


def run_prune(arguments: Namespace) -> int:
    has_runs = arguments.older_than is not None or arguments.keep is not None or bool(arguments.id)
    if not has_runs and not arguments.cache:
        raise BenchlogError("prune needs to know what to remove; give --older-than 90d, --keep 100, --id or --cache.")
    workspace, pruned, freed = Workspace.find(), Pruned(0, 0), 0
    if has_runs:
        chosen = options.given(arguments, "older_than", "samples_only", "force", "dry_run")
        pruned = prune(workspace, _selection(arguments), keep=arguments.keep or 0, **chosen)
    if arguments.cache or arguments.older_than is not None:
        freed = prune_cache(workspace, None if arguments.cache else arguments.older_than, arguments.dry_run)
    if arguments.json:
        print_json(asdict(pruned) | ({"cache_bytes": freed} if freed or arguments.cache else {}))
        return 0
    verb = "Would remove" if arguments.dry_run else "Removed"
    if has_runs:
        part = "the samples of " if arguments.samples_only else ""
        print(f"{verb} {part}{counted(pruned.runs, 'run')}.")
    if freed or arguments.cache:
        print(f"{verb} {amount(freed, 'B')} of cached packages and builds.")
    if pruned.spared:
        print(f'Kept {counted(pruned.spared, "run")} that InfluxDB has not taken; run "benchlog push", or add --force.')
    return 0
