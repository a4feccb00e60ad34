"""The runs that are still in journals: those under way, and those whose process died. It changes no file."""

import json
import os
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchlog.config.settings import Config
from benchlog.model.outlines import SAMPLES, LiveRun, Outline, TrackKey
from benchlog.model.runs import Curve, Metric
from benchlog.store import assembly, intake, journal_reader
from benchlog.store.tables import run_writer

# A metric with more samples than this is summarised again only when it has grown by 5%, to keep the board quick.
_ALWAYS_SUMMARIZED_SAMPLES = 5000


@dataclass
class _Buffer:
    """The part of a channel's last frame that is still to be filled."""

    start: int
    end: int


class _Follower:
    """Reads up to the first incomplete frame, which is nearly always still being written, and resumes there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = journal_reader.Contents()
        self.clearings = 0
        self._offset, self._frames = journal_reader.FIRST_FRAME, 0
        self._buffers: dict[int, _Buffer] = {}
        self._kept_counts: dict[int, int] = {}

    def catch_up(self) -> None:
        """Read what is new in the journal. Raises OSError if the file has gone."""
        with self.path.open("rb", buffering=0) as file:
            if file.read(journal_reader.FIRST_FRAME) != journal_reader.HEADER:
                return
            self._new_frames(file.fileno())
            self._read_new_rows(file.fileno(), *self._buffers)

    def _new_frames(self, file: int) -> None:
        data_offset = self._offset
        data = os.pread(file, max(os.fstat(file).st_size - data_offset, 0), data_offset)
        while (
            0
            <= (frame_start := data.find(journal_reader.MARK, self._offset - data_offset))
            <= len(data) - journal_reader.FRAME.size
        ):
            _, number, channel, length, header_sum, payload_sum = journal_reader.FRAME.unpack_from(data, frame_start)
            if number != self._frames + 1 or header_sum != zlib.crc32(data[frame_start : frame_start + 16]):
                return
            start = frame_start + journal_reader.FRAME.size
            if channel in self.contents.tracks:
                self._read_new_rows(file, channel)
                self._buffers[channel] = _Buffer(data_offset + start, data_offset + start + length)
            elif not channel and payload_sum == zlib.crc32(payload := data[start : start + length]):
                self._note(file, json.loads(payload, object_hook=journal_reader.storable_note))
            else:
                return
            self._offset, self._frames = data_offset + start + length, number

    def _note(self, file: int, note: journal_reader.Note) -> None:
        if note["kind"] in ("clear", "checkpoint", "end"):
            self._read_new_rows(file, *self._buffers)
            self._buffers.clear()
        if note["kind"] == "clear":
            self.clearings += 1
        journal_reader.take_note(self.contents, note, self._kept_counts)

    def _read_new_rows(self, file: int, *channels: int) -> None:
        for channel in channels:
            if channel not in self._buffers:
                continue
            buffer, track = self._buffers[channel], self.contents.tracks[channel]
            rows, width = os.pread(file, buffer.end - buffer.start, buffer.start), 8 * track.columns
            times = memoryview(rows)[: len(rows) - len(rows) % width].cast("d")[:: track.columns].tolist()
            filled = width * (times.index(0) if 0 in times else len(times))
            journal_reader.take_rows(track, rows[:filled])
            buffer.start += filled


class _GrowingRun:
    """One run's samples and curves. They only ever grow at the end, whichever process adds to them."""

    def __init__(self) -> None:
        self._taken: dict[object, int] = {}
        self._samples: dict[str, tuple[array[int], array[float]]] = {}
        self._curves: dict[TrackKey, tuple[array[int], array[float], array[float]]] = {}
        self._outlines: dict[TrackKey, Outline] = {}
        self._summaries: dict[str, Metric] = {}
        self._attachments: tuple[object, dict[str, Any]] = (None, {})

    def read(self, recording: assembly.RecordedRun, config: Config, edition: str) -> LiveRun:
        self._grow(recording.metrics + recording.curves)
        run = recording.on_machine(config.machine)
        for name, note in {track.note["name"]: track.note for track in recording.metrics}.items():
            (_, samples), old = self._samples[name], self._summaries.get(name)
            if old is None or _is_outdated(old, len(samples)):
                self._summaries[name] = run_writer.summarized(run, journal_reader.raw_metric(note, samples), config)
        metrics = [
            replace(self._summaries[name], samples=values, times_ns=times, n=len(values))
            for name, (times, values) in self._samples.items()
        ]
        curves = [
            Curve(title, series, steps, values, times, chart)
            for (title, series, chart), (times, values, steps) in self._curves.items()
        ]
        run = replace(run, metrics=tuple(metrics), curves=tuple(curves), **self._attached(recording.attachments))
        ends = [arrays[0][-1] for arrays in (*self._samples.values(), *self._curves.values())]
        return LiveRun(run, edition, tuple(self._outlines.values()), (max(ends) - run.time_ns) / 1e9 if ends else None)

    def _grow(self, tracks: list[journal_reader.Track]) -> None:
        added: dict[TrackKey, list[journal_reader.Track]] = defaultdict(list)
        for track in tracks:
            note = track.note
            identity = (note["name"], note.get("series"), note["rank"]) if "rank" in note else id(track)
            start, self._taken[identity] = self._taken.get(identity, 0), len(track.values)
            if start < len(track.values):
                chart = SAMPLES if note["kind"] == "metric" else assembly.chart_of(track)
                rest = journal_reader.Track(note, track.times[start:], track.values[start:], track.steps[start:])
                added[note["name"], note.get("series", ""), chart].append(rest)
        for key, own in added.items():
            if key[2] == SAMPLES:
                assembly.append_points(own, *self._samples.setdefault(key[0], (array("q"), array("d"))))
                continue
            times, values, steps = self._curves.setdefault(key, (array("q"), array("d"), array("d")))
            assembly.append_points(own, times, values, steps)
            outline = self._outlines.get(key) or Outline(*key)
            self._outlines[key] = outline.extended(values[outline.count :])

    def _attached(self, notes: list[journal_reader.Note]) -> dict[str, Any]:
        """Return the kernel tables and the inspections, which are made anew only after a snapshot or a new warm-up."""
        state = (len(notes), [summary.warmup for summary in self._summaries.values()])
        if state != self._attachments[0]:
            inspections = assembly.inspections(notes)
            tables = assembly.tables(notes, self._summaries.values(), inspections)
            self._attachments = state, {"kernel_tables": tuple(tables), "inspections": tuple(inspections)}
        return self._attachments[1]


