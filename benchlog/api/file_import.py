"""Imports files of results into the store."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.importers import detection
from benchlog.importers.reader import Given as Given
from benchlog.importers.source import files_in, open_source
from benchlog.judging.sources import collected_later
from benchlog.model import progress
from benchlog.model.redaction import redacted
from benchlog.model.runs import MAIN_REFS, NewRun
from benchlog.model.text import counted
from benchlog.store.database import Store
from benchlog.store.run_reader import Lookup
from benchlog.store.tables import bulk_writer, run_writer
from benchlog.workspace import Workspace

FORMATS, OWN_FORMAT = detection.NAMES, detection.OWN
_OF_THE_CHECKOUT = ("ref", "run", "attempt", "head", "base", "base_ref", "repository")


@dataclass(frozen=True)
class Imported:
    path: str
    added: int
    known: int
    """Runs that the store had already."""
    format: str
    notes: list[str]


@dataclass(frozen=True)
class Refused:
    path: str
    error: str


def import_paths(
    workspace: Workspace,
    paths: Sequence[str],
    given: Given,
    instead_of_storing: Callable[[NewRun], None] | None = None,
) -> Iterator[tuple[str, list[Imported | Refused]]]:
    """Yield each path, which may be a folder, with what became of its files. A file with a fault adds nothing."""
    given = _completed(workspace, given)
    with workspace.reading() if instead_of_storing else workspace.writing() as store:
        for path in paths:
            files = [_import(workspace, store, name, given, instead_of_storing) for name in files_in(path)]
            progress.clear()
            yield path, files or [Refused(path, f"{path} holds no file of results; check the path.")]


def _completed(workspace: Workspace, given: Given) -> Given:
    """Return the options with what git and the config know of the commit and the benchmark that the user named."""
    fields: Mapping[str, Any] = given.fields
    git = workspace.git()
    if commit := git.commit(fields.get("commit", "")):
        checkout = workspace.checkout()
        known = {name: checkout[name] for name in _OF_THE_CHECKOUT if checkout[name] and commit == checkout["commit"]}
        fields = {**known, **fields, "commit": commit, "commit_time": git.time(commit)}
    elif fields.get("commit") == "HEAD":
        raise BenchlogError("git has no HEAD here; give --commit the commit's hash.")
    patterns = given.patterns
    if not patterns and given.name and given.format in ("", "log"):
        patterns = workspace.config.about(given.name).patterns
    usual_ref = workspace.config.base or git.default_branch() or MAIN_REFS[0]
    alias = functools.cache(workspace.config.machine)
    return replace(given, fields=fields, patterns=patterns, usual_ref=usual_ref, machine_alias=alias)


def _import(
    workspace: Workspace,
    store: Store,
    path: str,
    given: Given,
    on_run: Callable[[NewRun], None] | None,
) -> Imported | Refused:
    def runs() -> Iterator[NewRun]:
        for count, run in enumerate(detection.read(source, Lookup(store)), 1):
            if progress.is_due():
                progress.show(f"{counted(count, 'run')} so far, at {source.share_read():.0%} of {source.name}")
            yield run

    try:
        with open_source(path) as source, collected_later():
            source.given = given
            if on_run:
                added = bulk_writer.Added(_shown(runs(), on_run), 0)
            else:
                added = run_writer.add_all(store, runs(), workspace.config)
    except BenchlogError as error:
        return Refused(path, str(error))
    return Imported(path, added.new, added.known, source.format, source.notes)


def _shown(runs: Iterator[NewRun], show: Callable[[NewRun], None]) -> int:
    """Pass the runs on to be shown, and return how many there are. Several in a row may be parts of one run."""
    count = 0
    for _, parts in groupby(runs, lambda run: run.id):
        count += 1
        for part in parts:
            show(redacted(part))
    return count
