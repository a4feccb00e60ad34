"""`benchlog prune`: makes the store smaller."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.model.text import counted
from benchlog.store import outbox
from benchlog.store.pruning import prune
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--older-than", type=options.moment, metavar="WHEN", help="a date, or an age like 90d")
    parser.add_argument("--keep", type=options.whole_number, metavar="N", help="spare the newest N of each kind")
    parser.add_argument("--samples-only", action="store_true", help="remove samples and curves, and keep the values")
    parser.add_argument("--force", action="store_true", help="also runs that InfluxDB has not taken")
    parser.add_argument("--dry-run", action="store_true", help="only count")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    if arguments.older_than is None and arguments.keep is None and not arguments.id:
        raise BenchlogError("prune needs to know what to remove; give --older-than 90d, --keep 100 or --id.")
    with Workspace.find().writing() as store:
        has_server = outbox.has_server(store) or bool(os.environ.get("INFLUXDB_HOST"))
        pruned = prune(
            store,
            options.selection(arguments),
            before=arguments.older_than,
            keep=arguments.keep or 0,
            samples_only=arguments.samples_only,
            spare_undelivered=has_server and not arguments.force,
            dry_run=arguments.dry_run,
        )
    if arguments.json:
        print_json(asdict(pruned))
        return 0
    verb = "Would remove" if arguments.dry_run else "Removed"
    print(f"{verb} {'the samples of ' * arguments.samples_only}{counted(pruned.runs, 'run')}.")
    if pruned.spared:
        print(f'Kept {counted(pruned.spared, "run")} that InfluxDB has not taken; run "benchlog push", or add --force.')
    return 0
