"""Reads series from the store, going back no further than asked, so that old history costs nothing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from benchlog.model.kernels import Inspection
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey
from benchlog.store import reading
from benchlog.store.database import Store
from benchlog.store.reading import Selection

MOST_RUNS = 200
"""Of one series, for a baseline."""
_POINT = 'runs.id, runs."commit", runs.commit_time, runs.time, runs.dirty, value, unit, better, method, warmup_cost'


@dataclass(frozen=True)
class HistoryRange:
    """A ref's history up to a place in it, less the commits that are known to come later."""

    ref: str
    until: tuple[float, float] = (math.inf, math.inf)
    """The commit time of the last commit, and then the start time of its first run, to order commits of one second."""
    last: str = ""
    later: frozenset[str] = frozenset()

    def holds(self, commit: str, commit_time: float, time: float) -> bool:
        is_last = bool(commit) and commit == self.last
        return commit not in self.later and (is_last or (commit_time, time) <= self.until)


def points(store: Store, key: SeriesKey, past: HistoryRange, most: int | None = MOST_RUNS) -> list[Point]:
    """The `ok` runs of a series, oldest first."""
    query = f"""
        SELECT {_POINT} FROM runs INDEXED BY runs_by_series CROSS JOIN metrics ON metrics.run = runs.key
        WHERE benchmark = ? AND name = ? AND device = ? AND machine = ? AND ref = ? AND commit_time <= ?
            AND status = 'ok'
        ORDER BY commit_time DESC, time DESC"""
    found: list[Point] = []
    for row in store.execute(query, (*key, past.ref, past.until[0])):
        if past.holds(row[1], row[2], row[3]):
            found.append(Point(*row))
            if len(found) == most:
                break
    return found[::-1]


def recent_series(store: Store, selection: Selection, past: HistoryRange, commits: int) -> list[set[SeriesKey]]:
    """The series that each of the last commits reported, oldest commit first."""
    where, values = selection.where()
    query = f"""
        SELECT runs."commit", commit_time, time, benchmark, name, device, machine
        FROM runs INDEXED BY runs_by_ref CROSS JOIN metrics ON metrics.run = runs.key
        WHERE ref = ? AND commit_time <= ? AND status = 'ok' AND runs."commit" != '' AND {where}
        ORDER BY commit_time DESC"""
    found: dict[str, set[SeriesKey]] = {}
    for commit, commit_time, time, *key in store.execute(query, (past.ref, past.until[0], *values)):
        if past.holds(commit, commit_time, time):
            if commit not in found and len(found) == commits:
                break
            found.setdefault(commit, set()).add(SeriesKey(*key))
    return list(found.values())[::-1]


def keys(store: Store, selection: Selection, ref: str) -> list[SeriesKey]:
    where, values = selection.where()
    query = f"""
        SELECT DISTINCT benchmark, name, device, machine FROM runs JOIN metrics ON metrics.run = runs.key
        WHERE ref = ? AND status = 'ok' AND {where} ORDER BY 1, 2, 3, 4"""
    return [SeriesKey(*row) for row in store.execute(query, (ref, *values))]


def has_ref(store: Store, ref: str) -> bool:
    return store.execute("SELECT 1 FROM runs WHERE ref = ? LIMIT 1", (ref,)).fetchone() is not None


def newest(store: Store, ref: str | None = None) -> Run | None:
    """The last run of a ref's last commit, or the run that began last of all."""
    if ref is None:
        row = store.execute("SELECT * FROM runs ORDER BY time DESC, key DESC LIMIT 1").fetchone()
    else:
        query = "SELECT * FROM runs WHERE ref = ? ORDER BY commit_time DESC, time DESC LIMIT 1"
        row = store.execute(query, (ref,)).fetchone()
    return reading.whole_run(store, row) if row else None


def beginning_with(store: Store, column: str, start: str) -> list[str]:
    """The value of `id` or `commit` that is `start`, or else up to two that begin so."""
    query = (
        f'SELECT DISTINCT "{column}" FROM runs WHERE "{column}" >= ?1 AND "{column}" < ?1 || char(1114111) ORDER BY 1'
    )
    found = [value for (value,) in store.execute(f"{query} LIMIT 2", (start,))]
    return found[:1] if start in found else found


def runs_of(store: Store, commit: str, selection: Selection | None = None) -> Iterator[Run]:
    """A commit's runs, oldest first."""
    where, values = (selection or Selection()).where()
    query = f'SELECT * FROM runs INDEXED BY runs_by_commit WHERE "commit" = ? AND {where} ORDER BY time, key'
    for row in store.execute(query, (commit, *values)).fetchall():
        yield reading.whole_run(store, row)


def place_of(store: Store, commit: str) -> tuple[float, float] | None:
    found = store.execute('SELECT min(commit_time), min(time) FROM runs WHERE "commit" = ?', (commit,)).fetchone()
    return None if found[0] is None else (found[0], found[1])


def inspections_of(store: Store, commit: str) -> list[Inspection]:
    found = store.execute('SELECT key FROM runs WHERE "commit" = ? ORDER BY time', (commit,)).fetchall()
    return [inspection for (key,) in found for inspection in reading.attached(store, key, Inspection)]
