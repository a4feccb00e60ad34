"""`benchlog changes`: the commits at which a series changed level."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api.history import History
from benchlog.cli import options
from benchlog.cli.output import print_advice, print_json, print_table, say
from benchlog.grafana.remote.annotations import annotate
from benchlog.grafana.remote.grafana_api import Grafana
from benchlog.model.plain import plain
from benchlog.model.text import counted, printable
from benchlog.report.text import change_text, regression_text


def add_arguments(parser: ArgumentParser) -> None:
    options.add_series(parser, "device", "machine")
    parser.add_argument("--ref", type=options.name, default="", help="whose history (the main ref's)")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    purposes = parser.add_mutually_exclusive_group()
    purposes.add_argument("--by-commit", action="store_true", help="an entry for each commit: open, accepted or fixed")
    purposes.add_argument("--annotate", action="store_true", help="also mark them on the Grafana at GRAFANA_URL")
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
    if arguments.by_commit:
        return _by_commit(arguments)
    grafana = Grafana(os.environ) if arguments.annotate else None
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
        added = sum(
            annotate(
                grafana, change.benchmark, change.time, change_text.sentence(change), repr((*change.key, change.commit))
            )
            for change in changes
        )
        say(f"added {counted(added, 'annotation')} to {grafana.url}.")
    return 0


def _by_commit(arguments: Namespace) -> int:
    entries = History().changes_by_commit(**options.series(arguments), ref=arguments.ref, since=arguments.since)
    if arguments.json:
        print_json(plain(entries))
    elif entries:
        print_table(
            regression_text.HEADER, regression_text.rows(entries), regression_text.NAME_COLUMNS, arguments.markdown
        )
        print_advice(regression_text.advice(entries), arguments.markdown)
    else:
        _say_none(arguments.ref)
    return 0


def _say_none(ref: str) -> None:
    print(printable(f"No series of {ref or 'the main ref'} has changed level."))
