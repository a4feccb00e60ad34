"""Keeps a run's curves as chunks of packed numbers, and an outline of each that is quick to read.

A long run has tens of millions of points, so a chunk can be written with no work for each point. Its times may be
seconds on the recording process's clock, with the `clock_ns` at which that clock began. It has no steps if they are
its points' positions in the curve.
"""

import json
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from sqlite3 import Row
from typing import Any

from benchlog.model.outlines import MOST_POINTS, SAMPLES, Outline, TrackKey, outline_of
from benchlog.model.plain import plain
from benchlog.model.runs import Curve
from benchlog.model.validation import typed
from benchlog.store.database import AMONG, Store, cell, column, tuples
from benchlog.store.tables import sample_chunks

_OF_CURVE = "FROM curves WHERE run = ? AND title = ? AND series = ?"
_END = 'first + length("values") / 8'
_OWN_OUTLINE = "(own.run, own.title, own.series, own.chart) = (curves.run, curves.title, curves.series, curves.chart)"


def put(store: Store, run: int, curve: Curve, *, overwrite: bool) -> bool:
    """Write a whole curve and its outline, and say whether that changed the store."""
    if overwrite:
        store.execute(f"DELETE {_OF_CURVE}", (run, curve.title, curve.series))
    elif store.execute(f"SELECT 1 {_OF_CURVE}", (run, curve.title, curve.series)).fetchone():
        return False
    _put_chunk(store, run, curve, 0, sample_chunks.pack("q", curve.times_ns), None)
    put_outline(store, run, outline_of(curve, _start_ns(store, run)), curve.times_ns[-1] if curve.times_ns else None)
    return True


def append(store: Store, run: int, points: Curve, seconds: Sequence[float] = (), clock_ns: int | None = None) -> None:
    """Add points to a curve, whose outline is then outdated.

    Their times are their own, or else `seconds` on a clock that began at `clock_ns`.
    """
    first, chart, _ = end_of(store, run, points.title, points.series)
    chart = chart or points.chart
    if isinstance(points.steps, range) and points.steps.start == first:
        points = replace(points, steps=())
    times = sample_chunks.pack("q", points.times_ns) if clock_ns is None else sample_chunks.pack("d", seconds)
    _put_chunk(store, run, replace(points, chart=chart), first, times, clock_ns)
    if not first:
        put_outline(store, run, Outline(points.title, points.series, chart))


