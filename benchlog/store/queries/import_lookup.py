"""Answers what an import asks about the runs that are already here."""

import functools
from collections.abc import Sequence

from benchlog.model.measurements.runs import Run
from benchlog.store.database import Store, tuples
from benchlog.store.queries import run_reader

_RECENT_RUNS = 8


class Lookup:
    """Answers an import's questions about stored runs.

    It remembers its answers, so it is good until the store is next written.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = functools.lru_cache(maxsize=2000)(self._read_recent)

    def run_with_id(self, id: str) -> Run | None:
        return next((run.as_recorded() for run in run_reader.with_ids(self._store, [id])), None)

    def benchmarks(self) -> Sequence[str]:
        return [name for (name,) in tuples(self._store, "SELECT DISTINCT benchmark FROM runs", ())]

    def places(self, benchmark: str) -> Sequence[tuple[str, str]]:
        query = "SELECT device, machine FROM runs WHERE benchmark = ? GROUP BY 1, 2 ORDER BY max(commit_time) DESC"
        return list(tuples(self._store, query, (benchmark,)))

    def recent(self, benchmark: str, device: str, machine: str) -> Sequence[Run]:
        return self._recent(benchmark, device, machine)

    def _read_recent(self, benchmark: str, device: str, machine: str) -> Sequence[Run]:
        query = """SELECT * FROM runs WHERE key IN (
            SELECT key FROM runs INDEXED BY runs_by_series WHERE benchmark = ? AND device = ? AND machine = ?
            ORDER BY time DESC, key DESC LIMIT ?) ORDER BY time DESC, key DESC"""
        rows = self._store.execute(query, (benchmark, device, machine, _RECENT_RUNS)).fetchall()
        return [run_reader.whole_run(self._store, row) for row in rows]
