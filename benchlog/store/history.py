"""Reads series from the store, going back no further than asked, so that old history costs nothing."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import NamedTuple, TypeVar

from benchlog.model.kernels import Inspection
from benchlog.model.order import CommitOrder, Dated
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, in_unit
from benchlog.store import reading
from benchlog.store.database import Store, tuples
from benchlog.store.reading import Selection

MOST_RUNS = 200
"""Of one series, for a baseline."""
_RECENT_ANCESTORS = 300  # Further back than this, a backdated commit is found only by reading a series whole.
_POINT = """id, "commit", commit_time, time, dirty, value, unit, better, method, warmup_cost, event,
    trim(runs.run || ' ' || attempt || ' ' || suite_run), is_cleared"""
D = TypeVar("D", bound=Dated)


@dataclass(frozen=True)
class HistoryRange:
    """A ref's history up to a place in it. git decides for the commits that it knows, and the clock for the rest."""

    ref: str
    until: tuple[float, float] = (math.inf, math.inf)
    """The commit time of the last commit, and then the start time of its first run, to order commits of one second."""
    last: str = ""
    """The last commit, if it is known."""
    later: frozenset[str] = frozenset()
    """Commits that are outside the range whatever their time."""
    order: CommitOrder = field(default_factory=CommitOrder)
    """Of the commits that git says are inside the range."""
    backdated_times: tuple[float, ...] = ()
    """The commit times of recent commits that are dated before one of their ancestors."""

    def holds(self, run: Dated) -> bool:
        if run.commit in self.later:
            return False
        is_known = run.commit in self.order.positions or (run.commit == self.last != "")
        return is_known or (run.commit_time, run.time) <= self.until


class _Stamp(NamedTuple):
    commit: str
    commit_time: float
    time: float


def with_ancestors(store: Store, span: HistoryRange, ancestors: Sequence[str]) -> HistoryRange:
    """The range, knowing that these commits are inside it. They are newest first, as `git rev-list` prints them."""
    latest, backdated = -math.inf, set()
    for commit in reversed(ancestors[:_RECENT_ANCESTORS]):
        if place := place_of(store, commit):
            if place[0] < latest:
                backdated.add(place[0])
            latest = max(latest, place[0])
    return replace(
        span,
        until=max(span.until, (latest, math.inf)),
        order=CommitOrder({commit: position for position, commit in enumerate(reversed(ancestors))}),
        backdated_times=tuple(backdated),
    )


def newest_rows(
    store: Store, span: HistoryRange, query: str, parameters: Sequence[object], make: Callable[..., D], most: int | None
) -> list[D]:
    """The last `most` rows of a query over `runs` that lie in the range, oldest first.

    The query ends in its WHERE clause. An index gives the newest by the clock, and backdated commits join them.
    """
    by_clock = f"{query} AND ref = ? AND commit_time <= ? ORDER BY commit_time DESC, time DESC"
    newest = (make(*row) for row in tuples(store, by_clock, (*parameters, span.ref, span.until[0])))
    is_whole_ref = not span.later and span.until[0] == math.inf
    rows = list(islice(newest if is_whole_ref else filter(span.holds, newest), most))[::-1]
    if span.backdated_times and len(rows) == most:
        backdated = f"{query} AND ref = ? AND commit_time IN ({', '.join('?' * len(span.backdated_times))})"
        more = (make(*row) for row in store.execute(backdated, (*parameters, span.ref, *span.backdated_times)))
        rows = list(dict.fromkeys([*rows, *filter(span.holds, more)]))
    return span.order.sorted(rows)[-(most or 0) :]


def points(store: Store, key: SeriesKey, span: HistoryRange, most: int | None = MOST_RUNS) -> list[Point]:
    """The `ok` runs of a series, oldest first, in the unit of the last."""
    query = f"""
        SELECT {_POINT} FROM runs INDEXED BY runs_by_series CROSS JOIN metrics ON metrics.run = runs.key
        WHERE benchmark = ? AND name = ? AND device = ? AND machine = ? AND status = 'ok'"""
    stored = newest_rows(store, span, query, key, Point, most)
    return in_unit(stored, stored[-1].unit) if stored else []


def recent_commits(store: Store, span: HistoryRange, most: int, selection: Selection | None = None) -> list[str]:
    """The last commits that have an `ok` run with a metric, oldest first."""
    where, values = (selection or Selection()).where()
    query = f"""
        SELECT "commit", commit_time, time FROM runs INDEXED BY runs_by_ref
        WHERE status = 'ok' AND "commit" != '' AND {where} AND EXISTS (SELECT 1 FROM metrics WHERE run = runs.key)"""
    # A commit has many runs, so it takes more and more of them until they reach past enough commits.
    for runs in (most * 16**step for step in count(1)):
        stamps = newest_rows(store, span, query, values, _Stamp, runs)
        commits = list(dict.fromkeys(stamp.commit for stamp in stamps))
        if len(commits) > most or len(stamps) < runs:
            break
    return commits[-most:]