def _put_chunk(store: Store, run: int, points: Curve, first: int, times: bytes, clock_ns: int | None) -> None:
    steps, values = sample_chunks.pack("d", points.steps), sample_chunks.pack("d", points.values)
    row = (run, points.title, points.series, first, points.chart, clock_ns, steps, values, times)
    store.execute("INSERT INTO curves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def end_of(store: Store, run: int, title: str, series: str) -> tuple[int, str, float | None]:
    """Return a curve's number of points, its chart and its last step."""
    query = f"SELECT {_END}, chart, substr(steps, -8) {_OF_CURVE} ORDER BY first DESC LIMIT 1"
    count, chart, step = store.execute(query, (run, title, series)).fetchone() or (0, "", b"")
    if not count:
        return 0, chart, None
    return count, chart, float(sample_chunks.unpack("d", step)[0] if step else count - 1)


def with_outdated_outline(store: Store, run_ids: Sequence[str]) -> list[tuple[int, str, str]]:
    """Return the run's key, the title and the series of each curve that has more points than its outline is of."""
    query = f"""SELECT run, title, series, max({_END}), (SELECT brief FROM outlines AS own WHERE {_OWN_OUTLINE})
        FROM curves WHERE run IN (SELECT key FROM runs WHERE id {AMONG}) GROUP BY run, title, series"""
    return [
        (run, title, series)
        for run, title, series, count, brief in tuples(store, query, [json.dumps(list(run_ids))])
        if not brief or json.loads(brief)["count"] != count
    ]


def count_unsent(store: Store, run: int) -> int:
    """Return how many points of the run's curves the server lacks."""
    query = f"""SELECT total(points) FROM (
        SELECT max({_END}) - coalesce((SELECT sent FROM outlines AS own WHERE {_OWN_OUTLINE}), 0) AS points
        FROM curves WHERE run = ? GROUP BY title, series)"""
    return int(cell(store, query, run))


def present_outline(store: Store, run: int, title: str, series: str) -> tuple[Outline, int | None]:
    """Work out the outline of a curve's stored points, and return it with the time of the last."""
    if not (chunks := _chunks(store, run, title, series)):
        return Outline(title, series, "line"), None
    values = _values(chunks)
    steps = _steps(chunks) if any(chunk["steps"] for chunk in chunks) else range(len(values))
    times = _TimesOnDemand(chunks) if _has_times(chunks) else ()
    outline = outline_of(Curve(title, series, steps, values, times, chunks[0]["chart"]), _start_ns(store, run))
    return outline, times[len(times) - 1] if times else None


def put_outline(store: Store, run: int, outline: Outline, last_ns: int | None = None) -> None:
    brief, whole = json.dumps(plain(replace(outline, points=None))), outline.points and json.dumps(plain(outline))
    query = """INSERT INTO outlines VALUES (?, ?, ?, ?, 0, ?, ?, ?)
        ON CONFLICT DO UPDATE SET last_ns = excluded.last_ns, brief = excluded.brief, whole = excluded.whole"""
    store.execute(query, (run, *outline.key, last_ns, brief, whole))


def replace_outlines(store: Store, run: int, new: Iterable[Outline]) -> None:
    store.execute("DELETE FROM outlines WHERE run = ?", (run,))
    for outline in new:
        put_outline(store, run, outline)


def of_run(store: Store, run: int, title_pattern: str = "*") -> tuple[Curve, ...]:
    query = "SELECT * FROM curves WHERE run = ? AND title GLOB ? ORDER BY title, series, first"
    by_curve = groupby(store.execute(query, (run, title_pattern)), itemgetter("title", "series"))
    return tuple(_curve_from(list(chunks)) for _, chunks in by_curve)


def track(store: Store, run: int, key: TrackKey) -> Curve | None:
    """Return a curve or a metric's samples, or None if the store does not hold its points."""
    title, series, chart = key
    if chart == SAMPLES:
        row = store.execute("SELECT key, stored FROM metrics WHERE run = ? AND name = ?", (run, title)).fetchone()
        if not row or not row["stored"]:
            return None
        return Curve(title, "", range(row["stored"]), sample_chunks.values_of(store, *row), chart=SAMPLES)
    chunks = _chunks(store, run, title, series)
    return _curve_from(chunks) if chunks else None


def outlines(store: Store, run: int, longer_than: float = 0) -> list[Outline]:
    """Return those of all a run's curves, and of its metrics that have more samples than that, with their points."""
    query = "SELECT coalesce(whole, brief) FROM outlines WHERE run = ?"
    found = [typed(Outline, json.loads(text)) for text in column(store, query, run)]
    found += [outline for _, outline in _of_old_curves(store, [run])]
    by_key = {outline.key: outline for outline in found}
    for name in column(store, "SELECT name FROM metrics WHERE run = ? AND stored > ?", run, longer_than):
        if own := track(store, run, key := (name, "", SAMPLES)):
            by_key[key] = outline_of(own, 0)
    return [by_key[key] for key in sorted(by_key)]


def count_long(store: Store) -> int:
    """Return how many curves have more points than their outlines."""
    query = f"SELECT count(*) FROM curves WHERE first <= ?1 AND {_END} > ?1"
    return int(cell(store, query, MOST_POINTS))


def briefs(store: Store, runs: Sequence[int]) -> Iterator[tuple[int, Outline]]:
    """Yield the outline of each curve of these runs, with the run's key. It may lack its points."""
    query = f"SELECT run, brief FROM outlines WHERE run {AMONG} AND chart != ? ORDER BY run, title, series"
    for run, text in tuples(store, query, (json.dumps(list(runs)), SAMPLES)).fetchall():
        yield run, typed(Outline, json.loads(text))
    yield from _of_old_curves(store, runs)


def _of_old_curves(store: Store, runs: Sequence[int]) -> Iterator[tuple[int, Outline]]:
    """Work out the outlines of curves that were stored before the store had any."""
    query = f"""SELECT * FROM curves WHERE run {AMONG}
        AND NOT EXISTS (SELECT 1 FROM outlines AS own WHERE (own.run, own.title, own.series)
            = (curves.run, curves.title, curves.series)) ORDER BY run, title, series"""
    for row in store.execute(query, (json.dumps(list(runs)),)):
        yield row["run"], outline_of(_curve_from([row]), 0)


def _chunks(store: Store, run: int, title: str, series: str) -> list[Row]:
    return store.execute(f"SELECT * {_OF_CURVE} ORDER BY first", (run, title, series)).fetchall()


def _curve_from(chunks: list[Row]) -> Curve:
    times = array("q")
    timed = chunks if _has_times(chunks) else []
    for chunk in timed:
        if chunk["clock_ns"] is None:
            times += sample_chunks.unpack("q", chunk["times"])
        else:
            own = on_clock(sample_chunks.unpack("d", chunk["times"]), chunk["clock_ns"])
            times.extend(rising(own, after=times[-1] if times else 0))
    first = chunks[0]
    return Curve(first["title"], first["series"], _steps(chunks), _values(chunks), times or (), first["chart"])


def _values(chunks: list[Row]) -> "array[float]":
    return sample_chunks.unpack("d", b"".join(chunk["values"] for chunk in chunks))


def _steps(chunks: list[Row]) -> "array[float]":
    steps = array("d")
    for chunk in chunks:
        positions = range(chunk["first"], chunk["first"] + len(chunk["values"]) // 8)
        steps += sample_chunks.unpack("d", chunk["steps"]) or array("d", positions)
    return steps


def _has_times(chunks: list[Row]) -> bool:
    return all(len(chunk["times"]) == len(chunk["values"]) for chunk in chunks)


class _TimesOnDemand(Sequence[int]):
    """A curve's times in nanoseconds, for a reader that looks up only a few of them, each by its position."""

    def __init__(self, chunks: list[Row]) -> None:
        self._chunks, self._firsts = chunks, [chunk["first"] for chunk in chunks]

    def __len__(self) -> int:
        return int(self._firsts[-1] + len(self._chunks[-1]["times"]) // 8)

    def __getitem__(self, position: Any) -> Any:
        chunk = self._chunks[bisect_right(self._firsts, position) - 1]
        start = 8 * (position - chunk["first"])
        packed = chunk["times"][start : start + 8]
        if chunk["clock_ns"] is None:
            return sample_chunks.unpack("q", packed)[0]
        return next(on_clock(sample_chunks.unpack("d", packed), chunk["clock_ns"]))


def on_clock(seconds: Iterable[float], clock_ns: int) -> Iterator[int]:
    """Turn the seconds of a process's clock, which began at `clock_ns`, into nanoseconds since 1970."""
    return (int(time * 1e9) + clock_ns for time in seconds)


def rising(times: Iterable[int], after: int = 0) -> Iterator[int]:
    """Yield the times, each at least a nanosecond after the one before. Threads can write them out of order."""
    last = after
    for time in times:
        last = time if time > last else last + 1
        yield last


def _start_ns(store: Store, run: int) -> int:
    return int(round(cell(store, "SELECT time FROM runs WHERE key = ?", run) * 1e6) * 1000)
