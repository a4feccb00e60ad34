"""Makes the lines that deliver a stored run's details."""

from collections.abc import Iterator
from dataclasses import replace

from benchlog.influx.connection.server_settings import Settings
from benchlog.influx.details import points, records
from benchlog.influx.details.records import Contents, Record
from benchlog.influx.lines import layout
from benchlog.model import secrets
from benchlog.model.measurements.kernels import Inspection
from benchlog.model.measurements.outlines import MOST_POINTS, TrackKey
from benchlog.model.measurements.runs import MACHINE
from benchlog.store import outbox
from benchlog.store.database import Store
from benchlog.store.outbox import Parcel
from benchlog.store.queries import run_reader
from benchlog.store.tables import curve_chunks, detail_places

_POINTS_AT_ONCE = 4096


def document_lines(store: Store, parcel: Parcel, settings: Settings) -> Iterator[str]:
    """Yield the run's contents and then its record, which announces them."""
    run, time_ns = parcel.run, parcel.time_ns or layout.summary_time_ns(parcel.run)
    outlines = tuple(curve_chunks.outlines(store, parcel.key, longer_than=MOST_POINTS))
    contents = Contents(run.kernel_tables, run_reader.attached(store, parcel.key, Inspection), run.profiles, outlines)
    shared = contents if settings.pushes_source else contents.without_source()
    if document := records.contents_document(run, shared, time_ns, is_live=False):
        yield from document.lines()
    record = Record(
        replace(run, metrics=()),
        outlines,
        detail_places.durations(store, [parcel.key]).get(parcel.key),
        bool(contents.inspections),
        document.digest if document else "",
    )
    yield from records.record_document(record, time_ns).lines()


def curve_lines(store: Store, parcel: Parcel) -> Iterator[tuple[TrackKey, int, list[str]]]:
    """Yield stretches of the points that the server lacks, each with its curve and its first position."""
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
                yield outline.key, first, points.curve_lines(parcel.run, curve, positions)
