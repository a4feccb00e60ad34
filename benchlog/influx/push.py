"""Delivers what waits in the store, a chunk at a time, and notes each chunk as the server takes it."""

import json
from collections import Counter, deque
from collections.abc import Container, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import count

from benchlog.influx import documents, layout
from benchlog.influx.client import RejectedError, Rejection, Server, ServerError
from benchlog.influx.documents import Contents, Record
from benchlog.influx.server_settings import Settings
from benchlog.model import secrets
from benchlog.model.http import Deadline, in_background
from benchlog.model.kernels import Inspection
from benchlog.model.outlines import MOST_POINTS, TrackKey
from benchlog.model.runs import MACHINE, Metric
from benchlog.model.text import counted
from benchlog.store import outbox, run_reader
from benchlog.store.database import Store, path_of, transaction
from benchlog.store.outbox import Parcel
from benchlog.store.tables import curve_chunks, detail_places, sample_chunks

_POINTS_AT_ONCE = 4096
CHUNK_BYTES = 2 << 20
"""The size of a request before gzip. InfluxDB 3 takes 10 MiB, and nginx by default 1 MiB after gzip."""
_MAX_REJECTIONS = 40  # Requests spent on finding one metric's bad lines: enough for three in any chunk.


@dataclass(frozen=True)
class Delivery:
    """Counts of runs. Those that are `waiting` go with the next push."""

    delivered: int = 0
    waiting: int = 0
    problem: str = ""


@dataclass(frozen=True)
class _Piece:
    """Holds lines of one parcel: points of a metric or a `curve` from position `first` on, or else one other line."""

    parcel: Parcel
    lines: list[str]
    first: int | None = None
    is_last: bool = False
    curve: TrackKey | None = None

    def size(self) -> int:
        return len(self.lines) * (len(self.lines[-1].encode()) + 1) if self.lines else 0

    def split(self, count: int) -> list["_Piece"]:
        assert self.first is not None
        starts = range(0, len(self.lines), count)
        return [replace(self, lines=self.lines[at : at + count], first=self.first + at) for at in starts]


def push(store: Store, settings: Settings, deadline: Deadline, left_out: Container[int] = ()) -> Delivery:
    """Deliver what waits, but for the runs whose keys are `left_out`."""
    outbox.note_server(store)
    with outbox.sole_sender(store, deadline.until) as is_alone:
        if not outbox.count_waiting(store):
            return Delivery()
        sender, failure = _Sender(store, Server(settings, deadline)), None
        try:
            if not is_alone:
                raise ServerError("another process is still pushing", "wait for it")
            _separate_timestamps(store)
            sender.send_all(left_out)
        except ServerError as error:
            failure = error
        waiting, problem = outbox.waiting_ids(store), ""
    if failure:
        kept = f"{counted(len(waiting), 'run')} {'is' if len(waiting) == 1 else 'are'} kept"
        problem = f'{failure.cause}. {kept}; {failure.cure} and run "benchlog push".'
    elif sender.rejected:
        problem = rejection_message(len(sender.rejected), sender.reason)
    return Delivery(len(sender.delivered - sender.rejected - waiting), len(waiting), problem)


def rejection_message(runs: int, reason: str) -> str:
    return (
        f"InfluxDB rejected lines of {counted(runs, 'run')} ({reason}). They are kept and do not hold up the rest; "
        'fix the cause and run "benchlog push --rejected".'
    )


