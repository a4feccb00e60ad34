"""Reads series from the store, going back no further than asked, so that old history costs nothing."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from benchlog.model.kernels import Inspection
from benchlog.model.runs import Run
from benchlog.model.series import CommitOrder, Dated, Point, SeriesKey, in_unit
from benchlog.store import run_reader
from benchlog.store.database import AMONG, Store, cell, column, tuples
from benchlog.store.run_reader import Selection

Place = tuple[float, float]
"""A commit's time, and then the start of its first run, which orders the commits of one second."""
MOST_RUNS = 200
"""Of one series, for a baseline."""
_RECENT_RUNS = 20_000
_POINT = """id, "commit", commit_time, time, dirty, value, unit, better, method, warmup_cost, event,
    trim(runs.run || ' ' || attempt || ' ' || suite_run), is_cleared, edits"""
_POINT_OF_ROW: Callable[[Any], Point] = partial(tuple.__new__, Point)  # A check makes 100,000 of them.
_NEWEST_FIRST = "ORDER BY commit_time DESC, time DESC"
D = TypeVar("D", bound=Dated)


@dataclass(frozen=True)
class HistoryRange:
    """The runs of some commits: those on a ref up to a place, less the commits `outside`, plus those `elsewhere`.

    `judging/lineage.py` fills those two sets from git, so the ref and the clock decide only what git cannot.
    """

    ref: str
    until: Place = (math.inf, math.inf)
    last: str = ""
    """The last commit, if it is known."""
    outside: frozenset[str] = frozenset()
    """Commits that have runs on the ref, and are not in the range."""
    elsewhere: frozenset[str] = frozenset()
    """Commits that are in the range, and have runs on other refs."""
    earlier_ref: str | None = None
    """Another ref that stands in, for the time before the first had runs."""
    since: float = -math.inf
    """The earliest commit time."""
    order: CommitOrder = field(default_factory=CommitOrder)
    """Of the commits that have runs, and that git says are in the range."""
    parallel: frozenset[str] = frozenset()
    """Commits of merged branches that lack some measured commit which the main line got meanwhile."""
    backdated_times: tuple[float, ...] = ()
    """The commit times of recent commits that are dated before one that comes earlier in the order."""
    former_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By benchmark, the other names that its runs are stored under."""

    def names(self, benchmark: str) -> list[str]:
        return [*self.former_names.get(benchmark, ()), benchmark]

    def present_name(self, stored: str) -> str:
        return self._present_names.get(stored, stored)

    @cached_property
    def _present_names(self) -> dict[str, str]:
        return {former: name for name, formers in self.former_names.items() for former in formers}

    @cached_property
    def condition(self) -> tuple[str, list[object]]:
        """A condition on the table `runs`, and its values. Edits that were never committed stay on their own ref."""
        on_ref = "ref IN (?, ?)"
        values: list[object] = [self.ref, self.ref if self.earlier_ref is None else self.earlier_ref]
        if self.outside:
            on_ref += ' AND "commit" NOT IN (SELECT value FROM json_each(?))'
            values.append(json.dumps(list(self.outside)))
        if self.until[1] < math.inf:
            on_ref += """ AND ((commit_time, time) <= (?, ?) OR ("commit" = ? AND "commit" != ''))"""
            values += [*self.until, self.last]
        if self.elsewhere:
            on_ref += ' OR (+"commit" IN (SELECT value FROM json_each(?)) AND NOT dirty)'
            values.append(json.dumps(list(self.elsewhere)))
        return f"({on_ref}) AND commit_time BETWEEN ? AND ?", [*values, self.since, self.until[0]]


class StoredCommit(NamedTuple):
    place: Place
    refs: list[str]
    """Those that its runs were recorded under."""


class Stamp(NamedTuple):
    """What places a run in history."""

    commit: str
    commit_time: float
    time: float
    id: str = ""


def commits(store: Store) -> dict[str, StoredCommit]:
    """Return every commit that has runs."""
    query = """SELECT "commit", commit_time, time, ref FROM runs
        WHERE key IN (SELECT min(key) FROM runs WHERE "commit" != '' GROUP BY "commit", ref)"""
    found: dict[str, StoredCommit] = {}
    for commit, commit_time, time, ref in tuples(store, query):
        found.setdefault(commit, StoredCommit((commit_time, time), [])).refs.append(ref)
    return found


def newest_rows(
    store: Store,
    span: HistoryRange,
    query: str,
    choices: Sequence[Sequence[object]],
    make: Callable[[Any], D],
    most: int | None,
) -> list[D]:
    """Return the last `most` rows of a query over `runs` that lie in the range, oldest first.

    The query ends in its WHERE clause, and is asked once with each of the `choices` of its parameters. An index gives
    the newest rows by the clock, and backdated commits join them.
    """
    in_range, values = span.condition
    rows: list[D] = []
    for parameters in choices:
        by_clock = f"{query} AND {in_range} {_NEWEST_FIRST} LIMIT ?"
        newest = list(map(make, tuples(store, by_clock, (*parameters, *values, -1 if most is None else most))))
        newest.reverse()
        if span.backdated_times and len(newest) == most:
            backdated = f"{query} AND {in_range} AND commit_time IN ({', '.join('?' * len(span.backdated_times))})"
            more = map(make, tuples(store, backdated, (*parameters, *values, *span.backdated_times)))
            newest = list(dict.fromkeys([*newest, *more]))
        rows += newest
    if span.order.positions or len(choices) > 1:
        rows = span.order.sorted(rows)
    return rows[-(most or 0) :]


def points(store: Store, key: SeriesKey, span: HistoryRange, most: int | None = MOST_RUNS) -> list[Point]:
    """Return the `ok` runs of a series, oldest first, in the unit of the last."""
    query = f"""
        SELECT {_POINT} FROM runs INDEXED BY runs_by_series CROSS JOIN metrics ON metrics.run = runs.key
        WHERE benchmark = ? AND name = ? AND device = ? AND machine = ? AND status = 'ok'"""
    choices = [(name, *key[1:]) for name in span.names(key.benchmark)]
    stored = newest_rows(store, span, query, choices, _POINT_OF_ROW, most)
    return in_unit(stored, stored[-1].unit) if len({point.unit for point in stored}) > 1 else stored


def with_other_version(store: Store, ids: Sequence[str], name: str, version: str) -> set[str]:
    """Return those of the runs that have another version of that name."""
    query = f"SELECT id FROM runs WHERE id {AMONG} AND json_extract(versions, ?) != ?"
    return set(column(store, query, json.dumps(ids), f'$."{name}"', version))


def failed_runs(store: Store, benchmark: str, span: HistoryRange) -> int:
    """Count the runs of a benchmark, on any machine, that did not end well."""
    in_range, values = span.condition
    query = f"""SELECT count(*) FROM runs INDEXED BY runs_by_series
        WHERE benchmark = ? AND status IN ('failed', 'interrupted') AND {in_range}"""
    return int(cell(store, query, benchmark, *values))


def recent_commits(store: Store, span: HistoryRange, most: int, selection: Selection | None = None) -> list[str]:
    """List the last commits that have an `ok` run with a metric, oldest first."""
    where, values = (selection or Selection()).where()
    is_wanted = f"""status = 'ok' AND "commit" != '' AND {where}
        AND EXISTS (SELECT 1 FROM metrics WHERE run = runs.key)"""
    return [stamp.commit for stamp in _last_commits(store, span, most, is_wanted, values)]


def newest(store: Store, span: HistoryRange) -> Run | None:
    """Return the last run of the range's last commit."""
    in_range, values = span.condition
    query = f'SELECT * FROM runs INDEXED BY runs_by_commit WHERE "commit" = ? AND {in_range} {_NEWEST_FIRST} LIMIT 1'
    for stamp in _last_commits(store, span, 1, "TRUE", []):
        return run_reader.whole_run(store, store.execute(query, (stamp.commit, *values)).fetchone())
    return None


