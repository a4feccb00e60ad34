"""`benchlog changes` and `compare`: what the stored history says of a series, or of two commits."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api.history import History
from benchlog.cli import options
from benchlog.cli.output import print_advice, print_json, print_lines, print_table, say
from benchlog.model.plain import plain
from benchlog.model.text import counted, printable, short, storable
from benchlog.report import change_text, comparison_text


def add_changes_options(parser: ArgumentParser) -> None:
    options.add_series(parser, "device", "machine")
    parser.add_argument("--ref", type=storable, default="", help="whose history (the main ref's)")
    options.add_since(parser)
    purposes = parser.add_mutually_exclusive_group()
    purposes.add_argument("--by-commit", action="store_true", help="an entry for each commit: open, accepted or fixed")
    purposes.add_argument("--annotate", action="store_true", help="also mark them on the Grafana at GRAFANA_URL")
    options.add_formats(parser)


def run_changes(arguments: Namespace) -> int:
    if arguments.by_commit:
        return _by_commit(arguments)
    grafana = None
    if arguments.annotate:
        from benchlog.grafana.server import Grafana  # Only this option needs the dashboards' code.

        grafana = Grafana(os.environ)
    changes = History().changes(**options.series(arguments), ref=arguments.ref, since=arguments.since)
    if arguments.json:
        print_json(plain(changes))
    elif changes:
        print_table(
            change_text.HEADER,
            map(change_text.cells, changes),
            change_text.NAME_COLUMNS,
            as_markdown=arguments.markdown,
        )
        print_advice(change_text.bisect_advice(changes), arguments.markdown)
    else:
        _say_none(arguments.ref)
    if grafana:
        added = 0
        for change in changes:
            identity = repr((*change.key, change.commit))
            added += grafana.annotate(change.benchmark, change.time, change_text.sentence(change), identity)
        say(f"added {counted(added, 'annotation')} to {grafana.url}.")
    return 0


def _by_commit(arguments: Namespace) -> int:
    entries = History().changes_by_commit(**options.series(arguments), ref=arguments.ref, since=arguments.since)
    if arguments.json:
        print_json(plain(entries))
    elif entries:
        print_table(
            change_text.HEADER_BY_COMMIT,
            change_text.rows_by_commit(entries),
            change_text.NAME_COLUMNS_BY_COMMIT,
            arguments.markdown,
        )
        print_advice(change_text.advice_by_commit(entries), arguments.markdown)
    else:
        _say_none(arguments.ref)
    return 0


def _say_none(ref: str) -> None:
    print(printable(f"No series of {ref or 'the main ref'} has changed level."))


def add_compare_options(parser: ArgumentParser) -> None:
    for side in ("before", "after"):
        parser.add_argument(side, type=storable, help="a commit, a ref or a run's id")
    options.add_series(parser, "device", "machine")
    options.add_formats(parser)


def run_compare(arguments: Namespace) -> int:
    comparison = History().compare(arguments.before, arguments.after, **options.series(arguments))
    if arguments.json:
        print_json(plain(comparison))
        return 0
    before = _side(arguments.before, comparison.before, comparison.dirty[0])
    after = _side(arguments.after, comparison.after, comparison.dirty[1])
    print_lines([f"Before: {before}. After: {after}.", ""], arguments.markdown)
    print_table(
        comparison_text.HEADER,
        map(comparison_text.row, comparison.results),
        comparison_text.NAME_COLUMNS,
        as_markdown=arguments.markdown,
    )
    print_lines(["", *comparison_text.remarks(comparison)], arguments.markdown)
    return 0


def _side(name: str, commit: str, is_dirty: bool) -> str:
    at = "" if not commit or commit.startswith(name) else f" at {short(commit)}"
    edits = " with uncommitted changes" if is_dirty else ""
    return f"{short(name)}{at}{edits}"
