"""Keeps in memory the runs that other machines are sending live."""

import time
from array import array
from dataclasses import dataclass, field, replace

from benchlog.influx import documents, fetch, line_names, points, time_windows
from benchlog.influx.client import Server
from benchlog.influx.documents import Contents, Record
from benchlog.model.outlines import SAMPLES, LiveRun, TrackKey
from benchlog.model.runs import Curve

_OVERLAP_NS = 30 * 10**9  # A later point of another process can have an earlier time.
_MOST_POINTS = 20_000
"""Of one track at a time, so that a long run that began before the board did holds up no other."""


@dataclass
class _Followed:
    record: Record
    heard: float
    """When its record last changed, on the monotonic clock."""
    tracks: dict[TrackKey, tuple["array[int]", "array[float]", "array[float]"]] = field(default_factory=dict)
    """The times, values and steps of each. They only ever grow at the end."""
    contents: Contents = field(default_factory=Contents)
    digest: str = ""
    is_behind: bool = True


class Receiver:
    """One thread calls its methods. Any thread may read `runs`, which is replaced and never changed."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._followed: dict[str, _Followed] = {}
        self.runs: dict[str, LiveRun] = {}

    def read_records(self, first: int, last: int) -> list[Record]:
        """Follow the live runs whose timestamps lie in this range. Return the records of those that have ended."""
        where = (
            f"{time_windows.between(first, last + 1)} AND {documents.named(documents.RECORD, documents.LIVE_RECORD)}"
        )
        rows = self._server.query(f'SELECT * FROM "{line_names.DOCUMENTS}" WHERE {where}')
        ended = []
        for record in documents.latest(documents.from_rows(rows)):
            known = self._followed.get(record.run.id)
            if record.has_ended or not record.is_live:
                ended += [record] if known else []
            elif not known or known.record.edition != record.edition:
                self._followed[record.run.id] = _Followed(record, time.monotonic())
            elif known.record.digest != record.digest:
                known.record, known.heard, known.is_behind = record, time.monotonic(), True
        return ended

    def times_between(self, first: int, last: int) -> list[int]:
        """Return the timestamps in this range of the runs that are being followed."""
        return [own.record.time_ns for own in self._followed.values() if first <= own.record.time_ns <= last]

    def read_points(self) -> None:
        for id, followed in self._followed.items():
            if followed.is_behind:
                followed.is_behind = self._grow(followed)
                self.runs = self.runs | {id: _as_run(followed)}

    def silent(self, reachable_since: float) -> list[Record]:
        """Return the records of the runs of which nothing has come for long, although the server has answered."""
        limit = time.monotonic() - documents.SILENT_SECONDS
        return [own.record for own in self._followed.values() if max(own.heard, reachable_since) < limit]

    def drop(self, id: str) -> None:
        self._followed.pop(id, None)
        self.runs = {own: live for own, live in self.runs.items() if own != id}

    def _grow(self, followed: _Followed) -> bool:
        """Read some of the points that the record says there are. Return whether more are to be had."""
        record, has_more = followed.record, False
        for outline in record.outlines:
            times, values, steps = followed.tracks.setdefault(outline.key, (array("q"), array("d"), array("d")))
            if positions := range(len(values), outline.count)[:_MOST_POINTS]:
                added = points.read(
                    self._server, record.run, outline.key, positions, times[-1] - _OVERLAP_NS if times else None
                )
                times.extend(added.times_ns)
                steps.extend(added.steps)
                values.extend(added.values)
                has_more |= bool(added.values) and len(values) < outline.count
        if followed.digest != record.contents:
            followed.contents = fetch.contents_of(self._server, record.run, record.time_ns)
            followed.digest = record.contents
        return has_more


def _as_run(followed: _Followed) -> LiveRun:
    record = followed.record
    # An empty track would be taken for the end of the list by a page that asks for what is new.
    filled = {key: arrays for key, arrays in followed.tracks.items() if arrays[1]}
    samples = {name: values for (name, _, chart), (_, values, _) in filled.items() if chart == SAMPLES}
    run = replace(
        record.run,
        metrics=tuple(replace(metric, samples=samples.get(metric.name, ())) for metric in record.run.metrics),
        curves=tuple(
            Curve(title, series, steps, values, times, chart)
            for (title, series, chart), (times, values, steps) in filled.items()
            if chart != SAMPLES
        ),
        kernel_tables=followed.contents.kernel_tables,
        inspections=followed.contents.inspections,
    )
    outlines = tuple(outline for outline in record.outlines if outline.chart != SAMPLES)
    # The order of the tracks is a part of the edition, since a page names them by their numbers.
    return LiveRun(run, f"server {record.edition}, {len(filled)} tracks", outlines, record.duration)
