"""Delivers what waits in the store, a chunk at a time, and notes each chunk as the server takes it."""

from collections import Counter, deque
from collections.abc import Container, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import count

from benchlog.influx import documents, layout, points, sent_devices, updates
from benchlog.influx.client import Deadline, RejectedError, Rejection, Server, ServerError, in_background
from benchlog.influx.documents import Contents, Record
from benchlog.influx.server_settings import Settings
from benchlog.model import secrets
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
    """Counts of runs. Those that are `waiting` go with the next push; `rejected` ones were set aside by this one."""

    delivered: int = 0
    waiting: int = 0
    rejected: int = 0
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
        if not is_alone:
            return _outcome(store, _Tally(), ServerError("another process is still pushing", "wait for it"))
        _separate_timestamps(store)
        sender = _Sender(store, Server(settings, deadline), left_out)
        try:
            sender.send_all()
        except ServerError as error:
            return _outcome(store, sender.tally, error)
        return _outcome(store, sender.tally, None)


@dataclass
class _Tally:
    delivered: set[str] = field(default_factory=set)
    rejected: set[str] = field(default_factory=set)
    reason: str = ""


def _outcome(store: Store, tally: _Tally, error: ServerError | None) -> Delivery:
    waiting, problem = outbox.count_waiting(store), ""
    if error is not None:
        verb = "is" if waiting == 1 else "are"
        kept = f"{counted(waiting, 'run')} {verb} kept"
        problem = f'{error.cause}. {kept}; {error.cure} and run "benchlog push".'
    elif tally.rejected:
        problem = rejection_message(len(tally.rejected), tally.reason)
    return Delivery(
        len(tally.delivered - tally.rejected - outbox.waiting_ids(store)), waiting, len(tally.rejected), problem
    )


def rejection_message(runs: int, reason: str) -> str:
    return (
        f"InfluxDB rejected lines of {counted(runs, 'run')} ({reason}). They are kept and do not hold up the rest; "
        'fix the cause and run "benchlog push --rejected".'
    )


