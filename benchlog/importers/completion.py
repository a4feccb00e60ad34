"""Completes the runs that a reader found: applies the user's options, and supplies ids, refs and times."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from benchlog.importers.definition import Format, Found, Reading
from benchlog.importers.reader import UNDATED, Given, derived_id
from benchlog.importers.series_matching import Placer, Stored
from benchlog.importers.source import Source
from benchlog.model import directions
from benchlog.model.runs import NewRun, values_of
from benchlog.model.text import listed

_DAY = 86400
_MOST_REMEMBERED = 200_000  # Ids. Equal rows that are further apart than this are taken for one.


def completed(found: Iterable[Found], source: Source, file_format: Format, stored: Stored | None) -> Iterator[NewRun]:
    """Complete the runs that a reader found, and put each into its series.

    Without a store, the runs are complete but as the file has them.
    """
    completer = _Completer(source, file_format, stored)
    waiting: list[Reading] = []  # Which history they go on from depends on all of them.
    for entry in found:
        if not isinstance(entry, Reading):
            yield completer.run(entry)
        elif waiting or entry.in_history:
            waiting.append(entry)
        else:
            yield from completer.readings([entry])
    yield from completer.readings(waiting)
    completer.note_assumptions()
    completer.note_directions()


class _Completer:
    """Completes the runs of one file."""

    def __init__(self, source: Source, file_format: Format, stored: Stored | None) -> None:
        self._source, self._format, self._stored = source, file_format, stored
        self._placer = Placer(stored, source) if stored else None
        self._row = -1
        self._missing: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._taken_ids: set[str] = set()
        self._kinds: dict[tuple[str, str, str], str] = {}
        """Each metric, unit and direction, with a benchmark that has it."""

    def run(self, as_read: NewRun) -> NewRun:
        self._row += 1
        run = self._filled_in(as_read, self._missing)
        if self._format.is_stored_as_it_is:
            return run
        return self._in_stored_units(self._with_final_names(run, as_read))

    def readings(self, readings: list[Reading]) -> Iterator[NewRun]:
        entries = [self._reading(reading) for reading in readings]
        new = [entry for entry in entries if isinstance(entry, Reading)]
        suite = self._placer.suite_of(new) if self._placer else ""
        for entry in entries:
            if isinstance(entry, Reading):
                yield self._in_stored_units(self._placer.placed(entry, suite) if self._placer else entry.run)
            else:
                yield entry

    def _reading(self, reading: Reading) -> Reading | NewRun:
        """Fill in what the reading lacks.

        A run that the store already has comes back as it is there, perhaps under another name.
        """
        self._row += 1
        run = self._filled_in(reading.run, self._missing)
        id_source = self._filled_in(reading.id_source, set()) if reading.id_source else run
        may_have_moved = reading.id_source or reading.setting or reading.other_names or reading.in_history
        known = self._stored.run_with_id(id_source.id) if self._stored and may_have_moved else None
        if reading.id_source and reading.id_source.id:  # That is a row's number, which other files have too.
            if known and _is_same(known, id_source):
                return known
        elif known:
            return known
        elif reading.id_source and id_source.id not in self._taken_ids:  # Several runs may have one source.
            if len(self._taken_ids) >= _MOST_REMEMBERED:
                self._taken_ids.clear()
            self._taken_ids.add(id_source.id)
            run = run.changed({"id": id_source.id})
        names = reading.other_names
        if self._source.given.name and not self._format.applies_given_name:
            names = tuple(f"{self._source.given.name}/{name}" for name in names)
        return Reading(self._with_final_names(run, reading.run), reading.setting, names, reading.in_history)

    def _filled_in(self, as_read: NewRun, missing: set[str]) -> NewRun:
        """Apply the options to a run, and give it an id, a ref and times. Add to `missing` what the file lacked.

        The order of the steps is fixed: an id derives from the options, but not from a default ref or time.
        """
        given, run = self._source.given, as_read
        row = self._row if self._format.keeps_row_order else 0
        if given.fields or given.name or given.better or run.commit_time == UNDATED:
            run = _with_options(run, given, self._format)
        if not run.commit:
            missing.add("commit")
        if not run.ref:
            missing.add("ref")
        if not run.id:
            # With its row, two undated runs that have the same content still get different ids.
            is_known_by_row = self._format.keeps_row_order and as_read.time == UNDATED
            hashed = run.changed({"attempt": f"row {row}"}) if is_known_by_row else run
            id = derived_id(hashed, is_dated=run.time != UNDATED)
            run = run.changed({"id": id, "ref": run.ref or given.usual_ref})
        elif (given.fields or given.name) and run != as_read:
            # The options have made it another run. All lines of that run get the same new id.
            options = repr([run.id, given.name, sorted(given.fields.items())])
            run = run.changed({"id": str(uuid.uuid5(uuid.NAMESPACE_OID, options))})
        if run.time == UNDATED:
            missing.add("time")
            written = round(self._source.modified + row / 1e6, 6)  # A microsecond for each row keeps their order.
            run = run.changed({"time": written, "commit_time": written})
        return run

    def _with_final_names(self, run: NewRun, as_read: NewRun) -> NewRun:
        """Give the run its machine's alias, and an id of its own if it repeats an earlier row."""
        if self._format.keeps_row_order and not as_read.id and not run.time % _DAY:
            run = run.changed({"id": self._id_of_repeat(run.id)})
        machine = self._source.given.machine_alias(run.machine)
        return run if machine == run.machine else run.changed({"machine": machine})

    def _id_of_repeat(self, id: str) -> str:
        """Return the id of a row that has a date and no time of day. Such rows that are equal are re-runs."""
        if len(self._repeats) >= _MOST_REMEMBERED:
            self._repeats.clear()
        self._repeats[id] += 1
        if self._repeats[id] == 1:
            return id
        if self._stored and self._stored.run_with_id(id):
            self._source.note("it has equal rows of one date, and the store has that run, so they add nothing")
            return id
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{id} {self._repeats[id]}"))

    def _in_stored_units(self, run: NewRun) -> NewRun:
        if self._placer:
            run = self._placer.in_stored_units(run)
        for metric in run.metrics:
            self._kinds[metric.name, metric.unit, metric.better] = run.benchmark
        return run

    def note_assumptions(self) -> None:
        assumptions = {"commit": "have no commit", "time": "are dated when the file was written"}
        if usual_ref := self._source.given.usual_ref:
            assumptions["ref"] = f"are on {usual_ref}"
        fields = [field for field in assumptions if field in self._missing]
        if fields and not self._format.is_stored_as_it_is:
            consequences = " and ".join(assumptions[field] for field in fields)
            options = ", ".join(f"--{field}" for field in fields)
            self._source.note(f"it gives no {' or '.join(fields)}, so the runs {consequences}; see {options}")

    def note_directions(self) -> None:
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


def _with_options(run: NewRun, given: Given, file_format: Format) -> NewRun:
    start, commit_time = _times(run, given)
    changes = {**given.fields, "time": start, "commit_time": commit_time}
    if given.name and not file_format.applies_given_name:
        changes["benchmark"] = f"{given.name}/{run.benchmark}"
    if given.better:
        changes["metrics"] = tuple(replace(metric, better=given.better) for metric in run.metrics)
    return run.changed(changes)


def _times(run: NewRun, given: Given) -> tuple[float, float]:
    """Return the run's start and its commit's time, after the options. Each stands in for the other if needed."""
    given_commit_time = given.fields.get("commit_time")
    start = given.fields.get("time", run.time)
    if given_commit_time:
        if start == UNDATED:
            start = given_commit_time
        return start, given_commit_time
    is_other_commit = given.fields.get("commit", run.commit) != run.commit
    copied_the_replaced_start = "time" in given.fields and run.commit_time == run.time
    if run.commit_time == UNDATED or is_other_commit or copied_the_replaced_start:
        return start, start
    return start, run.commit_time
