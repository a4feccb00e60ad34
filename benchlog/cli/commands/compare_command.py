"""`benchlog compare`: two commits, refs or runs, side by side."""

from argparse import ArgumentParser, Namespace

from benchlog.api.history import History
from benchlog.cli import options
from benchlog.cli.output import print_json, print_lines, print_table
from benchlog.model.plain import plain
from benchlog.model.text import short
from benchlog.report.text import comparison_text


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("before", "after"):
        parser.add_argument(side, type=options.name, help="a commit, a ref or a run's id")
    options.add_series(parser, "device", "machine")
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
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
    return f"{short(name)}{at}{' with uncommitted changes' if is_dirty else ''}"
