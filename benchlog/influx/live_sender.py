"""Sends what is new of the runs that are under way. Each point has the line that the exit will send again."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchlog.influx import documents, layout, points, sent_devices, updates
from benchlog.influx.client import Deadline, RejectedError, Server
from benchlog.influx.documents import Contents, Record
from benchlog.influx.server_settings import Settings
from benchlog.model.outlines import SAMPLES, LiveRun, Outline, TrackKey, key_of
from benchlog.model.runs import Run

_MOST_POINTS = 20_000
"""Of one run in one call of `send`. It bounds the work of a program that records faster than that, and of a backlog."""
ANSWER_SECONDS = 10.0
_LINES_AT_ONCE = 5000
_HEARTBEAT_SECONDS = documents.SILENT_SECONDS / 4


@dataclass(frozen=True)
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
        self._server, self._devices_file = Server(settings, self._deadline), devices_file
        self._sent: dict[str, _Sent] = {}
        self.devices: sent_devices.Devices = {}

    def send(self, runs: Iterable[LiveRun]) -> None:
        """Send the runs' new points and their records. After a ServerError, the next call sends the same again."""
        self._deadline.progress()
        lines, now_sent, times = [], {}, []
        for live in runs:
            before = self._sent.get(live.run.id)
            if before is None or before.edition != live.edition:
                before = _Sent(live.edition)
            counts = dict(before.counts)
            added = list(self._new_points(live, counts)) if self._server.settings.pushes_samples else []
            if added or time.monotonic() > before.time + _HEARTBEAT_SECONDS or not before.time:
                times.append(time_ns := layout.summary_time_ns(live.run))
                now_sent[live.run.id], of_documents = self._documents(live, replace(before, counts=counts), time_ns)
                lines += added + of_documents
        if not lines:
            return
        sent_devices.write(self._devices_file, self.devices)
        lines.append(updates.line(times, is_live=True))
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
            yield from points.curve_lines(run, curve, new[key_of(curve)])
        for metric in metrics:
            if positions := new[metric.name, "", SAMPLES]:
                part = slice(positions.start, positions.stop)
                times, values = metric.times_ns[part], metric.samples[part]
                sent_devices.note(self.devices, run, max(times))
                index_tag = self._server.settings.index_tag
                yield from sent_devices.sample_lines(
                    self.devices, run, metric.name, positions.start, times, values, index_tag
                )

    def _documents(self, live: LiveRun, sent: _Sent, time_ns: int) -> tuple[_Sent, list[str]]:
        """Return what the server will have, and the lines of the run's record and of its contents if they are new."""
        run = live.run
        lines: list[str] = []
        if (contents := Contents(run.kernel_tables, run.inspections)) != sent.contents:
            shared = contents if self._server.settings.pushes_source else contents.without_source()
            document = documents.contents_document(run, shared, time_ns, is_live=True)
            sent = replace(sent, contents=contents, digest=document.digest if document else "")
            lines += document.lines() if document else ()
        known = {outline.key: outline for outline in live.outlines}
        outlines = [replace(known.get(key) or Outline(*key), count=count) for key, count in sent.counts.items()]
        metrics = tuple(replace(own, n=sent.counts.get((own.name, "", SAMPLES), own.n)) for own in run.metrics)
        record = Record(
            replace(run, metrics=metrics),
            outlines,
            live.duration,
            bool(run.inspections),
            sent.digest,
            sent.edition,
            time.time(),
        )
        return replace(sent, time=time.monotonic()), [*lines, *documents.record_document(record, time_ns).lines()]