def _is_outdated(summary: Metric, sample_count: int) -> bool:
    if summary.n > _ALWAYS_SUMMARIZED_SAMPLES:
        return sample_count > 1.05 * summary.n
    return sample_count > summary.n


class LiveRuns:
    """Reads the runs that are still in journals.

    Not safe for several threads. Each `read` extends the sample arrays that the previous one returned.
    """

    def __init__(self, folders: Callable[[], Iterable[Path]], tree_id: str = "") -> None:
        """Prepare to follow the journals. With a `tree_id`, it reads only the journals of that process tree."""
        self._folders, self._pattern = folders, f"{tree_id}*.journal"
        self._followers: dict[Path, _Follower] = {}
        self._growing: dict[tuple[str, str, int], _GrowingRun] = {}
        self.is_any_running = False
        """Whether a process tree was running at the last `read`. It may have no run yet."""

    def follows(self, path: Path) -> bool:
        return path in self._followers

    def read(self, config: Config, left_out: Container[Path] = ()) -> dict[str, LiveRun]:
        """Return each run by its id, without reading the journals that are `left_out`."""
        trees: dict[str, list[_Follower]] = defaultdict(list)
        known, self._followers = self._followers, {}
        for path in sorted(path for folder in self._folders() for path in folder.glob(self._pattern)):
            if path in left_out:
                continue
            follower = known.get(path) or _Follower(path)
            try:
                follower.catch_up()
            except OSError:
                continue  # It has just been taken into the store.
            self._followers[path] = follower
            trees[intake.tree_id_of(path)].append(follower)
        runs, self.is_any_running = {}, False
        earlier, self._growing = self._growing, {}
        for followers in trees.values():
            states = [(follower.contents, intake.is_locked(follower.path)) for follower in followers]
            edition = f"journal {sum(follower.clearings for follower in followers)}"
            status = intake.tree_status(states) or "interrupted"
            self.is_any_running |= status == "running"
            for recording in assembly.recordings([follower.contents for follower in followers], status):
                rank_points = 0
                if any("rank" in track.note for track in recording.metrics + recording.curves):
                    rank_points = sum(len(track.times) for own in followers for track in own.contents.tracks.values())
                key = (recording.run.id, edition, rank_points)
                self._growing[key] = growing = earlier.get(key) or _GrowingRun()
                runs[recording.run.id] = replace(growing.read(recording, config, edition), rank_points=rank_points)
        return runs
