"""`benchlog changes` and `compare`: what the stored history says of a series, or of two commits."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence

from benchlog.api.history import History
from benchlog.cli import options
from benchlog.cli.options import add_flag, add_text
from benchlog.cli.output import print_json, say, show
from benchlog.model.plain import plain
from benchlog.model.text import counted, storable
from benchlog.report import history_text
from benchlog.report.terminal import Advice, Table


def add_changes_options(parser: ArgumentParser) -> None:
    options.add_series(parser)
    add_text(parser, "--ref", "whose history (the main ref's)")
    options.add_since(parser)
    purposes = parser.add_mutually_exclusive_group()
    add_flag(purposes, "--by-commit", "an entry for each commit: open, accepted or fixed")
    add_flag(purposes, "--annotate", "also mark them on the Grafana at GRAFANA_URL")
    options.add_formats(parser)


def run_changes(arguments: Namespace) -> int:
    history, asked = History(), options.given(arguments, *options.SERIES, "ref", "since")
    if arguments.by_commit:
        entries = history.changes_by_commit(**asked)
        _print_changes(entries, history_text.by_commit(entries), arguments)
        return 0
    grafana = None
    if arguments.annotate:
        from benchlog.grafana.server import Grafana  # Only this option needs the dashboards' code.

        grafana = Grafana(os.environ)
    changes = history.changes(**asked)
    _print_changes(changes, history_text.of_changes(changes), arguments)
    if grafana:
        added = 0
        for change in changes:
            identity = repr((*change.key, change.commit))
            added += grafana.annotate(change.benchmark, change.time, history_text.sentence(change), identity)
        say(f"added {counted(added, 'annotation')} to {grafana.url}.")
    return 0


def _print_changes(found: Sequence[object], in_words: Iterable[Table | Advice], arguments: Namespace) -> None:
    if arguments.json:
        print_json(plain(found))
    elif found:
        show(in_words, arguments.markdown)
    else:
        show([f"No series of {arguments.ref or 'the main ref'} has changed level."])


def add_compare_options(parser: ArgumentParser) -> None:
    for side in ("before", "after"):
        parser.add_argument(side, type=storable, help="a commit, a ref or a run's id")
    options.add_series(parser)
    options.add_formats(parser)


def run_compare(arguments: Namespace) -> int:
    comparison = History().compare(arguments.before, arguments.after, **options.given(arguments, *options.SERIES))
    if arguments.json:
        print_json(plain(comparison))
    else:
        show(history_text.of_comparison(comparison, arguments.before, arguments.after), arguments.markdown)
    return 0
