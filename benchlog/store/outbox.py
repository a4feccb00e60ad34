"""Tracks what InfluxDB has yet to take."""

import fcntl
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchlog.model import secrets
from benchlog.model.kernels import KernelTable
from benchlog.model.outlines import TrackKey
from benchlog.model.profiles import Profile
from benchlog.model.redaction import redacted
from benchlog.model.runs import MACHINE, Metric, Run
from benchlog.store import database, run_reader
from benchlog.store.database import Store, cell, column, path_of
from benchlog.store.tables import curve_chunks, rows, variants

_WAITING = "sent_revision < revision"
_WAITING_RUNS = f"(SELECT run FROM metrics WHERE {_WAITING} UNION SELECT run FROM details WHERE {_WAITING})"
_REJECTED = """(SELECT run, rejection, rejection_told FROM metrics WHERE rejection IS NOT NULL
    UNION ALL SELECT run, rejection, rejection_told FROM details WHERE rejection IS NOT NULL)"""
UNDELIVERED = f"(SELECT run FROM {_WAITING_RUNS} UNION SELECT run FROM {_REJECTED})"
"""The keys of the runs that the server has not taken whole, as SQL."""


@dataclass(frozen=True)
class Parcel:
    """A `revision` of a metric's summary to deliver, or with no metric, of a run's details."""

    key: int
    """Of the metric, or else of the run."""
    run: Run
    metric: Metric | None
    sent: int
    """How many of the metric's samples the server has."""
    revision: int
    time_ns: int
    """The timestamp of the run's summaries and documents."""

    @property
    def row(self) -> str:
        """Return the SQL that updates its row, with a place for what to set."""
        return "UPDATE metrics SET {} WHERE key = ?" if self.metric else "UPDATE details SET {} WHERE run = ?"


def waiting(store: Store, left_out: Container[int], usual_time: Callable[[Run], int]) -> Iterator[Parcel]:
    """Yield what InfluxDB has yet to take, but for the runs whose keys are `left_out`.

    The newest runs come first, so that a backlog cannot use up the deadline of the run that has just ended.
    """
    query = f"SELECT key FROM runs WHERE key IN {_WAITING_RUNS} ORDER BY time DESC"
    for key in column(store, query):
        revision = cell(store, f"SELECT revision FROM details WHERE run = ? AND {_WAITING}", key)
        if key not in left_out and (row := store.execute("SELECT * FROM runs WHERE key = ?", (key,)).fetchone()):
            tables, profiles = run_reader.attached(store, key, KernelTable), run_reader.attached(store, key, Profile)
            readings = curve_chunks.of_run(store, key, f"{MACHINE}*")
            run = redacted(rows.run_from(row, kernel_tables=tables, curves=readings, profiles=profiles).as_recorded())
            time_ns = moved_time(store, key) or usual_time(run)
            for own in store.execute(f"SELECT * FROM metrics WHERE run = ? AND {_WAITING}", (key,)).fetchall():
                metric = secrets.of_process().value(rows.metric_from(own))
                yield Parcel(own["key"], run, metric, own["sent"], own["revision"], time_ns)
            if revision:
                yield Parcel(key, run, None, 0, revision, time_ns)


def beyond(store: Store, most_points: int, own_ids: Container[str]) -> set[int]:
    """Return the keys of the waiting runs that do not fit into `most_points` unsent samples and points in all.

    The newest are fitted first. The runs with `own_ids` do not count.
    """
    left_out = set()
    query = f"""SELECT key, id, (SELECT total(stored - sent) FROM metrics WHERE metrics.run = runs.key)
        FROM runs WHERE key IN {_WAITING_RUNS} ORDER BY time DESC"""
    for key, id, samples in store.execute(query).fetchall():
        if id in own_ids:
            continue
        if (points := samples + curve_chunks.count_unsent(store, key)) > most_points:
            left_out.add(key)
        else:
            most_points -= points
    return left_out


def moved_time(store: Store, run: int) -> int | None:
    """Return the timestamp of the run's summaries, if that is not the usual one."""
    moved: int | None = cell(store, "SELECT time_ns FROM summary_times WHERE run = ?", run)
    return moved


def sent_points(store: Store, run: int) -> dict[TrackKey, int]:
    """Return how many points of each of the run's curves the server has."""
    query = "SELECT title, series, chart, sent FROM outlines WHERE run = ?"
    return {(title, series, chart): sent for title, series, chart, sent in store.execute(query, (run,))}


