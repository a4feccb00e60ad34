"""Takes what a reader found through the steps that follow: completing it, placing it, and noting what was guessed."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

from benchlog.importers.definition import Format, Found, Reading
from benchlog.importers.derived_ids import derived_id, derived_ids
from benchlog.importers.reader import UNDATED, Given
from benchlog.importers.series_matching import Placer, Stored
from benchlog.importers.source import Source
from benchlog.model.measurements import directions
from benchlog.model.measurements.metrics import values_of
from benchlog.model.measurements.run_tables import RunTable, mapped
from benchlog.model.measurements.runs import NewRun
from benchlog.model.text import listed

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


_DAY = 86400
_MOST_REMEMBERED = 200_000  # Ids. Equal rows that are further apart than this are taken for one.


def admitted(
    found: Iterable[Found], source: Source, file_format: Format, stored: Stored | None
) -> Iterator[NewRun | RunTable]:
    """Complete the runs that a reader found, and put each into its series.

    Without a store, the runs are complete but as the file has them.
    """
    admission = _Admission(source, file_format, stored)
    waiting: list[Reading] = []  # Which history they go on from depends on all of them.
    for entry in found:
        if isinstance(entry, RunTable) and admission.completer.takes_tables:
            yield admission.table(entry)
        elif isinstance(entry, Reading) and (waiting or entry.in_history):
            waiting.append(entry)
        else:
            for run in entry if isinstance(entry, RunTable) else [entry]:
                yield admission.run(run)
    yield from admission.runs(waiting)
    admission.finish()


class _Admission:
    def __init__(self, source: Source, file_format: Format, stored: Stored | None) -> None:
        self._source, self._format, self._stored = source, file_format, stored
        self.completer = Completer(source, file_format)
        self._placer = Placer(stored, source) if stored and not file_format.is_stored_as_it_is else None
        self._repeats: Counter[str] = Counter()
        self._first_ids: set[str] = set()
        self._kinds: dict[tuple[str, str, str], str] = {}
        """Each metric, unit and direction, with a benchmark that has it."""

    def table(self, as_read: RunTable) -> RunTable:
        table = self.completer.table(as_read)
        if not all(time % _DAY for time in set(table.runs["time"])):
            ids = list(map(self._id_of_repeat, table.runs["id"], table.runs["time"]))
            table = replace(table, runs={**table.runs, "id": ids})
        if (machines := mapped(self._source.given.machine_alias, table.column("machine"))) != table.column("machine"):
            table = replace(table, runs={**table.runs, "machine": machines})
        table = self._placer.table_in_stored_units(table) if self._placer else table
        if set(table.metrics["unit"]) != {"s"}:
            columns = (table.metrics[name] for name in ("name", "unit", "better"))
            self._kinds |= dict.fromkeys(zip(*columns, strict=True), "")
        return table

    def runs(self, readings: list[Reading]) -> Iterator[NewRun]:
        completed = [self._completed(reading) for reading in readings]
        new = (entry for entry in completed if isinstance(entry, Reading))
        suite = self._placer.suite_of(new) if self._placer and readings else ""
        return (self._placed(entry, suite) if isinstance(entry, Reading) else entry for entry in completed)

    def run(self, found: NewRun | Reading) -> NewRun:
        if self._format.is_stored_as_it_is and not isinstance(found, Reading):
            return self.completer.run(found)
        entry = self._completed(found if isinstance(found, Reading) else Reading(found))
        return self._placed(entry, "") if isinstance(entry, Reading) else entry

    def _completed(self, reading: Reading) -> Reading | NewRun:
        """Fill in what the reading lacks.

        A run that the store already has comes back as it is there, perhaps under another name.
        """
        first = self.completer.run(reading.first_form, is_next_row=False) if reading.first_form else None
        run = self.completer.run(reading.run)
        may_have_moved = first or reading.setting or reading.other_names or reading.in_history
        known = self._stored.run_with_id((first or run).id) if self._stored and may_have_moved else None
        has_row_number = bool(reading.first_form and reading.first_form.id)
        if known and (not has_row_number or (first and _is_same(known, first))):
            return known
        id = run.id
        if first and not has_row_number and first.id not in self._first_ids:  # It may now be read as several runs.
            if len(self._first_ids) >= _MOST_REMEMBERED:
                self._first_ids.clear()
            self._first_ids.add(id := first.id)
        if self._format.keeps_row_order and not reading.run.id:
            id = self._id_of_repeat(id, run.time)
        machine = self._source.given.machine_alias(run.machine)
        if (id, machine) != (run.id, run.machine):
            run = run.changed({"id": id, "machine": machine})
        prefix = f"{self._source.given.name}/" if self._source.given.name else ""
        names = tuple(name if self._format.applies_given_name else prefix + name for name in reading.other_names)
        return Reading(run, reading.setting, names, reading.in_history)

    def _placed(self, reading: Reading, suite: str) -> NewRun:
        run = self._placer.in_stored_units(self._placer.placed(reading, suite)) if self._placer else reading.run
        self._kinds |= {(metric.name, metric.unit, metric.better): run.benchmark for metric in run.metrics}
        return run

    def _id_of_repeat(self, id: str, time: float) -> str:
        """Return the id of a row that may repeat an earlier one.

        Equal rows that have a date and no time of day are re-runs.
        """
        if time % _DAY:
            return id
        if len(self._repeats) >= _MOST_REMEMBERED:
            self._repeats.clear()
        self._repeats[id] += 1
        if self._repeats[id] == 1:
            return id
        if self._stored and self._stored.run_with_id(id):
            self._source.note("it has equal rows of one date, and the store has that run, so they add nothing")
            return id
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{id} {self._repeats[id]}"))

    def finish(self) -> None:
        self.completer.note_assumptions()
        guesses: dict[str, list[str]] = {}
        for (name, unit, better), benchmark in self._kinds.items():
            is_guess = not self._source.states_direction(name) and directions.of_unit(unit) == "unknown"
            if is_guess or better == "unknown":
                named = benchmark if name == "value" and benchmark else name
                guesses.setdefault(better, []).append(named if unit in ("", named) else f"{named} ({unit})")
        if names := guesses.pop("unknown", None):
            self._source.note(f"it cannot tell which way is better for {listed(names)}; see --better")
        for better, names in guesses.items():
            self._source.note(f"it guesses that {better} is better for {listed(names)}; see --better")


def _is_same(stored: NewRun, read: NewRun) -> bool:
    def content(run: NewRun) -> object:
        return run.benchmark, run.commit, [list(values_of(metric)) for metric in run.metrics[:1]]

    return content(stored) == content(read)