def series_of(store: Store, commit: str, ref: str, selection: Selection) -> set[SeriesKey]:
    """Those that a commit reported on a ref."""
    where, values = selection.where()
    query = f"""
        SELECT benchmark, name, device, machine
        FROM runs INDEXED BY runs_by_commit CROSS JOIN metrics ON metrics.run = runs.key
        WHERE "commit" = ? AND ref = ? AND status = 'ok' AND {where}"""
    return {SeriesKey(*row) for row in store.execute(query, (commit, ref, *values))}


def keys(store: Store, selection: Selection, ref: str) -> list[SeriesKey]:
    where, values = selection.where()
    query = f"""
        SELECT DISTINCT benchmark, name, device, machine
        FROM runs INDEXED BY runs_by_series CROSS JOIN metrics ON metrics.run = runs.key
        WHERE ref = ? AND status = 'ok' AND {where} ORDER BY 1, 2, 3, 4"""
    return [SeriesKey(*row) for row in store.execute(query, (ref, *values))]


def has_ref(store: Store, ref: str) -> bool:
    return store.execute("SELECT 1 FROM runs WHERE ref = ? LIMIT 1", (ref,)).fetchone() is not None


def busiest_ref(store: Store) -> str | None:
    row = store.execute("SELECT ref FROM runs GROUP BY ref ORDER BY count(*) DESC LIMIT 1").fetchone()
    return str(row[0]) if row else None


def last_started(store: Store) -> Run | None:
    row = store.execute("SELECT * FROM runs ORDER BY time DESC, key DESC LIMIT 1").fetchone()
    return reading.whole_run(store, row) if row else None


def newest(store: Store, span: HistoryRange) -> Run | None:
    """The last run of the range's last commit."""
    query = "SELECT * FROM runs WHERE ref = ? {} ORDER BY commit_time DESC, time DESC LIMIT 1"
    if (row := store.execute(query.format(""), (span.ref,)).fetchone()) is None:
        return None
    if row["commit"] in span.order.positions:
        of_commit = query.format('AND "commit" = ?').replace("FROM runs", "FROM runs INDEXED BY runs_by_commit")
        rows = (
            store.execute(of_commit, (span.ref, commit)).fetchone() for commit in reversed(list(span.order.positions))
        )
        row = next(filter(None, rows))
    return reading.whole_run(store, row)


def beginning_with(store: Store, column: str, start: str) -> list[str]:
    """The value of `id` or `commit` that is `start`, or else up to two that begin so. A hash may be in capitals."""
    query = f"""
        SELECT DISTINCT "{column}" FROM runs WHERE "{column}" >= ?1 AND "{column}" < ?1 || char(1114111)
        ORDER BY 1 LIMIT 2"""
    matches = [value for (value,) in store.execute(query, (start,))]
    if not matches and start != start.lower() and re.fullmatch(r"[0-9A-Fa-f-]+", start):
        return beginning_with(store, column, start.lower())
    return [start] if start in matches else matches


def commits_of_run(store: Store, number: str) -> list[str]:
    """Those of the runs that have this CI run number. Two workflows can each have such a run."""
    query = """SELECT DISTINCT "commit" FROM runs WHERE run = ? AND run != '' LIMIT 2"""
    return [commit for (commit,) in store.execute(query, (number,))]


def merge_commit_of(store: Store, head: str) -> str | None:
    """The commit at which a pull request with this head last ran."""
    row = store.execute('SELECT "commit" FROM runs WHERE head = ? ORDER BY time DESC', (head,)).fetchone()
    return str(row[0]) if row else None


def runs_of(store: Store, commit: str, selection: Selection | None = None) -> Iterator[Run]:
    """A commit's runs, oldest first."""
    where, values = (selection or Selection()).where()
    query = f'SELECT * FROM runs INDEXED BY runs_by_commit WHERE "commit" = ? AND {where} ORDER BY time, key'
    for row in store.execute(query, (commit, *values)).fetchall():
        yield reading.whole_run(store, row)


def place_of(store: Store, commit: str) -> tuple[float, float] | None:
    """A commit's time and the start of its first run, or None if it has no runs."""
    row = store.execute('SELECT min(commit_time), min(time) FROM runs WHERE "commit" = ?', (commit,)).fetchone()
    return None if row[0] is None else (row[0], row[1])


def inspections_of(store: Store, commit: str) -> list[Inspection]:
    runs = store.execute('SELECT key FROM runs WHERE "commit" = ? ORDER BY time', (commit,)).fetchall()
    return [inspection for (key,) in runs for inspection in reading.attached(store, key, Inspection)]