def started_together(store: Store) -> Iterator[list[tuple[str, int, int | None]]]:
    """Yield each set of a benchmark's runs that began in one millisecond, if one of them waits.

    Each run is its id, its start in nanoseconds, and the timestamp that it was moved to. Those that were sent are
    first, and then they go by id, which every store agrees on.
    """
    waiting = f"SELECT {variants.RECORDED_NAME}, time FROM runs WHERE key IN {_WAITING_RUNS}"
    near = f"""SELECT {variants.RECORDED_NAME}, id, time, time_ns
        FROM runs INDEXED BY runs_by_time LEFT JOIN summary_times ON summary_times.run = key
        WHERE time BETWEEN ? AND ?
        ORDER BY EXISTS (SELECT 1 FROM metrics WHERE metrics.run = runs.key AND sent_revision > 0) DESC, id"""
    benchmarks: dict[int, set[str]] = defaultdict(set)
    for benchmark, start in store.execute(waiting):
        benchmarks[round(start * 1e6) // 1000].add(benchmark)
    for millisecond, names in benchmarks.items():
        groups = defaultdict(list)
        around = ((millisecond - 0.01) / 1e3, (millisecond + 1.01) / 1e3)
        for benchmark, id, start, moved in store.execute(near, around):
            if benchmark in names and round(start * 1e6) // 1000 == millisecond:
                groups[benchmark].append((id, round(start * 1e6) * 1000, moved))
        yield from (group for group in groups.values() if len(group) > 1)


def note_summary_time(store: Store, run_id: str, time_ns: int) -> None:
    store.execute("INSERT OR IGNORE INTO summary_times SELECT key, ? FROM runs WHERE id = ?", (time_ns, run_id))


def queue_summaries(store: Store, run_ids: list[str]) -> None:
    for table, condition in (("metrics", "TRUE"), ("details", "NOT is_pulled")):
        query = f"UPDATE {table} SET revision = revision + 1 WHERE run = (SELECT key FROM runs WHERE id = ?)"
        store.executemany(f"{query} AND {condition}", [(id,) for id in run_ids])


def has_delivered_all(store: Store) -> bool:
    return has_server(store) and not cell(store, f"SELECT 1 FROM {UNDELIVERED} LIMIT 1")


def count_waiting(store: Store) -> int:
    return int(cell(store, f"SELECT count(*) FROM {_WAITING_RUNS}"))


def waiting_ids(store: Store) -> set[str]:
    return set(column(store, f"SELECT id FROM runs WHERE key IN {_WAITING_RUNS}"))


def mark_sent(store: Store, parcel: Parcel, curve: TrackKey | None, count: int) -> None:
    """Note that the server has so many points of one of the parcel's curves, or else samples of its metric."""
    if curve:
        query = "UPDATE outlines SET sent = max(sent, ?) WHERE run = ? AND title = ? AND series = ? AND chart = ?"
        store.execute(query, (count, parcel.key, *curve))
    else:
        store.execute(parcel.row.format("sent = max(sent, ?)"), (count, parcel.key))


def mark_all_samples(store: Store, run_id: str) -> None:
    store.execute("UPDATE metrics SET sent = stored WHERE run = (SELECT key FROM runs WHERE id = ?)", (run_id,))


def mark_delivered(store: Store, parcel: Parcel) -> None:
    store.execute(parcel.row.format("sent_revision = ?"), (parcel.revision, parcel.key))


def mark_rejected(store: Store, parcel: Parcel, reason: str) -> None:
    store.execute(parcel.row.format("rejection = ?, rejection_told = FALSE"), (reason, parcel.key))


def rejections(store: Store, *, untold: bool = False) -> tuple[int, str]:
    """Return how many runs have lines that the server refused, and its reason for the latest."""
    where = "NOT rejection_told" if untold else "TRUE"
    query = f"SELECT count(DISTINCT run), rejection, max(run) FROM {_REJECTED} WHERE {where}"
    count, reason, _ = store.execute(query).fetchone()
    return count, reason or ""


def mark_rejections_told(store: Store) -> None:
    for table in ("metrics", "details"):
        store.execute(f"UPDATE {table} SET rejection_told = TRUE WHERE rejection IS NOT NULL")


def queue_again(store: Store, *, everything: bool = False) -> None:
    """Send what was rejected, or all, from its start. Lines that the server already has overwrite themselves."""
    where = "TRUE" if everything else "rejection IS NOT NULL"
    store.execute(f"UPDATE metrics SET sent = 0, revision = revision + 1, rejection = NULL WHERE {where}")
    if everything:  # A store of format 4 had no row for a run with only curves.
        store.execute("INSERT OR IGNORE INTO details (run) SELECT run FROM curves")
    own = f"SELECT run FROM details WHERE {where} AND NOT is_pulled"
    store.execute(f"UPDATE outlines SET sent = 0 WHERE run IN ({own})")
    store.execute(f"UPDATE details SET revision = revision + 1, rejection = NULL WHERE run IN ({own})")


def note_server(store: Store) -> None:
    if not has_server(store):
        database.put_fact(store, "has_server", 1)


def has_server(store: Store) -> bool:
    """Say whether a push was ever tried from this store. If not, its runs do not count as waiting for delivery."""
    return database.get_fact(store, "has_server") is not None


@contextmanager
def sole_sender(store: Store, until: float) -> Iterator[bool]:
    """Wait for other processes' pushes, which would send the same runs. False if the time ran out first."""
    if (path := path_of(store)) is None:
        yield True
        return
    with path.with_name("push.lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= until:
                    yield False
                    return
                time.sleep(0.02)
        yield True
