"""Completes the runs that a reader found: applies the user's options, and supplies ids, refs and times."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

from benchlog.importers.definition import Format
from benchlog.importers.identity import derived_id, derived_ids
from benchlog.importers.reader import UNDATED, Given
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun
from benchlog.model.tables import RunTable, runs_in

_SET_IN_TABLES = {"ref", "machine", "device"}


def completed(read: Iterator[NewRun | RunTable], source: Source, file_format: Format) -> Iterator[NewRun | RunTable]:
    missing: set[str] = set()
    rows = 0
    for found in read:
        if isinstance(found, RunTable) and source.given.fields.keys() <= _SET_IN_TABLES:
            yield _completed_table(found, source.given, missing)
            rows += len(found)
            continue
        for run in runs_in([found]):
            yield _completed_run(run, rows, source, file_format, missing)
            rows += 1
    if file_format.notes_missing_fields:
        _note_assumptions(source, missing)


def _completed_run(as_read: NewRun, row: int, source: Source, file_format: Format, missing: set[str]) -> NewRun:
    """The order of the steps is fixed: an id derives from the options, but not from a default ref or time."""
    given = source.given
    # Copying a run is slow, so all changes are made at once.
    run = _with_options(as_read, given, file_format) if given.fields or given.name or given.better else as_read
    start, commit_time = _times(as_read, given)
    changes: dict[str, Any] = {"time": start, "commit_time": commit_time}
    missing.update(compress(("commit", "time", "ref"), (not run.commit, start == UNDATED, not run.ref)))
    if not run.id:
        # With its row, two undated runs that have the same content still get different ids.
        place = {"attempt": f"row {row}"} if file_format.keeps_row_order and as_read.time == UNDATED else {}
        changes["id"] = derived_id(run, is_dated=start != UNDATED, **changes, **place)
        changes["ref"] = run.ref or given.usual_ref
    elif (given.fields or given.name) and run != as_read:
        changes["id"] = _id_of_altered_run(run.id, given)
    if start == UNDATED:
        changes["time"] = changes["commit_time"] = _file_time(source, row if file_format.keeps_row_order else 0)
    return run if changes == {"time": run.time, "commit_time": run.commit_time} else run.changed(changes)


def _completed_table(table: RunTable, given: Given, missing: set[str]) -> RunTable:
    """A reader's table has both its times, and no ids."""
    table = replace(table, runs={**table.runs, **{name: [value] * len(table) for name, value in given.fields.items()}})
    missing.update(name for name in ("commit", "ref") if not all(table.column(name)))
    refs = [ref or given.usual_ref for ref in table.column("ref")]
    directions = {"better": [given.better] * len(table.owners)} if given.better else {}
    return RunTable(
        {**table.runs, "id": derived_ids(table), "ref": refs}, {**table.metrics, **directions}, table.owners
    )


def _with_options(run: NewRun, given: Given, file_format: Format) -> NewRun:
    changes = dict(given.fields)
    changes["time"], changes["commit_time"] = _times(run, given)
    if given.name and not file_format.applies_given_name:
        changes["benchmark"] = f"{given.name}/{run.benchmark}"
    if given.better:
        changes["metrics"] = tuple(replace(metric, better=given.better) for metric in run.metrics)
    return replace(run, **changes)


def _times(run: NewRun, given: Given) -> tuple[float, float]:
    """The run's start and its commit's time, after the user's options. Each stands in for the other if needed."""
    given_commit_time = given.fields.get("commit_time")
    if "time" in given.fields:
        start = given.fields["time"]
    elif run.time == UNDATED and given_commit_time:
        start = given_commit_time
    else:
        start = run.time
    if given_commit_time:
        return start, given_commit_time
    is_other_commit = given.fields.get("commit", run.commit) != run.commit
    copied_the_replaced_start = "time" in given.fields and run.commit_time == run.time
    if run.commit_time == UNDATED or is_other_commit or copied_the_replaced_start:
        return start, start
    return start, run.commit_time


def _id_of_altered_run(old_id: str, given: Given) -> str:
    """The options have made it a different run. All lines of that run get this same new id."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr([old_id, given.name, sorted(given.fields.items())])))


def _file_time(source: Source, row: int) -> float:
    """The time at which the file was written, plus a microsecond for each row to keep their order."""
    return round(source.modified + row / 1e6, 6)


def _note_assumptions(source: Source, missing: set[str]) -> None:
    assumptions = {"commit": "have no commit", "time": "are dated when the file was written"}
    if source.given.usual_ref:
        assumptions["ref"] = f"are on {source.given.usual_ref}"
    if fields := [field for field in assumptions if field in missing]:
        consequences = " and ".join(assumptions[field] for field in fields)
        options = ", ".join(f"--{field}" for field in fields)
        source.note(f"it gives no {' or '.join(fields)}, so the runs {consequences}; see {options}")
