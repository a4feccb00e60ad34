"""`benchlog site`: the board as static files."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchlog.api.board_data.store_view import browse
from benchlog.board.site import site_writer
from benchlog.board.site.publication import Publication
from benchlog.cli import options
from benchlog.model import secrets
from benchlog.model.text import counted
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--runs",
        type=options.whole_number,
        default=site_writer.RUNS,
        metavar="N",
        help=f"how many runs of each series keep their samples, curves and kernels ({site_writer.RUNS})",
    )


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    publication = Publication(workspace.root, secrets.shares_source(os.environ))
    with browse(workspace) as browser:
        pages = site_writer.write(browser, arguments.folder, arguments.runs, publication)
    print(f"Wrote the board with {counted(pages, 'run')}; open {(arguments.folder.resolve() / 'index.html').as_uri()}")
    return 0
