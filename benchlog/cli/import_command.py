"""`benchlog import`: runs from files."""

from argparse import ArgumentParser, Namespace

from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.errors import BenchlogError
from benchlog.importers import jsonl
from benchlog.importers.source import open_source
from benchlog.model import counted
from benchlog.report.table import plain
from benchlog.store import writing
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE", help="what export printed; - is standard input")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    files = []
    workspace = Workspace.find()
    with workspace.writing() as store:
        for path in arguments.paths:
            try:
                with open_source(path) as source:
                    added = writing.add_all(store, jsonl.read(source), workspace.config)
            except BenchlogError as error:
                say(str(error))
                files.append({"path": path, "error": str(error)})
                continue
            files.append({"path": path, "added": added.new, "known": added.known})
            if not arguments.json:
                known = f"; {added.known:,} already here" if added.known else ""
                print(plain(f"{source.name}: {counted(added.new, 'run')} imported{known}."))
    if arguments.json:
        print_json({"files": files})
    return 2 if any("error" in file for file in files) else 0
