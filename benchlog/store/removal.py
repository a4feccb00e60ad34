"""Removes old runs, or only their samples, and gives the space back."""

import contextlib
import sqlite3
from dataclasses import dataclass

from benchlog.store.database import Store, transaction
from benchlog.store.outbox import UNDELIVERED
from benchlog.store.run_reader import Selection
from benchlog.store.tables import detail_places


@dataclass(frozen=True)
class Pruned:
    runs: int
    spared: int
    """Runs that matched, and stay because the server has not taken them."""


def prune(
    store: Store,
    selection: Selection,
    *,
    before: float | None,
    keep: int,
    samples_only: bool,
    spare_undelivered: bool,
    dry_run: bool,
) -> Pruned:
    """Remove the selected runs that began `before` a time, or only their samples.

    The newest `keep` runs of each benchmark, device, machine and ref stay.
    """
    where, values = selection.where()
    has_samples = "key IN (SELECT run FROM metrics WHERE stored > 0 UNION SELECT run FROM curves)"
    query = f"""
        SELECT key, key IN {UNDELIVERED} FROM (
            SELECT *, row_number() OVER (PARTITION BY benchmark, device, machine, ref ORDER BY time DESC) AS age
            FROM runs WHERE {where})
        WHERE age > ? AND time < ? AND status != 'running' AND {has_samples if samples_only else "TRUE"}"""
    with transaction(store):
        matching = store.execute(query, (*values, keep, float("inf") if before is None else before)).fetchall()
        keys = [key for key, is_undelivered in matching if not (is_undelivered and spare_undelivered)]
        if not dry_run:
            for key in keys:
                _remove(store, key, samples_only)
    if keys and not dry_run:
        with contextlib.suppress(sqlite3.OperationalError):  # With no room for a copy, the space is still reused.
            store.execute("VACUUM")
    return Pruned(len(keys), len(matching) - len(keys))


def _remove(store: Store, run: int, samples_only: bool) -> None:
    if not samples_only:
        store.execute("DELETE FROM runs WHERE key = ?", (run,))
        return
    detail_places.forget_fetched(store, run)
    detail_places.mark_pulled(store, run)  # Only the server has them now.
    store.execute("DELETE FROM outlines WHERE run = ?", (run,))
    store.execute("DELETE FROM attachments WHERE run = ? AND kind IN ('Inspection', 'Profile')", (run,))
