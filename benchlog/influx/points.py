"""Writes a curve's points as lines, and reads the points of a curve or a metric back."""

import math
import time
from array import array
from collections.abc import Iterator
from typing import Any

from benchlog.influx import line_names, time_windows
from benchlog.influx.client import Server
from benchlog.model.outlines import SAMPLES, TrackKey
from benchlog.model.runs import Curve, Run

FORMAT = 1
_PAGE = 20_000


def curve_lines(run: Run, curve: Curve, positions: range) -> list[str]:
    """Return a line for each point. A curve that has no times is given some, a nanosecond apart."""
    tags = {"benchmark": run.benchmark, "id": run.id, "run": run.run, "title": curve.title, "series": curve.series}
    start, start_ns = f"{line_names.CURVES}{line_names.tags(tags)} format={FORMAT}i,position=", run.time_ns
    lines = []
    for at in positions:
        value = float(curve.values[at])
        figure = f"value={value!r}" if math.isfinite(value) else f'gap="{value}"'
        time_ns = curve.times_ns[at] if curve.times_ns else start_ns + at
        seconds = f",seconds={(time_ns - start_ns) / 1e9:.6f}" if curve.times_ns else ""
        lines.append(f"{start}{at}i,step={float(curve.steps[at])!r},{figure}{seconds} {time_ns}")
    return lines


def read(server: Server, run: Run, key: TrackKey, positions: range, since_ns: int | None = None) -> Curve:
    """Return the track's points at these positions, up to the first that the server lacks.

    Of two rows for one position the later counts, since the earlier was sent live and then withdrawn.
    """
    title, series, chart = key
    where = f'{line_names.equals("id", run.id)} AND "position" >= {positions.start} AND "position" < {positions.stop}'
    if chart == SAMPLES:
        field, source = (
            line_names.query_name(line_names.stored_field(title)),
            line_names.stored_measurement(run.benchmark),
        )
        # Every metric's rows have a position, so a comparison that is always true selects those of this one.
        select = f'SELECT "position", {field} AS "value" FROM {line_names.query_name(source)}'
        where += f" AND ({field} >= 0 OR {field} < 0)"
    else:
        select = f'SELECT "position", "step", "value", "gap", "seconds" FROM "{line_names.CURVES}"'
        where += f" AND {line_names.equals('title', title)} AND {line_names.equals('series', series)}"
    steps, values = (array("d", bytes(8 * len(positions))) for _ in range(2))
    times, is_there, has_times = array("q", bytes(8 * len(positions))), bytearray(len(positions)), True
    for rows in _pages(server, select, where, run.time_ns - time_windows.DAY if since_ns is None else since_ns):
        for row in rows:
            at = row["position"] - positions.start
            values[at] = float(row.get("gap") or "nan") if row["value"] is None else row["value"]
            steps[at], times[at], is_there[at] = row.get("step", row["position"]), row["time"], 1
        has_times = has_times and rows[-1].get("seconds", 0) is not None
        if len(rows) < _PAGE and 0 not in is_there:
            break
    count = is_there.index(0) if 0 in is_there else len(positions)
    return Curve(title, series, steps[:count], values[:count], times[:count] if has_times else (), chart)


def _pages(server: Server, select: str, where: str, start: int) -> Iterator[list[dict[str, Any]]]:
    def page(start: int, end: int) -> list[dict[str, Any]]:
        return server.query(
            f"{select} WHERE {time_windows.between(start, end)} AND {where} ORDER BY time LIMIT {_PAGE}"
        )

    present = max(time.time_ns(), start + time_windows.DAY) + time_windows.DAY
    while start < present:
        rows, end = time_windows.forwards(page, start, present)
        if rows:
            yield rows
        start = rows[-1]["time"] + 1 if rows else end
