"""Brings a pulled run's details into the store."""

import contextlib
import math
from array import array

from benchlog.influx import documents, layout, line_names
from benchlog.influx.client import DAY, Server
from benchlog.influx.documents import Contents, Record
from benchlog.model.metric_names import SUMMED
from benchlog.model.outlines import MOST_POINTS, SAMPLES, Outline, TrackKey
from benchlog.model.redaction import redacted
from benchlog.model.runs import Curve, Run
from benchlog.model.validation import typed
from benchlog.store import outbox, run_reader
from benchlog.store.database import Store, transaction
from benchlog.store.tables import curve_chunks, detail_places, run_writer, sample_chunks

_MOST_SAMPLES = 20_000
"""A metric with more is drawn from its outline, and fetched only for a zoom."""
_PAGE = 20_000


def add_record(store: Store, record: Record) -> bool:
    """Add what a record says of its run, and say whether that was new. It expects to be inside a transaction."""
    is_new = run_writer.add(store, record.run, delivered=True)
    key, digest = detail_places.pulled(store, record.run.id)
    if key is None or digest == record.digest:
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
    wanted = line_names.equals("document", documents.CONTENTS, documents.LIVE_CONTENTS)
    found = documents.from_rows(server.query(f'SELECT * FROM "{line_names.DOCUMENTS}" WHERE {where} AND {wanted}'))
    has_ended = run.status in ("ok", "failed")
    # A run that was cut off after a write_events() has both, and either may be the later.
    for document in sorted(found, key=lambda own: (has_ended and own.name != documents.CONTENTS, -len(own.text))):
        with contextlib.suppress(ValueError):  # benchlog did not write it.
            if document.id == run.id:
                return typed(Contents, document.content())
    return Contents()


def for_pages(store: Store, server: Server, id: str) -> None:
    """Fetch what a pulled run's pages and explanations show. Of a long track, that is its outline."""
    key, digest = detail_places.pulled(store, id)
    if key is None:
        return
    run = run_reader.by_id(store, id).as_recorded()
    contents = contents_of(server, run, outbox.moved_time(store, key) or layout.summary_time_ns(run))
    outlines = _outlines(store, key, run) | {outline.key: outline for outline in contents.outlines}
    tracks = []
    for outline in outlines.values():
        if not outline.points or (outline.chart == SAMPLES and outline.count <= _MOST_SAMPLES):
            tracks.append((outline, points(server, run, outline.key, range(outline.count))))
    with transaction(store):
        if detail_places.pulled(store, id) != (key, digest):
            return  # A newer record has come meanwhile.
        for attachments in (contents.kernel_tables, contents.inspections, contents.profiles):
            run_writer.put_attachments(store, key, attachments, overwrite=True)
        for outline in contents.outlines:
            curve_chunks.put_outline(store, key, outline)
        for outline, track in tracks:
            _put_if_whole(store, key, outline, track)
        detail_places.mark_fetched(store, key)


def whole_tracks(store: Store, server: Server, id: str, only: TrackKey | None = None) -> None:
    """Fetch all points of one of a pulled run's tracks, or of each, unless the store has them."""
    key, _ = detail_places.pulled(store, id)
    if key is None:
        return
    run = run_reader.by_id(store, id).as_recorded()
    for outline in _outlines(store, key, run).values():
        if only not in (None, outline.key) or curve_chunks.track(store, key, outline.key):
            continue
        track = points(server, run, outline.key, range(outline.count))
        if len(track.values) < outline.count <= MOST_POINTS and outline.points:  # As with the machine's readings.
            drawn = outline.points
            times = [run.time_ns + round(seconds * 1e9) for seconds in drawn.seconds]
            track = Curve(outline.title, outline.series, drawn.x, drawn.y, times, outline.chart)
        with transaction(store):
            _put_if_whole(store, key, outline, track)


def points(server: Server, run: Run, key: TrackKey, positions: range, since_ns: int | None = None) -> Curve:
    """Return the track's points at these positions, up to the first that the server lacks.

    Of two rows for one position the later counts, since the earlier was sent live and then withdrawn.
    """
    title, series, chart = key
    where = f" AND {line_names.equals('id', run.id)}"
    where += f' AND "position" >= {positions.start} AND "position" < {positions.stop}'
    if chart == SAMPLES:
        field = line_names.query_name(line_names.stored_field(title))
        source = line_names.query_name(line_names.stored_measurement(run.benchmark))
        select = f'SELECT "position", {field} AS "value" FROM {source}'
        # Every metric's rows have a position, so a comparison that is always true selects those of this one.
        where += f" AND ({field} >= 0 OR {field} < 0)"
    else:
        select = f'SELECT "position", "step", "value", "gap", "seconds" FROM "{line_names.CURVES}"'
        where += f" AND {line_names.equals('title', title)} AND {line_names.equals('series', series)}"
    zeros = bytes(8 * len(positions))
    steps, values, times = array("d", zeros), array("d", zeros), array("q", zeros)
    is_there, has_times = bytearray(len(positions)), True
    for rows in server.pages(select, where, _PAGE, since_ns or run.time_ns - DAY):
        for row in rows:
            at = row["position"] - positions.start
            values[at] = float(row.get("gap") or "nan") if row["value"] is None else row["value"]
            steps[at] = row["position"] if chart == SAMPLES else row["step"]
            times[at], is_there[at] = row["time"], 1
        has_times = has_times and rows[-1].get("seconds", 0) is not None
        if len(rows) < _PAGE and 0 not in is_there:
            break
    count = is_there.index(0) if 0 in is_there else len(positions)
    return Curve(title, series, steps[:count], values[:count], times[:count] if has_times else (), chart)


def _outlines(store: Store, key: int, run: Run) -> dict[TrackKey, Outline]:
    """Return one for each of the run's tracks. A metric that was given only as a value has no track."""
    of_samples = [Outline(own.name, "", SAMPLES, own.n) for own in run.metrics if own.spread or own.name in SUMMED]
    return {own.key: own for own in (*of_samples, *curve_chunks.outlines(store, key, longer_than=math.inf))}


def _put_if_whole(store: Store, run: int, outline: Outline, track: Curve) -> None:
    if not 0 < len(track.values) == outline.count:
        return
    if track.chart == SAMPLES:
        sample_chunks.put_fetched(store, run, track.title, track.times_ns, track.values)
    else:
        curve_chunks.put(store, run, track, overwrite=True)
