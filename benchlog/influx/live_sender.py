"""Sends what is new of the runs that are under way. Each point has the line that the exit will send again."""

import contextlib
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchlog.influx import documents, layout
from benchlog.influx.client import RejectedError, Server
from benchlog.influx.documents import Contents, Record
from benchlog.influx.server_settings import Settings
from benchlog.model.http import Deadline
from benchlog.model.outlines import SAMPLES, LiveRun, Outline, TrackKey, key_of
from benchlog.model.runs import Run

ANSWER_SECONDS = 10.0
_MOST_POINTS = 20_000
"""Of one run in one call of `send`. It bounds the work of a program that records faster than that, and of a backlog."""
_LINES_AT_ONCE = 5000
_HEARTBEAT_SECONDS = documents.SILENT_SECONDS / 4


@dataclass
class _Sent:
    """What the server has of one run."""

    edition: str
    counts: dict[TrackKey, int] = field(default_factory=dict)
    contents: Contents = field(default_factory=Contents)
    digest: str = ""
    time: float = 0.0


class Sender:
    def __init__(self, settings: Settings, devices_file: Path) -> None:
        self._deadline = Deadline(ANSWER_SECONDS, renews=True)
        self._settings, self._server = settings, Server(settings, self._deadline)
        self._sent: dict[str, _Sent] = {}
        self._devices_file = devices_file
        self.devices: dict[str, list[tuple[str, int]]] = {}
        """The `layout.Devices` of each run, by its id. A push reads them from the file."""

    def send(self, runs: Iterable[LiveRun]) -> None:
        """Send the runs' new points and their records. After a ServerError, the next call sends the same again."""
        lines, now_sent, times = [], {}, []
        for live in runs:
            before = self._sent.get(live.run.id)
            if before is None or before.edition != live.edition:
                before = _Sent(live.edition)
            sent = replace(before, counts=dict(before.counts), time=time.monotonic())
            added = list(self._new_points(live, sent.counts)) if self._settings.pushes_samples else []
            if added or sent.time > before.time + _HEARTBEAT_SECONDS or not before.time:
                times.append(layout.summary_time_ns(live.run))
                lines += [*added, *self._documents(live, sent, times[-1])]
                now_sent[live.run.id] = sent
        if not lines:
            return
        self._devices_file.with_suffix(".new").write_text(json.dumps(self.devices))
        self._devices_file.with_suffix(".new").replace(self._devices_file)
        lines.append(layout.update_line(times, is_live=True))
        self._deadline.progress()
        for start in range(0, len(lines), _LINES_AT_ONCE):
            with contextlib.suppress(RejectedError):  # The delivery at the exit finds such lines, and reports them.
                self._server.write(lines[start : start + _LINES_AT_ONCE])
        self._sent |= now_sent

    def forget_devices(self, delivered: Iterable[Run]) -> None:
        """Remove the file of devices, unless a later `push --all` would need it."""
        final = {run.id: run.device for run in delivered}
        if all(device == final.get(id) for id, own in self.devices.items() for device, _ in own):
            self._devices_file.unlink(missing_ok=True)

    def _new_points(self, live: LiveRun, counts: dict[TrackKey, int]) -> Iterator[str]:
        """Yield their lines, and add them to `counts`."""
        run = live.run
        # A step's sample is known only once every rank has given its own, so those wait for the exit.
        metrics = () if live.rank_points else run.metrics
        lengths = {key_of(curve): len(curve.values) for curve in run.curves}
        lengths |= {(metric.name, "", SAMPLES): len(metric.samples) for metric in metrics}
        share = max(_MOST_POINTS // (sum(length > counts.get(key, 0) for key, length in lengths.items()) or 1), 1)
        new = {key: range(counts.get(key, 0), length)[:share] for key, length in lengths.items()}
        counts |= {key: positions.stop for key, positions in new.items() if positions}
        for curve in run.curves:
            yield from layout.curve_lines(run, curve, new[key_of(curve)])
        for metric in metrics:
            if positions := new[metric.name, "", SAMPLES]:
                part = slice(positions.start, positions.stop)
                times, values = metric.times_ns[part], metric.samples[part]
                devices, index_tag = self._note_device(run, max(times)), self._settings.index_tag
                yield from layout.sample_lines(run, metric.name, part.start, times, values, devices, index_tag)

    def _note_device(self, run: Run, last_ns: int) -> layout.Devices:
        """Note that the run's samples up to a time are about to be sent."""
        own = self.devices.setdefault(run.id, [])
        if not own or last_ns > own[-1][1]:
            if own and own[-1][0] == run.device:
                own.pop()
            own.append((run.device, last_ns))
        return own

    def _documents(self, live: LiveRun, sent: _Sent, time_ns: int) -> Iterator[str]:
        """Yield the lines of the run's contents if they are new, which it notes in `sent`, and of its record."""
        run, with_source = live.run, self._settings.pushes_source
        if (contents := Contents(run.kernel_tables, run.inspections)) != sent.contents:
            sent.contents = contents
            sent.digest, lines = documents.contents_lines(documents.LIVE_CONTENTS, run, contents, time_ns, with_source)
            yield from lines
        known = {outline.key: outline for outline in live.outlines}
        outlines = tuple(replace(known.get(key) or Outline(*key), count=count) for key, count in sent.counts.items())
        metrics = tuple(replace(own, n=sent.counts.get((own.name, "", SAMPLES), own.n)) for own in run.metrics)
        run = replace(run, metrics=metrics)
        record = Record(run, outlines, live.duration, bool(run.inspections), sent.digest, sent.edition, time.time())
        yield from documents.record_document(record, time_ns).lines()
