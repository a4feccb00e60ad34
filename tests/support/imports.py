"""Imports in this process, for tests that try many files."""

from benchlog.importers import formats
from benchlog.importers.opening import files_in, open_source
from benchlog.importers.reader import Given
from benchlog.store import reading, writing
from benchlog.store.database import open_store
from benchlog.store.lookup import Lookup
from tests.support.project import REPOSITORY

RECORDED = REPOSITORY / "tests/importers/recorded"


def imported(path, content=None, **given):
    """The runs as the store has them."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_store(None) as store:
        for name in files_in(str(path)):
            with open_source(name) as source:
                source.given = Given(**given)
                writing.add_all(store, formats.read_in_bulk(source, Lookup(store)))
        return list(reading.find(store, reading.Selection(), with_samples=True))


def metrics(runs):
    return {(run.benchmark, metric.name): metric for run in runs for metric in run.metrics}


def figures(runs):
    return {key: (metric.value, metric.unit, metric.better) for key, metric in metrics(runs).items()}