def _last_commits(store: Store, span: HistoryRange, most: int, where: str, values: Sequence[object]) -> list[Stamp]:
    """Return the last of those that git has placed, together with the last on the ref by the clock."""
    in_range, range_values = span.condition
    select = 'SELECT "commit", commit_time, time FROM runs INDEXED BY'
    found: dict[str, Stamp] = {}
    for commit in reversed(list(span.order.positions)):
        if len(found) == most:
            break
        query = f'{select} runs_by_commit WHERE "commit" = ? AND {where} AND {in_range} LIMIT 1'
        if row := store.execute(query, (commit, *values, *range_values)).fetchone():
            found[commit] = Stamp(*row)
    on_ref = f"{select} runs_by_ref WHERE ref = ? AND {where} AND {in_range} {_NEWEST_FIRST}"
    for ref in {span.ref, span.earlier_ref} - {None}:
        by_clock: dict[str, Stamp] = {}
        for row in tuples(store, on_ref, (ref, *values, *range_values)):
            by_clock.setdefault(row[0], Stamp(*row))
            if len(by_clock) == most:
                break
        found = by_clock | found
    return span.order.sorted(found.values())[-most:]


def series_of(store: Store, commit: str, span: HistoryRange, selection: Selection) -> set[SeriesKey]:
    """Return those that a commit of the range reported, under their present names."""
    (where, values), (in_range, range_values) = selection.where(), span.condition
    query = f"""
        SELECT benchmark, name, device, machine
        FROM runs INDEXED BY runs_by_commit CROSS JOIN metrics ON metrics.run = runs.key
        WHERE "commit" = ? AND status = 'ok' AND {where} AND {in_range}"""
    rows = tuples(store, query, (commit, *values, *range_values))
    return {SeriesKey(span.present_name(benchmark), *rest) for benchmark, *rest in rows}


