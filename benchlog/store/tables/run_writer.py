"""Puts runs into the store. Each function but `add_all` expects to be inside a transaction."""

import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from sqlite3 import Row

from benchlog.analysis.warmup import summarize
from benchlog.config.settings import Config
from benchlog.model.kernels import Inspection, KernelTable
from benchlog.model.machine_names import python_name
from benchlog.model.plain import plain
from benchlog.model.profiles import Profile
from benchlog.model.pytest_names import CALL_TIME, is_test
from benchlog.model.redaction import redacted
from benchlog.model.runs import Metric, NewRun, Proof, RawMetric
from benchlog.store.database import Store, cell, column
from benchlog.store.tables import bulk_writer, curve_chunks, detail_places, rows, sample_chunks, variants

Attachment = KernelTable | Inspection | Profile


def add_all(store: Store, runs: Iterable[NewRun], config: Config | None = None) -> bulk_writer.Added:
    """Add all of the runs or, if reading them raises, none. Several in a row may be parts of one run."""
    added = bulk_writer.add_all(store, map(_on_its_python, runs), functools.partial(add, store, config=config))
    variants.bring_up_to_date(store)
    return added


def add(store: Store, run: NewRun, *, delivered: bool = False, config: Config | None = None) -> bool:
    """Add what the store lacks of a run that was imported or pulled, and say whether there was any.

    What is here already stays, but samples join a bare summary, and the server's summary replaces an older copy.
    """
    run = redacted(run)
    query = f"SELECT key, {variants.RECORDED_NAME} AS benchmark FROM runs WHERE id = ?"
    known = store.execute(query, (run.id,)).fetchone()
    if known:
        bulk_writer.check_owner(run, known["benchmark"])
    key = known["key"] if known else put_run(store, _on_its_python(run))
    changed = not known
    if delivered and not known:
        detail_places.mark_pulled(store, key)
    for metric in run.metrics:
        old = known and store.execute("SELECT * FROM metrics WHERE run = ? AND name = ?", (key, metric.name)).fetchone()
        if old and old["stored"] and delivered and _has_more(metric, old) and detail_places.is_pulled(store, key):
            detail_places.forget_fetched(store, key)
        elif old and not _adds_to(old, metric, delivered):
            if isinstance(metric, Metric) and metric.proof and not old["proof"]:
                put_proof(store, run.id, metric.name, metric.proof, delivered=delivered)
                changed = True
            continue
        summary = summarized(run, metric, config) if isinstance(metric, RawMetric) else metric
        if old and old["proof"] and not summary.proof:
            summary = replace(summary, proof=rows.metric_from(old).proof)
        metric_key = put_metric(store, key, summary, delivered=delivered)
        if metric.samples:
            times = metric.times_ns or _invented_times(store, key, run, len(metric.samples))
            sample_chunks.append(store, metric_key, times, metric.samples)
        changed = True
    for curve in run.curves:
        changed |= curve_chunks.put(store, key, curve, overwrite=False)
    attachments: list[Attachment] = [*run.kernel_tables, *run.inspections, *run.profiles]
    changed |= put_attachments(store, key, attachments, overwrite=False)
    if changed and not delivered and (run.curves or attachments or any(metric.samples for metric in run.metrics)):
        detail_places.queue(store, key)
    if known and delivered and run.status != "running":
        # It was pulled between a write_events() and its end, or its runner was silent for a while.
        query = "UPDATE runs SET status = ?1 WHERE key = ?2 AND status IN ('running', 'interrupted') AND status != ?1"
        if store.execute(query, (run.status, key)).rowcount:
            variants.note_change(store, key, key)
            changed = True
    return changed


def _on_its_python(run: NewRun) -> NewRun:
    """Add a test's Python to its machine's name.

    Done here, it holds for pytest-benchmark's files and for exports and InfluxDB's rows that lack it.
    """
    if not is_test(run.benchmark) or "+" in run.machine or not (python := python_name(run.versions)):
        return run
    if not run.metrics or any(metric.name == CALL_TIME for metric in run.metrics):
        return replace(run, machine=f"{run.machine}+{python}")
    return run


def _adds_to(stored: Row, metric: Metric | RawMetric, delivered: bool) -> bool:
    """Say whether the metric brings samples to a bare summary, or is the server's summary of more samples."""
    if stored["stored"]:
        return False
    return bool(metric.samples) or (delivered and _has_more(metric, stored))


def _has_more(metric: Metric | RawMetric, stored: Row) -> bool:
    return isinstance(metric, Metric) and metric.n > stored["n"]


