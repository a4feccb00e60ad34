"""Brings a pulled run's details into the store."""

import contextlib
import math
from collections.abc import Iterable

from benchlog.influx import documents, layout, line_names, points
from benchlog.influx.client import Server
from benchlog.influx.documents import Contents, Record
from benchlog.model.metric_names import SUMMED
from benchlog.model.outlines import MOST_POINTS, SAMPLES, Outline, TrackKey
from benchlog.model.redaction import redacted
from benchlog.model.runs import Curve, Run
from benchlog.store import outbox, run_reader
from benchlog.store.database import Store, transaction
from benchlog.store.tables import curve_chunks, detail_places, run_writer, sample_chunks

_MOST_SAMPLES = 20_000
"""A metric with more is drawn from its outline, and fetched only for a zoom."""


def add_record(store: Store, record: Record) -> bool:
    """Add what a record says of its run, and say whether that was new. It expects to be inside a transaction."""
    is_new = run_writer.add(store, record.run, delivered=True)
    key = run_reader.key_of(store, record.run.id)
    if key is None or not detail_places.is_pulled(store, key) or detail_places.digest(store, key) == record.digest:
        return is_new
    run_writer.put_run(store, redacted(record.run))
    detail_places.forget_fetched(store, key)
    curve_chunks.replace_outlines(store, key, record.outlines)
    detail_places.note_record(store, key, record.digest, record.duration, record.has_inspections)
    if record.time_ns != layout.summary_time_ns(record.run):
        outbox.note_summary_time(store, record.run.id, record.time_ns)
    return True


def contents_of(server: Server, run: Run, time_ns: int) -> Contents:
    """Return those that the run's end delivered, or else those that were sent live."""
    where = f"time = {time_ns} AND {line_names.equals('benchmark', run.benchmark)}"
    wanted = documents.named(documents.CONTENTS, documents.LIVE_CONTENTS)
    found = documents.from_rows(server.query(f'SELECT * FROM "{line_names.DOCUMENTS}" WHERE {where} AND {wanted}'))
    has_ended = run.status in ("ok", "failed")
    # A run that was cut off after a write_events() has both, and either may be the later.
    for document in sorted(found, key=lambda own: (has_ended and own.name != documents.CONTENTS, -len(own.text))):
        with contextlib.suppress(LookupError, TypeError, ValueError):
            if document.id == run.id:
                return documents.contents_from(document)
    return Contents()


def for_pages(store: Store, server: Server, id: str) -> None:
    """Fetch what the run's pages and explanations show. Of a long track, that is its outline."""
    if (key := run_reader.key_of(store, id)) is None:
        return
    run, digest = run_reader.by_id(store, id).as_recorded(), detail_places.digest(store, key)
    contents = contents_of(server, run, outbox.moved_time(store, key) or layout.summary_time_ns(run))
    outlines = {outline.key: outline for outline in (*_outlines(store, key, run), *contents.outlines)}
    wanted = [
        own for own in outlines.values() if not own.points or (own.chart == SAMPLES and own.count <= _MOST_SAMPLES)
    ]
    tracks = [points.read(server, run, outline.key, range(outline.count)) for outline in wanted]
    with transaction(store):
        if (
            run_reader.key_of(store, id) != key
            or not detail_places.is_pulled(store, key)
            or detail_places.digest(store, key) != digest
        ):
            return  # A newer record has come meanwhile.
        attachments: list[run_writer.Attachment] = [*contents.kernel_tables, *contents.inspections, *contents.profiles]
        for attachment in attachments:
            run_writer.put_attachment(store, key, attachment, overwrite=True)
        for outline in contents.outlines:
            curve_chunks.put_outline(store, key, outline)
        _put_whole(store, key, zip(wanted, tracks, strict=True))
        detail_places.mark_fetched(store, key)


def whole_tracks(store: Store, server: Server, id: str, only: TrackKey | None = None) -> None:
    """Fetch all points of one of a pulled run's tracks, or of each, unless the store has them."""
    if (key := run_reader.key_of(store, id)) is None or not detail_places.is_pulled(store, key):
        return
    run = run_reader.by_id(store, id).as_recorded()
    for outline in _outlines(store, key, run):
        if only not in (None, outline.key) or curve_chunks.track(store, key, outline.key):
            continue
        track = points.read(server, run, outline.key, range(outline.count))
        if len(track.values) < outline.count <= MOST_POINTS and outline.points:  # As with the machine's readings.
            drawn = outline.points
            times = [run.time_ns + round(seconds * 1e9) for seconds in drawn.seconds]
            track = Curve(outline.title, outline.series, drawn.x, drawn.y, times, outline.chart)
        with transaction(store):
            _put_whole(store, key, [(outline, track)])


def _outlines(store: Store, key: int, run: Run) -> list[Outline]:
    """Return one for each of the run's tracks. A metric that was given only as a value has no track."""
    of_samples = [Outline(own.name, "", SAMPLES, own.n) for own in run.metrics if own.spread or own.name in SUMMED]
    return list(
        {own.key: own for own in (*of_samples, *curve_chunks.outlines(store, key, longer_than=math.inf))}.values()
    )


def _put_whole(store: Store, run: int, tracks: Iterable[tuple[Outline, Curve]]) -> None:
    """Store the tracks of which the server had every point."""
    for outline, track in tracks:
        if not 0 < len(track.values) == outline.count:
            continue
        if track.chart == SAMPLES:
            sample_chunks.put_fetched(store, run, track.title, track.times_ns, track.values)
        else:
            curve_chunks.put(store, run, track, overwrite=True)
