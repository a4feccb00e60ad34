"""Tracks what InfluxDB has yet to take."""

import fcntl
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlog.model.kernels import KernelTable
from benchlog.model.metrics import Metric
from benchlog.model.profiles import Profile
from benchlog.model.runs import MACHINE, Run
from benchlog.store import reading, rows
from benchlog.store.database import Store

_WAITING = "sent_revision < revision"
UNDELIVERED = f"(SELECT run FROM metrics WHERE {_WAITING} UNION SELECT run FROM metrics WHERE rejection IS NOT NULL)"
"""The keys of the runs that the server has not taken whole, as SQL."""


@dataclass(frozen=True)
class Parcel:
    """A metric to deliver: its samples from position `sent` on, and then this `revision` of its summary."""

    key: int
    run: Run
    metric: Metric
    sent: int
    revision: int
    time_ns: int | None = None
    """Of its summary, if that is not the usual one."""


def waiting(store: Store) -> Iterator[Parcel]:
    """The newest runs come first, so that a backlog cannot use up the deadline of the run that has just ended."""
    query = f"SELECT key FROM runs WHERE key IN (SELECT run FROM metrics WHERE {_WAITING}) ORDER BY time DESC"
    for key in [key for (key,) in store.execute(query)]:
        if row := store.execute("SELECT * FROM runs WHERE key = ?", (key,)).fetchone():
            tables, telemetry = reading.attached(store, key, KernelTable), reading.curves(store, key, MACHINE)
            run = rows.run_from(
                row, kernel_tables=tables, curves=telemetry, profiles=reading.attached(store, key, Profile)
            )
            (moved,) = store.execute("SELECT max(time_ns) FROM summary_times WHERE run = ?", (key,)).fetchone()
            for metric_row in store.execute(f"SELECT * FROM metrics WHERE run = ? AND {_WAITING}", (key,)).fetchall():
                yield Parcel(
                    metric_row["key"],
                    run,
                    rows.metric_from(metric_row),
                    metric_row["sent"],
                    metric_row["revision"],
                    moved,
                )


def started_together(store: Store) -> Iterator[list[tuple[str, int, int | None]]]:
    """Each set of a benchmark's runs that began in one millisecond, if one of them waits.

    Each run is its id, its start in nanoseconds, and the timestamp that it was moved to. Those that were sent are
    first, and then they go by id, which every store agrees on.
    """
    waiting = f"SELECT benchmark, time FROM runs WHERE key IN (SELECT run FROM metrics WHERE {_WAITING})"
    near = """SELECT benchmark, id, time, time_ns
        FROM runs INDEXED BY runs_by_time LEFT JOIN summary_times ON summary_times.run = key
        WHERE time BETWEEN ? AND ?
        ORDER BY EXISTS (SELECT 1 FROM metrics WHERE metrics.run = runs.key AND sent_revision > 0) DESC, id"""
    benchmarks: dict[int, set[str]] = defaultdict(set)
    for benchmark, start in store.execute(waiting):
        benchmarks[round(start * 1e6) // 1000].add(benchmark)
    for millisecond, names in benchmarks.items():
        groups = defaultdict(list)
        for benchmark, id, start, moved in store.execute(
            near, ((millisecond - 0.01) / 1e3, (millisecond + 1.01) / 1e3)
        ):
            if benchmark in names and round(start * 1e6) // 1000 == millisecond:
                groups[benchmark].append((id, round(start * 1e6) * 1000, moved))
        yield from (group for group in groups.values() if len(group) > 1)


def note_summary_time(store: Store, run_id: str, time_ns: int) -> None:
    store.execute("INSERT OR IGNORE INTO summary_times SELECT key, ? FROM runs WHERE id = ?", (time_ns, run_id))


def queue_summaries(store: Store, run_ids: list[str]) -> None:
    query = "UPDATE metrics SET revision = revision + 1 WHERE run = (SELECT key FROM runs WHERE id = ?)"
    store.executemany(query, [(id,) for id in run_ids])


def has_delivered_all(store: Store) -> bool:
    return has_server(store) and store.execute(f"SELECT 1 FROM {UNDELIVERED} LIMIT 1").fetchone() is None


def count_waiting(store: Store) -> int:
    return int(store.execute(f"SELECT count(DISTINCT run) FROM metrics WHERE {_WAITING}").fetchone()[0])


def mark_samples(store: Store, parcel: Parcel, up_to: int) -> None:
    store.execute("UPDATE metrics SET sent = max(sent, ?) WHERE key = ?", (up_to, parcel.key))


def mark_all_samples(store: Store, run_id: str) -> None:
    store.execute("UPDATE metrics SET sent = stored WHERE run = (SELECT key FROM runs WHERE id = ?)", (run_id,))


def mark_summary(store: Store, parcel: Parcel) -> None:
    store.execute("UPDATE metrics SET sent_revision = ? WHERE key = ?", (parcel.revision, parcel.key))


def mark_rejected(store: Store, parcel: Parcel, reason: str) -> None:
    store.execute("UPDATE metrics SET rejection = ?, rejection_told = FALSE WHERE key = ?", (reason, parcel.key))


def rejections(store: Store, *, untold: bool = False) -> tuple[int, str]:
    """How many runs have lines that the server refused, and its reason for the latest."""
    where = "rejection IS NOT NULL AND NOT rejection_told" if untold else "rejection IS NOT NULL"
    count, reason, _ = store.execute(
        f"SELECT count(DISTINCT run), rejection, max(key) FROM metrics WHERE {where}"
    ).fetchone()
    return count, reason or ""


def mark_rejections_told(store: Store) -> None:
    store.execute("UPDATE metrics SET rejection_told = TRUE WHERE rejection IS NOT NULL")


def queue_again(store: Store, *, everything: bool = False) -> None:
    """Send rejected metrics, or all, from their start. Lines that the server already has overwrite themselves."""
    where = "TRUE" if everything else "rejection IS NOT NULL"
    store.execute(f"UPDATE metrics SET sent = 0, revision = revision + 1, rejection = NULL WHERE {where}")


def note_server(store: Store) -> None:
    if not has_server(store):
        store.execute("INSERT OR IGNORE INTO facts VALUES ('has_server', '1')")


def has_server(store: Store) -> bool:
    """Whether a push was ever tried from this store. If not, its runs do not count as waiting for delivery."""
    return store.execute("SELECT 1 FROM facts WHERE name = 'has_server'").fetchone() is not None


@contextmanager
def sole_sender(store: Store, until: float) -> Iterator[bool]:
    """Wait for other processes' pushes, which would send the same runs. False if the time ran out first."""
    if not (path := store.execute("PRAGMA database_list").fetchone()["file"]):
        yield True
        return
    with Path(path).with_name("push.lock").open("a") as lock:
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
