"""Tracks where each run's details are: its curves, kernel tables, profiles and inspections.

Those of a run that was recorded or imported here wait for delivery. Those of a pulled run stay on the server, with its
samples, until they are fetched.
"""

import json
from collections.abc import Collection, Sequence

from benchlog.store.database import AMONG, Store, cell, column, tuples
from benchlog.store.tables import sample_chunks

_SHORTEST_DURATION_NS = 10_000  # Samples that were imported with no times were given some, a nanosecond apart.


def queue(store: Store, run: int) -> None:
    """Note that this store has something new of the run, and is from now on its source."""
    query = """INSERT INTO details (run, revision) VALUES (?, 1)
        ON CONFLICT DO UPDATE SET revision = revision + 1, is_pulled = FALSE, duration = NULL"""
    store.execute(query, (run,))


def is_pulled(store: Store, run: int) -> bool:
    return bool(cell(store, "SELECT is_pulled FROM details WHERE run = ?", run))


def mark_pulled(store: Store, run: int) -> None:
    store.execute("INSERT OR REPLACE INTO details (run, is_pulled) VALUES (?, TRUE)", (run,))


def pulled(store: Store, id: str) -> tuple[int | None, str]:
    """Return a pulled run's key, or else None, and the digest of the server's record, or "" if none has come."""
    query = "SELECT key, digest FROM runs JOIN details ON details.run = key WHERE id = ? AND is_pulled"
    return tuples(store, query, (id,)).fetchone() or (None, "")


def note_record(store: Store, run: int, digest: str, duration: float | None, has_inspections: bool) -> None:
    query = "UPDATE details SET digest = ?, duration = ?, has_inspections = ? WHERE run = ?"
    store.execute(query, (digest, duration, has_inspections, run))


def forget_fetched(store: Store, run: int) -> None:
    """Remove a run's samples and curves, so that they are fetched anew."""
    for statement in (
        "DELETE FROM samples WHERE metric IN (SELECT key FROM metrics WHERE run = ?)",
        "UPDATE metrics SET stored = 0, sent = 0 WHERE run = ?",
        "DELETE FROM curves WHERE run = ?",
        "UPDATE outlines SET whole = NULL WHERE run = ?",
        "UPDATE details SET is_fetched = FALSE WHERE run = ?",
    ):
        store.execute(statement, (run,))


def mark_fetched(store: Store, run: int) -> None:
    store.execute("UPDATE details SET is_fetched = TRUE WHERE run = ?", (run,))


def unfetched(store: Store, ids: Collection[str], inspected_at: Collection[str] = ()) -> list[str]:
    """Return the ids of those pulled runs whose details are not here, and of any that inspected one of the commits."""
    pending = "SELECT id FROM runs CROSS JOIN details ON details.run = runs.key WHERE is_pulled AND NOT is_fetched"
    query = f'{pending} AND id {AMONG} UNION {pending} AND has_inspections AND "commit" {AMONG}'
    return column(store, query, json.dumps(list(ids)), json.dumps(list(inspected_at)))


def durations(store: Store, runs: Sequence[int]) -> dict[int, float]:
    """Return the seconds from each run's start to the last thing that it recorded, where that is known."""
    values = [json.dumps(list(runs))]
    query = f"SELECT run, max(last_ns) FROM outlines WHERE run {AMONG} AND last_ns GROUP BY run"
    ends: dict[int, int] = dict(tuples(store, query, values))
    query = f"""SELECT run, (SELECT substr(times_ns, -8) FROM samples WHERE metric = key ORDER BY first DESC LIMIT 1)
        FROM metrics WHERE run {AMONG} AND stored"""
    for run, last in tuples(store, query, values):
        ends[run] = max(ends.get(run, 0), sample_chunks.unpack("q", last)[0])
    found = {}
    for run, start in tuples(store, f"SELECT key, time FROM runs WHERE key {AMONG}", [json.dumps(list(ends))]):
        if (passed := ends[run] - round(start * 1e6) * 1000) > _SHORTEST_DURATION_NS:
            found[run] = passed / 1e9
    query = f"SELECT run, duration FROM details WHERE run {AMONG} AND duration IS NOT NULL"
    return found | dict(tuples(store, query, values))