def summarized(run: NewRun, raw: RawMetric, config: Config | None) -> Metric:
    """Work out a metric's value from its samples.

    Its warm-up is what its source says, else what a rule fixes, else what its samples show.
    """
    if raw.warmup is None and config:
        raw = replace(raw, warmup=config.rule(run.benchmark, raw.name, run.device, run.machine).warmup)
    return summarize(raw)


def _upsert(table: str, columns: Sequence[str], unique: str, *more_updates: str) -> str:
    names = [f'"{name}"' for name in columns]
    updates = ", ".join([*(f"{name} = excluded.{name}" for name in names), *more_updates])
    return f"""INSERT INTO {table} ({", ".join(names)}) VALUES ({", ".join("?" * len(names))})
        ON CONFLICT ({unique}) DO UPDATE SET {updates} RETURNING key"""


_WAITS_AGAIN = "revision = revision + 1, sent_revision = (revision + 1) * excluded.sent_revision"
_PUT_RUN = _upsert("runs", rows.RUN_COLUMNS, "id")
_PUT_METRIC = _upsert("metrics", ("run", "sent_revision", *rows.METRIC_COLUMNS), "run, name", _WAITS_AGAIN)


def put_run(store: Store, run: NewRun) -> int:
    (key,) = column(store, _PUT_RUN, *rows.run_values(run.as_recorded()))
    variants.note_change(store, key, key)
    return int(key)


def put_metric(store: Store, run: int, metric: Metric, *, delivered: bool = False) -> int:
    """Write a metric's summary, which then waits for delivery unless it came from the server."""
    (key,) = column(store, _PUT_METRIC, run, int(delivered), *rows.metric_values(metric))
    return int(key)


def put_proof(store: Store, run_id: str, metric: str, proof: Proof, *, delivered: bool = False) -> None:
    """Store what a metric's pairs have shown. Its summary then waits for delivery, unless it is `delivered`."""
    query = """UPDATE metrics SET proof = ?, is_cleared = ?, revision = revision + ?
        WHERE run = (SELECT key FROM runs WHERE id = ?) AND name = ?"""
    store.execute(query, (*rows.proof_values(proof), not delivered, run_id, metric))


def put_profile(store: Store, run_id: str, profile: Profile) -> None:
    """Store a profile of a run that is already here. The summaries of its event then wait for delivery again."""
    if key := cell(store, "SELECT key FROM runs WHERE id = ?", run_id):
        put_attachments(store, key, [profile], overwrite=True)
        store.execute("UPDATE metrics SET revision = revision + 1 WHERE run = ? AND event = ?", (key, profile.event))
        if not detail_places.is_pulled(store, key):
            detail_places.queue(store, key)


def put_attachments(store: Store, run: int, attachments: Iterable[Attachment], *, overwrite: bool) -> bool:
    """Store kernel tables, profiles and inspections, and say whether that changed the store.

    Without `overwrite` each still takes the place of a shorter one, such as a table cut to its top kernels.
    """
    query = """INSERT INTO attachments VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET data = excluded.data WHERE ? OR length(excluded.data) > length(data)"""
    before = store.total_changes
    for attachment in attachments:
        if isinstance(attachment, Profile):
            name = json.dumps([attachment.event, attachment.language, bool(attachment.base)])
        elif isinstance(attachment, KernelTable):
            name = attachment.event
        else:
            name = _inspection_name(store, run, attachment)
        store.execute(query, (run, type(attachment).__name__, name, json.dumps(plain(attachment)), overwrite))
    return store.total_changes > before


def _inspection_name(store: Store, run: int, inspection: Inspection) -> str:
    """Return the inspected function's name, with a number if other source code of the run has taken that."""
    source = [inspection.file, *((line.number, line.text) for line in inspection.lines)]
    query = "SELECT data FROM attachments WHERE run = ? AND kind = 'Inspection' AND name = ?"
    name, number = inspection.name, 1
    while row := store.execute(query, (run, name)).fetchone():
        stored = json.loads(row["data"])
        if source == [stored["file"], *((line["number"], line["text"]) for line in stored["lines"])]:
            break
        number += 1
        name = f"{inspection.name} ({number})"
    return name


def _invented_times(store: Store, key: int, run: NewRun, count: int) -> range:
    """Return times for samples that have none: from the run's start, a nanosecond apart across all its metrics."""
    first = run.time_ns + cell(store, "SELECT sum(stored) FROM metrics WHERE run = ?", key)
    return range(first, first + count)
