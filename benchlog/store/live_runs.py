"""The runs that are still in journals: those under way, and those whose process died. It changes no file."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlog.config.settings import Config
from benchlog.model.outlines import SAMPLES, LiveRun, Outline, TrackKey
from benchlog.model.runs import Curve, Metric, Run
from benchlog.store import assembly, intake
from benchlog.store.database import is_locked
from benchlog.store.journal_reader import Follower, Note, Track, raw_metric
from benchlog.store.tables import run_writer

# A metric with more samples than this is summarised again only when it has grown by 5%, to keep the board quick.
_ALWAYS_SUMMARIZED_SAMPLES = 5000


class GrowingTrack:
    """A live run's curve, or the samples of one of its metrics. It only ever grows at the end."""

    def __init__(self) -> None:
        self.times_ns, self.steps, self.values = array("q"), array("d"), array("d")

    def extend(self, times_ns: Iterable[int], steps: Iterable[float], values: Iterable[float]) -> None:
        """Add points. The values come last, so a thread that reads meanwhile finds a time and a step for each."""
        self.times_ns.extend(times_ns)
        self.steps.extend(steps)
        self.values.extend(values)


def with_tracks(run: Run, tracks: Mapping[TrackKey, GrowingTrack]) -> Run:
    """Return the run with these as its curves and its metrics' samples."""
    metrics, curves = [], []
    for metric in run.metrics:
        track = tracks.get((metric.name, "", SAMPLES)) or GrowingTrack()
        metrics.append(replace(metric, samples=track.values, times_ns=track.times_ns))
    for (title, series, chart), track in tracks.items():
        if chart != SAMPLES:
            curves.append(Curve(title, series, track.steps, track.values, track.times_ns, chart))
    return replace(run, metrics=tuple(metrics), curves=tuple(curves))


class _GrowingRun:
    """One run's samples and curves, whichever process adds to them."""

    def __init__(self) -> None:
        self._taken: dict[object, int] = {}
        self._tracks: dict[TrackKey, GrowingTrack] = defaultdict(GrowingTrack)
        self._outlines: dict[TrackKey, Outline] = {}
        self._summaries: dict[str, Metric] = {}
        self._attachments: tuple[object, dict[str, Any]] = (None, {})

    def read(self, recording: assembly.RecordedRun, config: Config, edition: str) -> LiveRun:
        self._grow(recording.metrics + recording.curves)
        run, metrics = recording.on_machine(config.machine), []
        notes = {track.note["name"]: track.note for track in recording.metrics}
        for (name, _, chart), track in self._tracks.items():
            if chart != SAMPLES:
                continue
            if name in notes and _is_outdated(self._summaries.get(name), len(track.values)):
                self._summaries[name] = run_writer.summarized(run, raw_metric(notes[name], track.values), config)
            metrics.append(replace(self._summaries[name], n=len(track.values)))
        run = with_tracks(replace(run, metrics=tuple(metrics), **self._attached(recording.attachments)), self._tracks)
        duration = max(((track.times_ns[-1] - run.time_ns) / 1e9 for track in self._tracks.values()), default=None)
        return LiveRun(run, edition, tuple(self._outlines.values()), duration)

    def _grow(self, tracks: list[Track]) -> None:
        added: dict[TrackKey, list[Track]] = defaultdict(list)
        for track in tracks:
            note = track.note
            identity = (note["name"], note.get("series"), note["rank"]) if "rank" in note else id(track)
            start, self._taken[identity] = self._taken.get(identity, 0), len(track.values)
            if start < len(track.values):
                added[assembly.key_of(track)].append(track.since(start))
        for key, own in added.items():
            grown = self._tracks[key]
            times, values, logged = assembly.merged_points(own)
            grown.extend(times, assembly.steps_after(grown.steps[-1] if grown.steps else None, logged), values)
            if key[2] != SAMPLES:
                self._outlines[key] = self._outlines.get(key, Outline(*key)).extended(values)

    def _attached(self, notes: list[Note]) -> dict[str, Any]:
        """Return the kernel tables and the inspections, which are made anew only after a snapshot or a new warm-up."""
        state = (len(notes), [summary.warmup for summary in self._summaries.values()])
        if state != self._attachments[0]:
            inspections = assembly.inspections(notes)
            tables = assembly.tables(notes, self._summaries.values(), inspections)
            self._attachments = state, {"kernel_tables": tuple(tables), "inspections": tuple(inspections)}
        return self._attachments[1]


def _is_outdated(summary: Metric | None, sample_count: int) -> bool:
    if summary and summary.n > _ALWAYS_SUMMARIZED_SAMPLES:
        return sample_count > 1.05 * summary.n
    return not summary or sample_count > summary.n


class LiveRuns:
    """Reads the runs that are still in journals.

    Not safe for several threads. Each `read` extends the sample arrays that the previous one returned.
    """

    def __init__(self, folders: Callable[[], Iterable[Path]], tree_id: str = "") -> None:
        """Prepare to follow the journals. With a `tree_id`, it reads only the journals of that process tree."""
        self._folders, self._pattern = folders, f"{tree_id}*.journal"
        self._followers: dict[Path, Follower] = {}
        self._growing: dict[tuple[str, str, int], _GrowingRun] = {}
        self.is_any_running = False
        """Whether a process tree was running at the last `read`. It may have no run yet."""

    def follows(self, path: Path) -> bool:
        return path in self._followers

    def read(self, config: Config, left_out: Container[Path] = ()) -> dict[str, LiveRun]:
        """Return each run by its id, without reading the journals that are `left_out`."""
        trees: dict[str, list[Follower]] = defaultdict(list)
        known, self._followers = self._followers, {}
        for path in sorted(path for folder in self._folders() for path in folder.glob(self._pattern)):
            if path in left_out:
                continue
            follower = known.get(path) or Follower(path)
            try:
                follower.catch_up()
            except OSError:
                continue  # It has just been taken into the store.
            self._followers[path] = follower
            trees[intake.tree_id_of(path)].append(follower)
        runs, self.is_any_running = {}, False
        earlier, self._growing = self._growing, {}
        for followers in trees.values():
            states = [(follower.contents, is_locked(follower.path)) for follower in followers]
            edition = f"journal {sum(follower.clearings for follower in followers)}"
            status = intake.tree_status(states)
            self.is_any_running |= status == "running"
            for recording in assembly.recordings([follower.contents for follower in followers], status):
                rank_points = 0
                if any("rank" in track.note for track in recording.metrics + recording.curves):
                    rank_points = sum(len(track.times) for own in followers for track in own.contents.tracks.values())
                key = (recording.run.id, edition, rank_points)
                self._growing[key] = growing = earlier.get(key) or _GrowingRun()
                runs[recording.run.id] = replace(growing.read(recording, config, edition), rank_points=rank_points)
        return runs
