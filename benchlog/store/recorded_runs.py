"""Writes the runs that a process tree's journals hold, adding to what an earlier piece of them stored."""

import functools
from array import array
from collections import defaultdict
from dataclasses import replace

from benchlog.config.settings import Config
from benchlog.model.outputs import Output
from benchlog.model.runs import OUTPUT, Curve, Metric, Run, Status
from benchlog.store import assembly
from benchlog.store.database import Store, cell
from benchlog.store.journal_reader import Contents, Note, Track, raw_metric
from benchlog.store.tables import (
    curve_chunks,
    detail_places,
    launches,
    rows,
    run_writer,
    sample_chunks,
    statistic_metrics,
)


def store_runs(store: Store, journals: list[Contents], status: Status, config: Config, has_more: bool) -> list[str]:
    """Store the runs, and return their ids.

    With `has_more`, this is not the last piece, and the summaries wait for that. The caller brings the curves'
    outlines up to date.
    """
    ids = []
    has_ended = any(contents.of_kind("end") for contents in journals)
    started = next((note["launch"] for contents in journals for note in contents.of_kind("launch")), None)
    for recording in assembly.recordings(journals, status):
        run = recording.on_machine(config.machine)
        pulled_key, digest = detail_places.pulled(store, run.id)
        if digest:  # It is the server's copy of what was sent live. The journals have all of that.
            store.execute("DELETE FROM runs WHERE key = ?", (pulled_key,))
        if row := store.execute("SELECT * FROM runs WHERE id = ?", (run.id,)).fetchone():
            # Keep the fields that InfluxDB may already have as tags, or later samples would go to another series.
            known = rows.run_from(row)
            run = replace(
                known,
                # A counter's full name comes only with its first count.
                machine=max(known.machine, run.machine, key=len) if recording.counter else known.machine,
                status=run.status if has_ended or known.status == "running" else known.status,
                conditions=assembly.joined_conditions([run.conditions, known.conditions]),
                suite_run=run.suite_run or known.suite_run,
                knobs={**known.knobs, **run.knobs},
                versions={**known.versions, **run.versions},
            )
            if run != known:
                store.execute("UPDATE metrics SET revision = revision + 1 WHERE run = ?", (row["key"],))
        elif recording.is_empty and run.status in ("ok", "running"):
            continue
        key = run_writer.put_run(store, run)
        ids.append(run.id)
        if started:
            launches.put(store, key, started)
        _store_metrics(store, key, recording.metrics, run, config, is_in_order=len(journals) == 1)
        if row and not has_more:
            _summarize(store, key, journals, run, config)
        if not has_more:
            statistic_metrics.add_to_run(store, key, config, recording.single_calls)
        _store_curves(store, key, recording.curves)
        _store_attachments(store, key, recording.attachments)
        _store_outputs(store, key, recording.attachments)
        detail_places.queue(store, key)
    return ids


def _store_metrics(
    store: Store, run_key: int, tracks: list[Track], run: Run, config: Config, is_in_order: bool
) -> None:
    """Add the tracks' samples to a run's metrics.

    A new metric gets the summary of these samples. One that has earlier samples waits for `_summarize`.
    """
    if not tracks:
        return
    known = dict(store.execute("SELECT name, key FROM metrics WHERE run = ?", (run_key,)).fetchall())
    edges = [
        int(edge * 1e9) + track.note["clock_ns"] for track in tracks for edge in (min(track.times), max(track.times))
    ]
    used = sample_chunks.times_between(store, run_key, min(edges), max(edges) + 10**6, is_in_order=is_in_order)
    notes = {track.note["name"]: track.note for track in reversed(tracks)}
    for name, (times, values) in assembly.timed_samples(tracks, used).items():
        if name not in known:
            metric = run_writer.summarized(run, raw_metric(notes[name], values), config)
            known[name] = run_writer.put_metric(store, run_key, metric)
        sample_chunks.append(store, known[name], times, values)


def _store_curves(store: Store, run_key: int, tracks: list[Track]) -> None:
    """Add the tracks' points to a run's curves."""
    grouped: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track in tracks:
        grouped[track.note["name"], track.note["series"]].append(track)
    for names, group in grouped.items():
        first, chart = group[0], assembly.key_of(group[0])[2]
        *_, last_step = curve_chunks.end_of(store, run_key, *names)
        if len(group) == 1:
            points = Curve(*names, assembly.steps_after(last_step, first.steps), first.values, chart=chart)
            curve_chunks.append(store, run_key, points, first.times, first.note["clock_ns"])
        else:
            times, values, logged = assembly.merged_points(group)
            points = Curve(*names, assembly.steps_after(last_step, logged), values, array("q", times), chart)
            curve_chunks.append(store, run_key, points)


def _summarize(store: Store, run_key: int, journals: list[Contents], run: Run, config: Config) -> None:
    """Sum up each metric that has more samples than its summary is of."""
    notes = [note for contents in journals for note in contents.of_kind("metric") if note["run"] == run.id]
    by_name = {note["name"]: note for note in reversed(notes)}
    query = "SELECT name, key, stored FROM metrics WHERE run = ? AND stored > 0 AND stored != n"
    for name, key, stored in store.execute(query, (run_key,)).fetchall():
        if name in by_name:
            raw = raw_metric(by_name[name], sample_chunks.values_of(store, key, stored))
            run_writer.put_metric(store, run_key, run_writer.summarized(run, raw, config))


def _store_attachments(store: Store, run: int, notes: list[Note]) -> None:
    metrics = [rows.metric_from(row) for row in store.execute("SELECT * FROM metrics WHERE run = ?", (run,))]
    inspections = assembly.inspections(notes)
    tables = assembly.tables(notes, metrics, inspections)
    run_writer.put_attachments(store, run, [*inspections, *tables, *assembly.profiles(notes, metrics)], overwrite=True)


def _store_outputs(store: Store, run: int, notes: list[Note]) -> None:
    """Store each output as a metric. One that has the name of a metric with samples gets ".output" after it."""
    latest: dict[str, dict[int, Output]] = defaultdict(dict)
    for note in notes:
        if note["what"] == "output":
            # benchlog wrote these itself. Validating them would import pydantic, and add 0.13 s to the program's exit.
            fields = note["data"]["output"]
            tuples = {name: tuple(fields[name]) for name in ("shape", "sketch")}
            latest[note["name"]][note["data"]["process"]] = Output(**fields | tuples)
    for name, of_processes in latest.items():
        output = functools.reduce(Output.joined, sorted(of_processes.values(), key=lambda own: (own.kind, own.shape)))
        is_taken = cell(store, "SELECT stored FROM metrics WHERE run = ? AND name = ?", run, name)
        metric = Metric(name + ".output" * bool(is_taken), output.value, "", "unknown", method=OUTPUT, output=output)
        run_writer.put_metric(store, run, metric)
