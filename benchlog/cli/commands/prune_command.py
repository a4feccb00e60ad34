"""`benchlog prune`: makes the store smaller."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.api.commands.stored_runs import Pruned, prune, prune_cache
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.model.figures import amount
from benchlog.model.text import counted
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--older-than", type=options.moment, metavar="WHEN", help="a date, or an age like 90d")
    parser.add_argument("--keep", type=options.whole_number, metavar="N", help="spare the newest N of each kind")
    parser.add_argument("--samples-only", action="store_true", help="remove samples and curves, and keep the values")
    parser.add_argument("--cache", action="store_true", help="empty the cache of other commits' packages and builds")
    parser.add_argument("--force", action="store_true", help="also runs that InfluxDB has not taken")
    parser.add_argument("--dry-run", action="store_true", help="only count")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    has_runs = arguments.older_than is not None or arguments.keep is not None or bool(arguments.id)
    if not has_runs and not arguments.cache:
        raise BenchlogError("prune needs to know what to remove; give --older-than 90d, --keep 100, --id or --cache.")
    workspace, pruned, freed = Workspace.find(), Pruned(0, 0), 0
    if has_runs:
        chosen = {name: getattr(arguments, name) for name in ("older_than", "samples_only", "force", "dry_run")}
        pruned = prune(workspace, options.selection(arguments), keep=arguments.keep or 0, **chosen)
    if arguments.cache or arguments.older_than is not None:
        freed = prune_cache(workspace, None if arguments.cache else arguments.older_than, arguments.dry_run)
    if arguments.json:
        print_json(asdict(pruned) | ({"cache_bytes": freed} if freed or arguments.cache else {}))
        return 0
    verb = "Would remove" if arguments.dry_run else "Removed"
    if has_runs:
        print(f"{verb} {'the samples of ' if arguments.samples_only else ''}{counted(pruned.runs, 'run')}.")
    if freed or arguments.cache:
        print(f"{verb} {amount(freed, 'B')} of cached packages and builds.")
    if pruned.spared:
        print(f'Kept {counted(pruned.spared, "run")} that InfluxDB has not taken; run "benchlog push", or add --force.')
    return 0
