"""Completes the runs that a reader found: applies the user's options, and supplies ids, refs and times."""

import uuid
from dataclasses import replace
from itertools import compress
from typing import Any

from benchlog.importers.admission.derived_ids import derived_id, derived_ids
from benchlog.importers.reading.definition import Format
from benchlog.importers.reading.reader import UNDATED, Given
from benchlog.importers.reading.source import Source
from benchlog.model.measurements.run_tables import RunTable
from benchlog.model.measurements.runs import NewRun

_SET_IN_TABLES = {"ref", "machine", "device"}


class Completer:
    """Completes the runs of one file."""

    def __init__(self, source: Source, file_format: Format) -> None:
        self._source, self._format = source, file_format
        self._missing: set[str] = set()
        self._rows = 0
        self.takes_tables = source.given.fields.keys() <= _SET_IN_TABLES

    def run(self, as_read: NewRun, *, is_next_row: bool = True) -> NewRun:
        run = _completed_run(as_read, self._rows, self._source, self._format, self._missing if is_next_row else set())
        self._rows += is_next_row
        return run

    def table(self, table: RunTable) -> RunTable:
        self._rows += len(table)
        return _completed_table(table, self._source.given, self._missing)

    def note_assumptions(self) -> None:
        if not self._format.is_stored_as_it_is:
            _note_assumptions(self._source, self._missing)


def _completed_run(as_read: NewRun, row: int, source: Source, file_format: Format, missing: set[str]) -> NewRun:
    """Apply the options to a run, and give it an id, a ref and times.

    The order of the steps is fixed: an id derives from the options, but not from a default ref or time.
    """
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
    """Do the same for a table of runs. A reader's table has both its times, and no ids."""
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
    """Return the run's start and its commit's time, after the user's options.

    Each stands in for the other if needed.
    """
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
    """Derive a new id. The options have made it a different run. All lines of that run get this same new id."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr([old_id, given.name, sorted(given.fields.items())])))


def _file_time(source: Source, row: int) -> float:
    """Return the time at which the file was written, plus a microsecond for each row to keep their order."""
    return round(source.modified + row / 1e6, 6)


def _note_assumptions(source: Source, missing: set[str]) -> None:
    assumptions = {"commit": "have no commit", "time": "are dated when the file was written"}
    if source.given.usual_ref:
        assumptions["ref"] = f"are on {source.given.usual_ref}"
    if fields := [field for field in assumptions if field in missing]:
        consequences = " and ".join(assumptions[field] for field in fields)
        options = ", ".join(f"--{field}" for field in fields)
        source.note(f"it gives no {' or '.join(fields)}, so the runs {consequences}; see {options}")
