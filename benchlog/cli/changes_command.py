"""`benchlog changes`: the commits at which a series changed level."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.cli import options
from benchlog.cli.output import print_json, print_table, say
from benchlog.errors import BenchlogError
from benchlog.grafana.annotations import annotate
from benchlog.grafana.client import Grafana
from benchlog.judging import checking as judging
from benchlog.judging import lineage
from benchlog.model.text import counted, printable
from benchlog.report import changes as report
from benchlog.store import history
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_series(parser, "device", "machine")
    parser.add_argument("--ref", type=options.name, default="", help="whose history (the main ref's)")
    parser.add_argument("--since", type=options.moment, default=0, metavar="WHEN", help="a date, or an age like 90d")
    parser.add_argument("--annotate", action="store_true", help="also mark them on the Grafana at GRAFANA_URL")
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    grafana = Grafana(os.environ) if arguments.annotate else None
    with workspace.reading() as store:
        ref = lineage.main_ref(store, workspace.git, arguments.ref or workspace.config.base)
        if arguments.ref and not history.has_ref(store, ref):
            raise BenchlogError(f'no run is of the ref "{ref}"; check --ref, or run "benchlog pull".')
        found = judging.changes(store, workspace.config, options.selection(arguments), ref)
    found = [change for change in found if change.first.commit_time >= arguments.since]
    if arguments.json:
        print_json(report.as_json(found))
    elif found:
        print_table(report.HEADER, map(report.cells, found), report.NAME_COLUMNS, as_markdown=arguments.markdown)
    else:
        print(printable(f"No series of {ref or 'these runs'} has changed level."))
    if grafana:
        added = sum(
            annotate(
                grafana,
                each.key.benchmark,
                each.first.time,
                report.sentence(each),
                repr((*each.key, each.first.commit)),
            )
            for each in found
        )
        say(f"added {counted(added, 'annotation')} to {grafana.url}.")
    return 0
