"""Puts each imported run into the series that it belongs to, given what the store already has.

A series that exists goes on, in its own name and unit, unless its knobs or its Python show that it is another one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from benchlog.importers.definition import InHistory, Reading
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.machine_names import hardware_of, python_name
from benchlog.model.runs import UNKNOWN, Better, NewRun, Run
from benchlog.model.series import SeriesKey

_ENOUGH_RUNS = 5  # For a baseline. A series that has them is not left for that of a `data.js`.
_MEASURED_ON = "measured on"
"""The knob of a run that joined a history of unknown hardware. It keeps other hardware out of that series."""


class Stored(Protocol):
    """What placing asks of the store."""

    def run_with_id(self, id: str) -> Run | None: ...

    def benchmarks(self) -> Sequence[str]: ...

    def places(self, benchmark: str) -> Sequence[tuple[str, str]]:
        """List a benchmark's devices and machines, the one with the latest run first."""

    def recent(self, benchmark: str, device: str, machine: str) -> Sequence[Run]:
        """Return the last few runs, newest first."""


class _Home(NamedTuple):
    benchmark: str
    device: str
    machine: str


class Placer:
    """Finds the series of one file's runs."""

    def __init__(self, stored: Stored, source: Source) -> None:
        self._stored, self._source = stored, source
        self._settings: dict[_Home, set[tuple[str, str]]] = {}
        self._kinds: dict[tuple[str, ...], tuple[str, Better]] = {}
        """The unit and the direction of each series, by the fields of its key."""

    def placed(self, reading: Reading, suite: str = "") -> NewRun:
        """Return the run under the name, device and machine of its series.

        `suite` is what `suite_of` gave for the file.
        """
        run = reading.run
        own = _Home(run.benchmark, run.device, f"{run.machine}+{reading.setting}" if reading.setting else run.machine)
        if own.machine == run.machine and not reading.other_names and not reading.in_history:
            return run
        names, machines = (run.benchmark, *reading.other_names), dict.fromkeys((own.machine, run.machine))
        homes = (_Home(name, run.device, machine) for name in names for machine in machines)
        home = next((home for home in homes if self._fits(home, run)), own)
        if reading.in_history and not self._has_baseline(home, run):
            home, run = self._in_history(reading, suite) or (home, run)
        self._settings.get(home, set()).update(_settings_of(run))
        return run.changed(home._asdict())

    def suite_of(self, readings: Iterable[Reading]) -> str:
        """Return the start of the names, such as "Rust/", under which a `data.js` kept most of these benchmarks."""
        if self._source.given.name:
            return f"{self._source.given.name}/"
        wanted = {kept.benchmark: reading for reading in readings if reading.run.metrics for kept in reading.in_history}
        if not wanted:
            return ""
        suites: Counter[str] = Counter()
        for name in self._stored.benchmarks():
            starts = [0, *(at + 1 for at, letter in enumerate(name) if letter == "/")]
            for at in starts:
                if (reading := wanted.get(name[at:])) and any(self._histories(reading, name[:at])):
                    suites[name[:at]] += 1
        most = max(suites.values(), default=0)
        best = [suite for suite, count in suites.items() if count == most]
        if len(best) > 1 and "" not in best:
            names = " or ".join(f'"{suite[:-1]}"' for suite in best[:5])
            self._source.note(f"it could go on from the history of {names}; choose one with --name")
        return best[0] if len(best) == 1 else ""

    def _in_history(self, reading: Reading, suite: str) -> tuple[_Home, NewRun] | None:
        for home, kept in self._histories(reading, suite):
            run = reading.run
            metrics = tuple(kept.metrics.get(metric.name, metric) for metric in run.metrics)
            if (home, metrics) == ((run.benchmark, run.device, run.machine), run.metrics):
                return None
            joined = replace(run, knobs={**run.knobs, _MEASURED_ON: run.machine}, metrics=metrics)
            if self._fits(home, joined):
                self._source.note(f"it goes on from the series of a data.js, on the machine {home.machine}")
                return home, joined
        return None

    def _histories(self, reading: Reading, suite: str) -> Iterator[tuple[_Home, InHistory]]:
        """Yield the imported histories that the run could go on from.

        A `data.js` names no device or machine, so any will do unless the user has named one.
        """
        run, given = reading.run, self._source.given.fields
        devices = {run.device} if "device" in given else {run.device, UNKNOWN}
        machines = {run.machine} if "machine" in given else {run.machine, UNKNOWN}
        for kept in reading.in_history:
            wanted = {metric.name for metric in kept.metrics.values()}
            for device, machine in self._stored.places(name := suite + kept.benchmark):
                if device in devices and (machine in machines or hardware_of(machine) in machines):
                    home = _Home(name, device, machine)
                    recent = self._stored.recent(*home)
                    has = {metric.name for stored in recent for metric in stored.metrics}
                    if (wanted & has or not wanted) and any(map(_may_be_of_history, recent)):
                        yield home, kept

    def _has_baseline(self, home: _Home, run: NewRun) -> bool:
        wanted = {metric.name for metric in run.metrics[:1]}
        names = [{metric.name for metric in stored.metrics} for stored in self._stored.recent(*home)]
        return sum(wanted <= own for own in names) >= _ENOUGH_RUNS

    def _fits(self, home: _Home, run: NewRun) -> bool:
        """Say whether the series exists, and none of its recent runs has another value for a setting of this run."""
        if not (recent := self._stored.recent(*home)):
            return False
        if home not in self._settings:
            self._settings[home] = {setting for stored in recent for setting in _settings_of(stored)}
        own = dict(_settings_of(run))
        return all(own.get(name, value) == value for name, value in self._settings[home])

    def in_stored_units(self, run: NewRun) -> NewRun:
        for at, metric in enumerate(run.metrics):
            key = (run.benchmark, metric.name, run.device, run.machine)
            if self._kinds.get(key) != (metric.unit, metric.better):
                unit, better = self._kind(SeriesKey(*key), metric.unit, metric.better)
                converted = replace(units.metric_in(metric, unit), better=better)
                run = run.changed({"metrics": (*run.metrics[:at], converted, *run.metrics[at + 1 :])})
        return run

    def _kind(self, key: SeriesKey, unit: str, better: Better) -> tuple[str, Better]:
        """Return the unit and the direction to store.

        They are the series' own unit if this one converts to it, and its own direction if the file gave no sign of one.
        """
        if key not in self._kinds:
            recent = self._stored.recent(key.benchmark, key.device, key.machine)
            kinds = ((m.unit, m.better) for run in recent for m in run.metrics if m.name == key.metric)
            self._kinds[key] = next(kinds, (unit, better))
        known_unit, known_better = self._kinds[key]
        if units.factor(unit, known_unit) is None:
            self._source.note(f'{key.metric} is in "{unit}" after "{known_unit}", so its history starts again')
            self._kinds[key] = unit, better
            return unit, better
        is_guess = better == "unknown" or (unit != "s" and not self._source.states_direction(key.metric))
        return known_unit, known_better if is_guess and known_better != "unknown" else better


def _settings_of(run: NewRun) -> list[tuple[str, str]]:
    settings = list(run.knobs.items())
    if python := python_name(run.versions):
        settings.append(("python", python))
    return settings


def _may_be_of_history(run: Run) -> bool:
    """Say whether the run may be of a `data.js`, which dates both the run and its commit. Other files seldom do."""
    return run.time != run.commit_time or _MEASURED_ON in run.knobs
