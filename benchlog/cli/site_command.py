"""`benchlog site`: the board as static files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchlog.board import site
from benchlog.board.context import ViewContext
from benchlog.cli import options
from benchlog.model.text import counted
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--runs",
        type=options.whole_number,
        default=site.RUNS,
        metavar="N",
        help=f"how many runs of each series get a page ({site.RUNS})",
    )


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    with workspace.reading() as store:
        pages = site.write(ViewContext(store, workspace.git, workspace.config), arguments.folder, arguments.runs)
    print(f"Wrote the board with {counted(pages, 'run')}; open {(arguments.folder.resolve() / 'index.html').as_uri()}")
    return 0
