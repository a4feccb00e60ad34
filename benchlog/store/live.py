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

# A metric with more samples than this is summarised again only when it has grown by 5%, to keep the board quick.
_ALWAYS_SUMMARIZED_SAMPLES = 5000


class _GrowingRun:
    """One run's samples and curves. They only ever grow at the end, whichever process adds to them."""

    def __init__(self) -> None:
        self._taken: dict[object, int] = {}
        self._samples: dict[str, array[float]] = {}
        self._curves: dict[tuple[str, str], tuple[array[float], array[float]]] = {}
        self._summaries: dict[str, Metric] = {}

    def run(self, recording: assembly.RecordedRun, config: Config) -> Run:
        for track in recording.metrics + recording.curves:
            identity = (
                (track.note["name"], track.note.get("series"), track.note["rank"])
                if "rank" in track.note
                else id(track)
            )
            start, name = self._taken.get(identity, 0), track.note["name"]
            self._taken[identity] = len(track.values)
            if track.note["kind"] == "metric":
                self._samples.setdefault(name, array("d")).extend(track.values[start:])
            else:
                steps, values = self._curves.setdefault((name, track.note["series"]), (array("d"), array("d")))
                assembly.extend_steps(steps, track.steps[start:])
                values.extend(track.values[start:])
        run = recording.on_machine(config.machine)
        for name, note in {track.note["name"]: track.note for track in recording.metrics}.items():
            samples, old = self._samples[name], self._summaries.get(name)
            if old is None or _is_outdated(old, len(samples)):
                self._summaries[name] = writing.summarized(run, journal.raw_metric(note, samples), config)
        inspections = kernel_tables.inspections(recording.attachments)
        return replace(
            run,
            metrics=tuple(
                replace(summary, samples=self._samples[name], n=len(self._samples[name]))
                for name, summary in self._summaries.items()
            ),
            curves=tuple(Curve(*key, *points) for key, points in self._curves.items()),
            kernel_tables=tuple(kernel_tables.tables(recording.attachments, self._summaries.values(), inspections)),
            inspections=tuple(inspections),
        )


def _is_outdated(summary: Metric, sample_count: int) -> bool:
    if summary.n > _ALWAYS_SUMMARIZED_SAMPLES:
        return sample_count > 1.05 * summary.n
    return sample_count > summary.n


class LiveRuns:
    """Not safe for several threads. Each `read` extends the sample arrays that the previous one returned."""

    def __init__(self, folders: Callable[[], Iterable[Path]]) -> None:
        self._folders = folders
        self._followers: dict[Path, Follower] = {}
        self._growing: dict[tuple[str, str], _GrowingRun] = {}

    def read(self, config: Config) -> dict[str, tuple[Run, str]]:
        """Each run by its id, with an edition that changes when samples that it had are withdrawn."""
        trees: dict[str, list[Follower]] = defaultdict(list)
        known, self._followers = self._followers, {}
        for path in sorted(path for folder in self._folders() for path in folder.glob("*.journal")):
            follower = known.get(path) or Follower(path)
            try:
                follower.catch_up()
            except OSError:
                continue  # It has just been taken into the store.
            self._followers[path] = follower
            trees[intake.tree_id_of(path)].append(follower)
        runs = {}
        earlier, self._growing = self._growing, {}
        for followers in trees.values():
            states = [(follower.contents, intake.is_locked(follower.path)) for follower in followers]
            edition = f"journal {sum(follower.clearings for follower in followers)}"
            status = intake.tree_status(states) or "interrupted"
            for recording in assembly.recordings([follower.contents for follower in followers], status):
                key = (recording.run.id, edition)
                if any("rank" in track.note for track in recording.metrics + recording.curves):
                    # A later rank can change a sample that has been shown, so it is made anew each time.
                    size = sum(
                        len(track.times) for follower in followers for track in follower.contents.tracks.values()
                    )
                    key = (recording.run.id, f"{edition}, {size} samples")
                self._growing[key] = growing = earlier.get(key) or _GrowingRun()
                runs[recording.run.id] = growing.run(recording, config), key[1]
        return runs
