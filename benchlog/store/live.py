"""The runs that are still in journals: those under way, and those whose process died. It changes no file."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from benchlog.config.settings import Config
from benchlog.model.metrics import Metric
from benchlog.model.runs import Curve, Run
from benchlog.store import assembly, intake, journal, kernel_tables, writing
from benchlog.store.following import Follower

_ALWAYS_SUMMED = 5000  # Samples. A longer metric is summed up again only when it has grown by a twentieth.


class _Growing:
    """One run's samples and curves. They only ever grow at the end, whichever process adds to them."""

    def __init__(self) -> None:
        self._taken: dict[int, int] = {}
        self._samples: dict[str, array[float]] = {}
        self._curves: dict[tuple[str, str], tuple[array[float], array[float]]] = {}
        self._summaries: dict[str, Metric] = {}

    def run(self, recording: assembly.RecordedRun, config: Config) -> Run:
        for track in recording.metrics + recording.curves:
            start, name = self._taken.get(id(track), 0), track.note["name"]
            self._taken[id(track)] = len(track.values)
            if track.note["kind"] == "metric":
                self._samples.setdefault(name, array("d")).extend(track.values[start:])
            else:
                steps, values = self._curves.setdefault((name, track.note["series"]), (array("d"), array("d")))
                assembly.extend_steps(steps, track.steps[start:])
                values.extend(track.values[start:])
        run = replace(recording.run, machine=config.machine(recording.run.machine))
        for name, note in {track.note["name"]: track.note for track in recording.metrics}.items():
            samples, old = self._samples[name], self._summaries.get(name)
            if old is None or len(samples) > old.n * (1.05 if old.n > _ALWAYS_SUMMED else 1):
                self._summaries[name] = writing.summarized(run, journal.raw_metric(note, samples), config)
        inspections = kernel_tables.inspections(recording.attachments)
        return replace(
            run,
            metrics=tuple(
                replace(each, samples=self._samples[name], n=len(self._samples[name]))
                for name, each in self._summaries.items()
            ),
            curves=tuple(Curve(*key, *points) for key, points in self._curves.items()),
            kernel_tables=tuple(kernel_tables.tables(recording.attachments, self._summaries.values(), inspections)),
            inspections=tuple(inspections),
        )


class LiveRuns:
    """For one thread at a time, which must be done with the runs that it got before the next call."""

    def __init__(self, folders: Callable[[], Iterable[Path]]) -> None:
        self._folders = folders
        self._followers: dict[Path, Follower] = {}
        self._growing: dict[tuple[str, str], _Growing] = {}

    def read(self, config: Config) -> dict[str, tuple[Run, str]]:
        """Each run by its id, with an edition that changes when samples that it had are withdrawn."""
        families: dict[str, list[Follower]] = defaultdict(list)
        known, self._followers = self._followers, {}
        for path in sorted(path for folder in self._folders() for path in folder.glob("*.journal")):
            follower = known.get(path) or Follower(path)
            try:
                follower.catch_up()
            except OSError:
                continue  # It has just been taken into the store.
            self._followers[path] = follower
            families[intake.family_of(path)].append(follower)
        found, earlier, self._growing = {}, self._growing, {}
        for followers in families.values():
            states = [(each.contents, intake.is_locked(each.path)) for each in followers]
            edition = f"journal {sum(each.clearings for each in followers)}"
            status = intake.family_status(states) or "interrupted"
            for recording in assembly.recordings([each.contents for each in followers], status):
                key = (recording.run.id, edition)
                self._growing[key] = growing = earlier.get(key) or _Growing()
                found[recording.run.id] = growing.run(recording, config), edition
        return found
