"""`benchlog import`: runs from files."""

import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from typing import Any

from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.config.suite import Pattern
from benchlog.errors import BenchlogError
from benchlog.importers import formats
from benchlog.importers.opening import files_in, open_source
from benchlog.importers.reader import Given
from benchlog.importers.source import Source
from benchlog.judging import lineage
from benchlog.model.runs import MAIN_REFS, NewRun
from benchlog.model.text import counted, printable
from benchlog.record.identity import identify
from benchlog.report.imports import Understood
from benchlog.store import writing
from benchlog.store.database import Store
from benchlog.workspace import Workspace

_PROGRESS_SECONDS = 2
_OF_THE_CHECKOUT = ("ref", "run", "attempt", "head", "base", "base_ref", "repository")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files or folders; - is standard input")
    parser.add_argument("--format", choices=formats.NAMES, default="", help="in place of what the content suggests")
    for name in ("commit", "ref", "machine", "device"):
        parser.add_argument(
            f"--{name}", type=options.name, default="", help=f"the runs' {name}, whatever the file says"
        )
    parser.add_argument("--time", type=options.date, help="the runs' time, whatever the file says")
    parser.add_argument(
        "--name", type=options.name, default="", help="a log's or a wide CSV's benchmark; else a prefix"
    )
    parser.add_argument(
        "--pattern", type=_pattern, action="append", default=[], metavar="METRIC=TEXT", help='such as "step=took {} ms"'
    )
    parser.add_argument("--better", choices=("lower", "higher"), help="in place of what the units suggest")
    parser.add_argument("--dates", choices=("dmy", "mdy"), help="how a CSV writes 01/02/2026")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a CSV's decimal mark, . or ,")
    parser.add_argument("--dry-run", action="store_true", help="show what was understood, and store nothing")
    options.add_json(parser)


def _pattern(text: str) -> tuple[str, Pattern]:
    metric, _, rest = options.name(text).partition("=")
    try:
        if not metric.strip() or not rest or "{}" in metric:
            raise ValueError('begin it with the name of a metric, as in "step_wall=step in {} ms"')
        return metric.strip(), Pattern(text=rest) if "{}" in rest else Pattern(regex=rest)
    except ValueError as error:
        raise ArgumentTypeError(f'"{text}": {error}') from None


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    given, understood = _given(workspace, arguments), Understood()
    files: list[dict[str, Any]] = []
    with nullcontext() if arguments.dry_run else workspace.writing() as store:
        for path in arguments.paths:
            progress, names = _Progress(path), files_in(path)
            own = [_import(name, given, workspace, store, progress, understood) for name in names]
            files += own or [_refused(path, BenchlogError(f"{path} holds no file of results; check the path."))]
            _tell("standard input" if path == "-" else path, [each for each in own if "error" not in each], arguments)
    if arguments.json:
        print_json({"files": files} | ({"series": understood.as_json()} if arguments.dry_run else {}))
    elif arguments.dry_run:
        print(understood.for_terminal())
    return 2 if any("error" in file for file in files) else 0


def _given(workspace: Workspace, arguments: Namespace) -> Given:
    fields = {
        name: value for name in ("commit", "ref", "machine", "device", "time") if (value := getattr(arguments, name))
    }
    if commit := lineage.git_commit(workspace.git, arguments.commit):
        checkout = identify(str(workspace.root))
        known = {name: checkout[name] for name in _OF_THE_CHECKOUT if checkout[name] and commit == checkout["commit"]}
        fields = known | fields | {"commit": commit, "commit_time": lineage.git_time(workspace.git, commit)}
    elif arguments.commit == "HEAD":
        raise BenchlogError("git has no HEAD here; give --commit the commit's hash.")
    usual = lineage.default_ref(workspace.git) or MAIN_REFS[0]
    from_suite = (
        workspace.config.about(arguments.name).patterns if arguments.name and arguments.format in ("", "log") else {}
    )
    settings = {name: getattr(arguments, name) for name in ("format", "name", "better", "dates", "decimal")}
    return Given(
        **settings,
        patterns=dict(arguments.pattern) or from_suite,
        fields=fields,
        usual_ref=workspace.config.base or usual,
    )


class _Progress:
    def __init__(self, path: str) -> None:
        self._path, self._runs, self._next = path, 0, time.monotonic() + _PROGRESS_SECONDS

    def count(self, source: Source) -> None:
        self._runs += 1
        if time.monotonic() > self._next:
            self._next = time.monotonic() + _PROGRESS_SECONDS
            say(f"{counted(self._runs, 'run')} so far, at {source.share_read():.0%} of {source.name}")


def _import(
    path: str, given: Given, workspace: Workspace, store: Store | None, progress: _Progress, understood: Understood
) -> dict[str, Any]:
    def runs() -> Iterator[NewRun]:
        for each in formats.read(source):
            progress.count(source)
            machine = each.machine if source.format == formats.OWN else workspace.config.machine(each.machine)
            found = each if machine == each.machine else replace(each, machine=machine)
            if store is None:
                understood.add(found)
            yield found

    try:
        with open_source(path) as source:
            source.given = given
            if store is None:
                added = writing.Added(sum(1 for _ in groupby(runs(), lambda run: run.id)), 0)
            else:
                added = writing.add_all(store, runs(), workspace.config)
    except BenchlogError as error:
        return _refused(path, error)
    return {"path": path, "added": added.new, "known": added.known, "format": source.format, "notes": source.notes}


def _refused(path: str, error: BenchlogError) -> dict[str, Any]:
    say(str(error))
    return {"path": path, "error": str(error)}


def _tell(name: str, files: list[dict[str, Any]], arguments: Namespace) -> None:
    """One line for a whole folder."""
    for note in dict.fromkeys(note for each in files for note in each["notes"]):
        say(f"{name}: {note}.")
    if files and not arguments.json:
        new, known = (sum(each[key] for each in files) for key in ("added", "known"))
        kinds = ", ".join(dict.fromkeys(each["format"] for each in files if each["format"] not in ("", formats.OWN)))
        done = "understood, and none stored" if arguments.dry_run else "imported"
        done += f"; {known:,} already here" * bool(known)
        print(printable(f"{name}{kinds and f' ({kinds})'}: {counted(new, 'run')} {done}."))