class _Sender:
    def __init__(self, store: Store, server: Server) -> None:
        self._store, self._server, self._settings = store, server, server.settings
        self._limit = CHUNK_BYTES
        self._rejections: Counter[tuple[bool, int]] = Counter()
        self._has_taken_any = False
        self._devices: dict[str, layout.Devices] = {}
        if path := path_of(store):
            for file in path.with_name("live").glob("*.devices"):  # `live_sender.py` writes them.
                self._devices |= json.loads(file.read_bytes())
        self.delivered: set[str] = set()
        self.rejected: set[str] = set()
        self.reason = ""

    def send_all(self, left_out: Container[int]) -> None:
        """Send all that waits. Chunks are formatted and sent while the server works on the last, and noted in order."""
        under_way: deque[tuple[list[_Piece], Future[None]]] = deque()
        for chunk in self._chunks(left_out):
            # Overlap only once the server has shown that it works, and never let a summary overtake its samples.
            may_overlap = self._has_taken_any and all(piece.first is not None for piece in chunk)
            while len(under_way) > int(may_overlap):
                self._finish(*under_way.popleft())
            under_way.append((chunk, self._start(chunk)))
        while under_way:
            self._finish(*under_way.popleft())

    def _chunks(self, left_out: Container[int]) -> Iterator[list[_Piece]]:
        chunk: list[_Piece] = []
        size = 0
        for parcel in outbox.waiting(self._store, left_out, layout.summary_time_ns):
            pieces = self._of_metric(parcel, parcel.metric) if parcel.metric else self._of_details(parcel)
            for piece in pieces:
                if chunk and size + piece.size() > self._limit:
                    yield chunk
                    chunk, size = [], 0
                chunk.append(piece)
                size += piece.size()
        if chunk:
            yield chunk

    def _within_limit(self, piece: _Piece) -> list[_Piece]:
        return piece.split(max(len(piece.lines) * self._limit // piece.size(), 1))

    def _of_metric(self, parcel: Parcel, metric: Metric) -> Iterator[_Piece]:
        """Yield a metric's samples and then its summary, so that a dashboard never links to samples that are absent."""
        run, devices = parcel.run, self._devices.get(parcel.run.id, ())
        if self._settings.pushes_samples:
            for first, times, values in sample_chunks.chunks(self._store, parcel.key, parcel.sent):
                lines = layout.sample_lines(run, metric.name, first, times, values, devices, self._settings.index_tag)
                yield from self._within_limit(_Piece(parcel, lines, first))
        for extras in (layout.kernel_lines, layout.telemetry_lines):
            yield from (_Piece(parcel, [line]) for line in extras(run, metric, parcel.time_ns))
        yield _Piece(parcel, [layout.summary_line(run, metric, parcel.time_ns)], is_last=True)

    def _of_details(self, parcel: Parcel) -> Iterator[_Piece]:
        """Yield a run's contents, then its record, which announces them, and then its curves.

        The documents have each curve's outline, which is all that a page needs at first.
        """
        store, run, key, time_ns = self._store, parcel.run, parcel.key, parcel.time_ns
        outlines = tuple(curve_chunks.outlines(store, key, longer_than=MOST_POINTS))
        contents = Contents(run.kernel_tables, run_reader.attached(store, key, Inspection), run.profiles, outlines)
        with_source, duration = self._settings.pushes_source, detail_places.durations(store, [key]).get(key)
        digest, lines = documents.contents_lines(documents.CONTENTS, run, contents, time_ns, with_source)
        record = Record(run, outlines, duration, bool(contents.inspections), digest)
        lines += documents.record_document(record, time_ns).lines()
        yield from (_Piece(parcel, [line]) for line in lines)
        if self._settings.pushes_samples:
            for piece in _curve_pieces(store, parcel):
                yield from self._within_limit(piece)
        yield _Piece(parcel, [], is_last=True)

    def _start(self, chunk: list[_Piece]) -> Future[None]:
        lines = [line for piece in chunk for line in piece.lines]
        if times := {piece.parcel.time_ns for piece in chunk if piece.first is None}:
            lines.append(layout.update_line(times, is_live=False))
        return in_background(lambda: self._server.write(lines))

    def _finish(self, chunk: list[_Piece], request: Future[None]) -> None:
        """Wait for the chunk's request. If it is refused, send its halves, to get under a limit or find bad lines."""
        try:
            request.result()
        except RejectedError as error:
            if error.kind is Rejection.TOO_LARGE:
                self._limit = min(self._limit, sum(piece.size() for piece in chunk) // 2)
            if len(chunk) == 1 and not self._is_worth_halving(chunk[0], error):
                if error.kind is Rejection.TOO_LARGE and not self._has_taken_any:
                    raise  # The limit is at fault, not this line.
                self._mark(chunk, error.reason or error.cause)
                return
            parts = chunk if len(chunk) > 1 else chunk[0].split((len(chunk[0].lines) + 1) // 2)
            for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
                self._finish(half, self._start(half))
        else:
            self._has_taken_any = True
            self._mark(chunk, "")

    def _is_worth_halving(self, piece: _Piece, error: RejectedError) -> bool:
        if error.kind is Rejection.OVER_SCHEMA_LIMIT:
            return False
        key = (piece.parcel.metric is None, piece.parcel.key)
        self._rejections[key] += error.kind is Rejection.BAD_LINES
        return len(piece.lines) > 1 and self._rejections[key] <= _MAX_REJECTIONS

    def _mark(self, chunk: list[_Piece], rejection: str) -> None:
        with transaction(self._store):
            for piece in chunk:
                if piece.is_last:
                    outbox.mark_delivered(self._store, piece.parcel)
                    self.delivered.add(piece.parcel.run.id)
                elif piece.first is not None:
                    outbox.mark_sent(self._store, piece.parcel, piece.curve, piece.first + len(piece.lines))
                if rejection:
                    outbox.mark_rejected(self._store, piece.parcel, rejection)
                    self.rejected.add(piece.parcel.run.id)
                    self.reason = rejection


def _curve_pieces(store: Store, parcel: Parcel) -> Iterator[_Piece]:
    """Yield stretches of the points that the server lacks."""
    sent = outbox.sent_points(store, parcel.key)
    for _, outline in list(curve_chunks.briefs(store, [parcel.key])):
        # The machine's readings are in the contents, and have a measurement of their own for Grafana.
        if outline.title.startswith(MACHINE) and outline.count <= MOST_POINTS:
            continue
        start = sent.get(outline.key, 0)
        if start < outline.count and (curve := curve_chunks.track(store, parcel.key, outline.key)):
            redact = secrets.of_process().text
            curve = replace(curve, title=redact(curve.title), series=redact(curve.series))
            for first in range(start, len(curve.values), _POINTS_AT_ONCE):
                positions = range(first, len(curve.values))[:_POINTS_AT_ONCE]
                yield _Piece(parcel, layout.curve_lines(parcel.run, curve, positions), first, curve=outline.key)


def _separate_timestamps(store: Store) -> None:
    """Give each run of a benchmark a timestamp of its own, since InfluxDB keeps one row for a series and a time.

    The first run to claim its usual timestamp keeps it. The store remembers where the others went, for later pushes.
    """
    moves: list[tuple[str, int, str]] = []
    for group in outbox.started_together(store):
        taken = {moved: id for id, _, moved in group if moved}
        usual = {id: layout.hashed_time_ns(id, start_ns) for id, start_ns, moved in group if not moved}
        rivals = {id: taken.setdefault(time_ns, id) for id, time_ns in usual.items()}
        for id, rival in rivals.items():
            if rival != id:
                others = (layout.hashed_time_ns(f"{id} {attempt}", usual[id]) for attempt in count(1))
                taken[free := next(time_ns for time_ns in others if time_ns not in taken)] = id
                moves.append((id, free, rival))
    with transaction(store):
        for id, time_ns, rival in moves:
            outbox.note_summary_time(store, id, time_ns)
            # Either may be on the server already, written over the other.
            outbox.queue_summaries(store, [id, rival])
