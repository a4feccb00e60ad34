"""Keeps a run's curves, and an outline of each that is quick to read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from sqlite3 import Row

from benchlog.model.measurements.outlines import MOST_POINTS, SAMPLES, Outline, TrackKey, outline_of
from benchlog.model.measurements.runs import Curve
from benchlog.model.plain import plain
from benchlog.store.database import Store, tuples
from benchlog.store.tables import sample_chunks

_AMONG = "IN (SELECT value FROM json_each(?))"


def put(store: Store, run: int, curve: Curve, *, overwrite: bool) -> bool:
    """Write a curve and its outline, and say whether that changed the store."""
    blobs = (
        sample_chunks.pack("d", curve.steps),
        sample_chunks.pack("d", curve.values),
        sample_chunks.pack("q", curve.times_ns),
    )
    query = f"INSERT OR {'REPLACE' if overwrite else 'IGNORE'} INTO curves VALUES (?, ?, ?, ?, ?, ?, ?)"
    if not store.execute(query, (run, curve.title, curve.series, *blobs, curve.chart)).rowcount:
        return False
    put_outline(store, run, outline_of(curve, _start_ns(store, run)), curve.times_ns[-1] if curve.times_ns else None)
    return True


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
    query = "SELECT * FROM curves WHERE run = ? AND title GLOB ? ORDER BY title, series"
    return tuple(map(_curve_from, store.execute(query, (run, title_pattern))))


def track(store: Store, run: int, key: TrackKey) -> Curve | None:
    """Return a curve or a metric's samples, or None if the store does not hold its points."""
    title, series, chart = key
    if chart == SAMPLES:
        row = store.execute("SELECT key, stored FROM metrics WHERE run = ? AND name = ?", (run, title)).fetchone()
        if not row or not row["stored"]:
            return None
        positions = range(row["stored"])
        return Curve(title, "", positions, sample_chunks.StoredValues(store, row["key"], positions)[:], chart=SAMPLES)
    row = store.execute(
        "SELECT * FROM curves WHERE run = ? AND title = ? AND series = ?", (run, title, series)
    ).fetchone()
    return _curve_from(row) if row else None


def outlines(store: Store, run: int, longer_than: float = 0) -> list[Outline]:
    """Return those of all a run's curves, and of its metrics that have more samples than that, with their points."""
    query = "SELECT coalesce(whole, brief) FROM outlines WHERE run = ?"
    found = [Outline.from_plain(json.loads(text)) for (text,) in tuples(store, query, (run,)).fetchall()]
    found += [outline for _, outline in _of_old_curves(store, [run])]
    by_key = {outline.key: outline for outline in found}
    query = "SELECT name FROM metrics WHERE run = ? AND stored > ?"
    for (name,) in tuples(store, query, (run, longer_than)).fetchall():
        if own := track(store, run, key := (name, "", SAMPLES)):
            by_key[key] = outline_of(own, 0)
    return [by_key[key] for key in sorted(by_key)]


def count_long(store: Store) -> int:
    """Return how many curves have more points than their outlines."""
    return int(store.execute("SELECT count(*) FROM curves WHERE length(steps) > ?", (8 * MOST_POINTS,)).fetchone()[0])


def briefs(store: Store, runs: Sequence[int]) -> Iterator[tuple[int, Outline]]:
    """Yield the outline of each curve of these runs, with the run's key. It may lack its points."""
    query = f"SELECT run, brief FROM outlines WHERE run {_AMONG} AND chart != ? ORDER BY run, title, series"
    for run, text in tuples(store, query, (json.dumps(list(runs)), SAMPLES)).fetchall():
        yield run, Outline.from_plain(json.loads(text))
    yield from _of_old_curves(store, runs)


def _of_old_curves(store: Store, runs: Sequence[int]) -> Iterator[tuple[int, Outline]]:
    """Work out the outlines of curves that were stored before the store had any."""
    query = f"""SELECT * FROM curves WHERE run {_AMONG}
        AND NOT EXISTS (SELECT 1 FROM outlines AS own WHERE (own.run, own.title, own.series)
            = (curves.run, curves.title, curves.series)) ORDER BY run, title, series"""
    for row in store.execute(query, (json.dumps(list(runs)),)):
        yield row["run"], outline_of(_curve_from(row), 0)


def _curve_from(row: Row) -> Curve:
    steps, values = (sample_chunks.unpack("d", row[name]) for name in ("steps", "values"))
    return Curve(
        row["title"], row["series"], steps, values, sample_chunks.unpack("q", row["times_ns"]) or (), row["chart"]
    )


def _start_ns(store: Store, run: int) -> int:
    return int(round(store.execute("SELECT time FROM runs WHERE key = ?", (run,)).fetchone()[0] * 1e6) * 1000)
