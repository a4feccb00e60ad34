"""`benchlog compare`: two commits, refs or runs, side by side."""

from argparse import ArgumentParser, Namespace

from benchlog.cli import options
from benchlog.cli.output import print_json, print_lines, print_table
from benchlog.errors import BenchlogError
from benchlog.judging import checking as judging
from benchlog.judging import lineage
from benchlog.model.runs import Run
from benchlog.model.text import short
from benchlog.report import comparison as report
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("before", "after"):
        parser.add_argument(side, type=options.name, help="a commit, a ref or a run's id")
    options.add_series(parser, "device", "machine")
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
    workspace, names = Workspace.find(), (arguments.before, arguments.after)
    with workspace.reading() as store:
        before, after = (judging.side(store, workspace.git, name, options.selection(arguments)) for name in names)
        found = judging.compare(store, before, after, lineage.main_ref(store, workspace.git, workspace.config.base))
    if not found.pairs:
        raise BenchlogError('"{}" and "{}" have no series in common; "benchlog show" lists the runs.'.format(*names))
    if arguments.json:
        print_json({"before": before[0].commit, "after": after[0].commit} | report.as_json(found))
        return 0
    print_lines([f"Before: {_side(names[0], before)}. After: {_side(names[1], after)}.", ""], arguments.markdown)
    print_table(report.HEADER, map(report.cells, found.pairs), report.NAME_COLUMNS, as_markdown=arguments.markdown)
    print_lines(["", *report.remarks(found)], arguments.markdown)
    return 0


def _side(name: str, runs: list[Run]) -> str:
    commit = "" if runs[0].commit.startswith(name) else short(runs[0].commit)
    return short(name) + (commit and f" at {commit}") + " with uncommitted changes" * any(run.dirty for run in runs)
