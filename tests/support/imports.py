"""Imports in this process, for tests that try many files."""

from benchlog.importers import detection
from benchlog.importers.reader import Given
from benchlog.importers.source import files_in, open_source
from benchlog.store import run_reader
from benchlog.store.database import open_store
from benchlog.store.run_reader import Lookup
from benchlog.store.tables import run_writer
from tests.support.project import REPOSITORY

RECORDED = REPOSITORY / "tests/importers/recorded"


def imported(path, content=None, **given):
    """The runs as the store has them."""
    with open_store(None) as store:
        add(store, path, content, **given)
        return runs_in(store)


def add(store, path, content=None, **given):
    """Returns how many runs were new, and the notes."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    new, said = 0, []
    for name in files_in(str(path)):
        with open_source(name) as source:
            source.given = Given(**given)
            new += run_writer.add_all(store, detection.read(source, Lookup(store))).new
            said += source.notes
    return new, "\n".join(said)


def runs_in(store):
    return list(run_reader.find(store, run_reader.Selection(), with_samples=True))


def notes(path, content=None, **given):
    with open_store(None) as store:
        return add(store, path, content, **given)[1]


def failed(runs):
    return [run.benchmark for run in runs if run.status == "failed"]


def values(runs, benchmark):
    return {metric: each.value for (name, metric), each in metrics(runs).items() if name == benchmark}


def metrics(runs):
    return {(run.benchmark, metric.name): metric for run in runs for metric in run.metrics}


def figures(runs):
    return {key: (metric.value, metric.unit, metric.better) for key, metric in metrics(runs).items()}