class _Sender:
    def __init__(self, store: Store, server: Server, left_out: Container[int]) -> None:
        self._store, self._server, self._left_out = store, server, left_out
        self._limit = CHUNK_BYTES
        self._rejections: Counter[tuple[bool, int]] = Counter()
        self._has_taken_any = False
        path = path_of(store)
        self._devices = sent_devices.read(path.with_name("live")) if path else {}
        self.tally = _Tally()

    def send_all(self) -> None:
        """Send all that waits.

        Chunks are formatted and sent while the server works on the last, and are noted in order.
        """
        under_way: deque[tuple[list[_Piece], Future[None]]] = deque()
        for chunk in self._chunks():
            # Overlap only once the server has shown that it works, and never let a summary overtake its samples.
            may_overlap = self._has_taken_any and all(piece.first is not None for piece in chunk)
            allowed_under_way = 1 if may_overlap else 0
            while len(under_way) > allowed_under_way:
                self._finish(*under_way.popleft())
            under_way.append((chunk, self._start(chunk)))
        while under_way:
            self._finish(*under_way.popleft())

    def _chunks(self) -> Iterator[list[_Piece]]:
        chunk: list[_Piece] = []
        size = 0
        for piece in self._pieces():
            if chunk and size + piece.size() > self._limit:
                yield chunk
                chunk, size = [], 0
            chunk.append(piece)
            size += piece.size()
        if chunk:
            yield chunk

    def _pieces(self) -> Iterator[_Piece]:
        for parcel in outbox.waiting(self._store, self._left_out):
            pieces = self._of_metric(parcel, parcel.metric) if parcel.metric else self._of_details(parcel)
            for piece in pieces:
                if piece.first is None:
                    yield piece
                else:
                    yield from piece.split(max(len(piece.lines) * self._limit // piece.size(), 1))

    def _of_metric(self, parcel: Parcel, metric: Metric) -> Iterator[_Piece]:
        """Yield the pieces of one metric.

        A metric's summary follows its samples, so a dashboard never links to samples that are not there.
        """
        settings = self._server.settings
        if settings.pushes_samples:
            for chunk in sample_chunks.chunks(self._store, parcel.key, parcel.sent):
                lines = sent_devices.sample_lines(self._devices, parcel.run, metric.name, *chunk, settings.index_tag)
                yield _Piece(parcel, list(lines), chunk[0])
        for extras in (layout.kernel_lines, layout.telemetry_lines):
            yield from (_Piece(parcel, [line]) for line in extras(parcel.run, metric, parcel.time_ns))
        yield _Piece(parcel, [layout.summary_line(parcel.run, metric, parcel.time_ns)], is_last=True)

    def _of_details(self, parcel: Parcel) -> Iterator[_Piece]:
        """Yield the pieces of a run's details.

        The documents go first. They have each curve's outline, which is all that a page needs at first.
        """
        settings = self._server.settings
        yield from (_Piece(parcel, [line]) for line in _document_lines(self._store, parcel, settings))
        if settings.pushes_samples:
            yield from _curve_pieces(self._store, parcel)
        yield _Piece(parcel, [], is_last=True)

    def _start(self, chunk: list[_Piece]) -> Future[None]:
        lines = [line for piece in chunk for line in piece.lines]
        announced = {piece.parcel.run.id: piece.parcel for piece in chunk if piece.first is None}.values()
        if times := [parcel.time_ns or layout.summary_time_ns(parcel.run) for parcel in announced]:
            lines.append(updates.line(times, is_live=False))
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
                    self.tally.delivered.add(piece.parcel.run.id)
                elif piece.curve and piece.first is not None:
                    outbox.mark_points(self._store, piece.parcel, piece.curve, piece.first + len(piece.lines))
                elif piece.first is not None:
                    outbox.mark_samples(self._store, piece.parcel, piece.first + len(piece.lines))
                if rejection:
                    outbox.mark_rejected(self._store, piece.parcel, rejection)
                    self.tally.rejected.add(piece.parcel.run.id)
                    self.tally.reason = rejection


def _document_lines(store: Store, parcel: Parcel, settings: Settings) -> Iterator[str]:
    """Yield the run's contents and then its record, which announces them."""
    run, time_ns = parcel.run, parcel.time_ns or layout.summary_time_ns(parcel.run)
    outlines = tuple(curve_chunks.outlines(store, parcel.key, longer_than=MOST_POINTS))
    contents = Contents(run.kernel_tables, run_reader.attached(store, parcel.key, Inspection), run.profiles, outlines)
    shared = contents if settings.pushes_source else contents.without_source()
    if document := documents.contents_document(run, shared, time_ns, is_live=False):
        yield from document.lines()
    record = Record(
        replace(run, metrics=()),
        outlines,
        detail_places.durations(store, [parcel.key]).get(parcel.key),
        bool(contents.inspections),
        document.digest if document else "",
    )
    yield from documents.record_document(record, time_ns).lines()


def _curve_pieces(store: Store, parcel: Parcel) -> Iterator[_Piece]:
    """Yield stretches of the points that the server lacks."""
    sent = outbox.sent_points(store, parcel.key)
    for _, outline in list(curve_chunks.briefs(store, [parcel.key])):
        # The machine's readings are in the contents, and have a measurement of their own for Grafana.
        if outline.title.startswith(MACHINE) and outline.count <= MOST_POINTS:
            continue
        if (start := sent.get(outline.key, 0)) < outline.count and (
            curve := curve_chunks.track(store, parcel.key, outline.key)
        ):
            redact = secrets.of_process().text
            curve = replace(curve, title=redact(curve.title), series=redact(curve.series))
            for first in range(start, len(curve.values), _POINTS_AT_ONCE):
                positions = range(first, min(first + _POINTS_AT_ONCE, len(curve.values)))
                yield _Piece(parcel, points.curve_lines(parcel.run, curve, positions), first, curve=outline.key)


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