def keys(store: Store, selection: Selection, span: HistoryRange) -> list[SeriesKey]:
    """List the selected series that have a point in the range, under their present names."""
    in_range, range_values = span.condition
    patterns, found = [selection.benchmark], set()
    for name, formers in span.former_names.items():
        patterns += formers if selection.benchmark and selection.has_benchmark(name) else ()
    for pattern in patterns:
        where, values = selection.of_benchmark(pattern).where()
        query = f"""
            SELECT DISTINCT benchmark, name, device, machine
            FROM runs INDEXED BY runs_by_series CROSS JOIN metrics ON metrics.run = runs.key
            WHERE status = 'ok' AND {where} AND {in_range}"""
        rows = tuples(store, query, (*values, *range_values))
        found |= {SeriesKey(span.present_name(benchmark), *rest) for benchmark, *rest in rows}
    return sorted(found)


def recent_keys(store: Store) -> list[SeriesKey]:
    """List the series of the runs that began last, on any ref."""
    query = """SELECT DISTINCT benchmark, name, device, machine
        FROM (SELECT * FROM runs ORDER BY time DESC LIMIT ?) AS recent CROSS JOIN metrics ON metrics.run = recent.key"""
    return list(map(SeriesKey._make, tuples(store, query, (_RECENT_RUNS,))))


def has_ref(store: Store, ref: str) -> bool:
    return bool(cell(store, "SELECT 1 FROM runs WHERE ref = ? LIMIT 1", ref))


def busiest_ref(store: Store) -> str | None:
    row = store.execute("SELECT ref FROM runs GROUP BY ref ORDER BY count(*) DESC LIMIT 1").fetchone()
    return str(row[0]) if row else None


def last_started(store: Store) -> Run | None:
    row = store.execute("SELECT * FROM runs ORDER BY time DESC, key DESC LIMIT 1").fetchone()
    return run_reader.whole_run(store, row) if row else None


def beginning_with(store: Store, column: str, start: str) -> list[str]:
    """Return the value of `id` or `commit` that is `start`, or else up to two that begin so.

    A hash may be in capitals.
    """
    query = f"""
        SELECT DISTINCT "{column}" FROM runs WHERE "{column}" >= ?1 AND "{column}" < ?1 || char(1114111)
        ORDER BY 1 LIMIT 2"""
    matches = [value for (value,) in store.execute(query, (start,))]
    if not matches and start != start.lower() and re.fullmatch(r"[0-9A-Fa-f-]+", start):
        return beginning_with(store, column, start.lower())
    return [start] if start in matches else matches


def commits_of_run(store: Store, number: str) -> list[str]:
    """List the commits of the runs that have this CI run number. Two workflows can each have such a run."""
    return column(store, """SELECT DISTINCT "commit" FROM runs WHERE run = ? AND run != '' LIMIT 2""", number)


def merge_commit_of(store: Store, head: str) -> str | None:
    """Return the commit at which a pull request with this head last ran."""
    row = store.execute('SELECT "commit" FROM runs WHERE head = ? ORDER BY time DESC', (head,)).fetchone()
    return str(row[0]) if row else None


def runs_of(store: Store, commit: str, selection: Selection | None = None) -> Iterator[Run]:
    """Yield a commit's runs, oldest first."""
    where, values = (selection or Selection()).where()
    query = f'SELECT * FROM runs INDEXED BY runs_by_commit WHERE "commit" = ? AND {where} ORDER BY time, key'
    for row in store.execute(query, (commit, *values)).fetchall():
        yield run_reader.whole_run(store, row)


def place_of(store: Store, commit: str) -> Place | None:
    """Return a commit's time and the start of its first run, or None if it has no runs."""
    row = store.execute('SELECT min(commit_time), min(time) FROM runs WHERE "commit" = ?', (commit,)).fetchone()
    return None if row[0] is None else (row[0], row[1])


def inspections_of(store: Store, commit: str) -> list[Inspection]:
    runs = column(store, 'SELECT key FROM runs WHERE "commit" = ? ORDER BY time', commit)
    return [inspection for key in runs for inspection in run_reader.attached(store, key, Inspection)]
