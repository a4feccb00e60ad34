"""Finds runs in the store."""

import functools
import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Row
from typing import TypeVar

from benchlog.model.kernels import Inspection, KernelTable
from benchlog.model.machine_names import hardware_of
from benchlog.model.profiles import Profile
from benchlog.model.runs import Curve, Run
from benchlog.model.text import matches
from benchlog.model.validation import typed
from benchlog.store.database import AMONG, Store, tuples
from benchlog.store.tables import curve_chunks, rows, sample_chunks, variants

T = TypeVar("T")
_PAGE = 200
_RECENT_RUNS = 8


@dataclass(frozen=True)
class Selection:
    """Which runs. An empty field matches all; `benchmark` may hold * and ?; `commit` and `id` may be prefixes.

    The name that a run was recorded under selects it too, so `b` has the runs of `b[BS=1]`.
    """

    benchmark: str = ""
    device: str = ""
    machine: str = ""
    ref: str = ""
    commit: str = ""
    id: str = ""

    def has_series(self, run: Run) -> bool:
        """Say whether the run's benchmark, device and machine are among those selected."""
        is_on_machine = self.machine in ("", run.machine, hardware_of(run.machine))
        is_named = self.has_benchmark(run.benchmark) or self.has_benchmark(run.recorded_name)
        return is_named and self.device in ("", run.device) and is_on_machine

    def has_benchmark(self, name: str) -> bool:
        return not self.benchmark or matches(name, self.benchmark)

    def of_benchmark(self, name: str) -> "Selection":
        return replace(self, benchmark=name)

    def where(self) -> tuple[str, list[str]]:
        patterns = {
            '"commit"': self.commit and f"{_literal(self.commit)}*",
            "id": self.id and f"{_literal(self.id)}*",
            **{name: _literal(getattr(self, name)) for name in ("device", "ref")},
        }
        used = {column: pattern for column, pattern in patterns.items() if pattern}
        conditions, values = [f"runs.{column} GLOB ?" for column in used], list(used.values())
        if self.benchmark:
            # A bracket is a part of a variant's name, such as gpt2[BEAM=2], and no set of letters.
            pattern = self.benchmark.replace("[", "[[]")
            # An index can serve the first condition.
            conditions.append(f"runs.benchmark GLOB ? AND (+runs.benchmark GLOB ? OR {variants.RECORDED_NAME} GLOB ?)")
            values += [f"{pattern}*", pattern, pattern]
        if self.machine:  # With any Python or counter, unless it names one.
            conditions.append("(runs.machine = ? OR runs.machine GLOB ?)")
            values += [self.machine, f"{_literal(self.machine)}+*"]
        return " AND ".join(conditions) or "TRUE", values


def find(
    store: Store, selection: Selection, *, last: int | None = None, since: float = 0, with_samples: bool = False
) -> Iterator[Run]:
    """Yield the selected runs, or the `last` of them, oldest first. No lock is held between runs."""
    where, values = selection.where()
    query = f"SELECT key FROM runs WHERE {where} AND time >= ? ORDER BY time DESC, key DESC LIMIT ?"
    limit = -1 if last is None else last
    keys = array("q", (key for (key,) in tuples(store, query, (*values, since, limit))))
    keys.reverse()
    for at in range(0, len(keys), _PAGE):
        yield from _page(store, keys[at : at + _PAGE], with_samples)


def _page(store: Store, keys: Sequence[int], with_samples: bool) -> Iterator[Run]:
    """Load many runs with three queries. Only a run with samples or attachments needs its own."""
    values = [json.dumps(list(keys))]
    metrics = defaultdict(list)
    for row in tuples(store, f"SELECT run, {rows.METRIC_SELECT} FROM metrics WHERE run {AMONG} ORDER BY key", values):
        metrics[row[0]].append(rows.metric_from_values(row[1:]))
    runs = {
        row[0]: row[1:] for row in tuples(store, f"SELECT key, {rows.RUN_SELECT} FROM runs WHERE key {AMONG}", values)
    }
    has_attachments = {key for (key,) in store.execute(f"SELECT run FROM attachments WHERE run {AMONG}", values)}
    for key in keys:
        if key in runs and key not in has_attachments and not with_samples:
            yield rows.run_from_values(runs[key], tuple(metrics[key]))
        elif row := store.execute("SELECT * FROM runs WHERE key = ?", (key,)).fetchone():
            yield whole_run(store, row, with_samples=with_samples).changed({"profiles": attached(store, key, Profile)})


def by_id(store: Store, id: str, *, with_samples: bool = False) -> Run:
    (loaded,) = with_ids(store, [id], with_samples=with_samples)
    return loaded


def with_ids(store: Store, ids: Iterable[str], *, with_samples: bool = False) -> Iterator[Run]:
    """Yield the runs that have these ids, less those that have been pruned."""
    for id in ids:
        if row := store.execute("SELECT * FROM runs WHERE id = ?", (id,)).fetchone():
            yield whole_run(store, row, with_samples=with_samples)


def count(store: Store, selection: Selection) -> int:
    where, values = selection.where()
    return int(store.execute(f"SELECT count(*) FROM runs WHERE {where}", values).fetchone()[0])


def whole_run(store: Store, row: Row, *, with_samples: bool = False) -> Run:
    metrics = []
    for metric_row in store.execute("SELECT * FROM metrics WHERE run = ? ORDER BY key", (row["key"],)).fetchall():
        if with_samples:
            times, values = sample_chunks.load(store, metric_row["key"])
            metrics.append(rows.metric_from(metric_row, samples=values, times_ns=times))
        else:
            metrics.append(rows.metric_from(metric_row))
    key = row["key"]
    bulky = (
        {"curves": curve_chunks.of_run(store, key), "inspections": attached(store, key, Inspection)}
        if with_samples
        else {}
    )
    return rows.run_from(row, metrics=tuple(metrics), kernel_tables=attached(store, key, KernelTable), **bulky)


def attached(store: Store, run: int, kind: type[T]) -> tuple[T, ...]:
    query = "SELECT data FROM attachments WHERE run = ? AND kind = ? ORDER BY name"
    return tuple(typed(kind, json.loads(data)) for (data,) in store.execute(query, (run, kind.__name__)))


def profiles_of(store: Store, id: str) -> tuple[Profile, ...]:
    """Load a run's profiles. They are large, so only `find` loads them with a run."""
    key = key_of(store, id)
    return () if key is None else attached(store, key, Profile)


def curves_of(store: Store, id: str, start: str) -> tuple[Curve, ...]:
    """Return the run's curves whose title begins so."""
    key = key_of(store, id)
    return () if key is None else curve_chunks.of_run(store, key, f"{_literal(start)}*")


def key_of(store: Store, id: str) -> int | None:
    row = store.execute("SELECT key FROM runs WHERE id = ?", (id,)).fetchone()
    return row["key"] if row else None


def _literal(text: str) -> str:
    """Escape text for SQLite's GLOB."""
    return re.sub(r"[\[*?]", r"[\g<0>]", text)


class Lookup:
    """Answers an import's questions about stored runs.

    It remembers its answers, so it is good until the store is next written.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = functools.lru_cache(maxsize=2000)(self._read_recent)

    def run_with_id(self, id: str) -> Run | None:
        return next((run.as_recorded() for run in with_ids(self._store, [id])), None)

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
        return [whole_run(self._store, row) for row in rows]
