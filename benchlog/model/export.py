"""Writes runs as benchlog's own JSON Lines: a line for each metric of each run, or one for a run with none."""

import functools
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from benchlog.model.plain import plain
from benchlog.model.runs import EXPORT_FORMAT, RUN_TEXTS, Curve, Metric, Run, Spread

Line = dict[str, Any]
_ATTACHMENTS = ("kernel_tables", "inspections", "profiles")
_texts_of = attrgetter(*RUN_TEXTS)
_as_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def text(run: Run) -> str:
    """Return the run's lines as they stand in the file."""
    return "".join([f"{_as_json(line)}\n" for line in lines(run)])


def lines(run: Run) -> Iterator[Line]:
    """Yield all that the run was loaded with. What belongs to no one metric rides on the first line."""
    about: Line = dict(zip(RUN_TEXTS, _texts_of(run), strict=False))
    about.update(time=iso(run.time), commit_time=iso(run.commit_time), status=run.status, dirty=run.dirty)
    about.update(knobs=dict(run.knobs), versions=dict(run.versions))
    if run.variant:
        about["variant"] = run.variant
    extras = {name: plain(content) for name in _ATTACHMENTS if (content := getattr(run, name))}
    if run.curves:
        extras = {"curves": [_curve_line(run, curve) for curve in run.curves], **extras}
    for part in [_metric_line(run, metric) for metric in run.metrics] or [{}]:
        yield {"format": EXPORT_FORMAT, "id": run.id, "benchmark": run.benchmark, **part, **about, **extras}
        extras = {}


@functools.lru_cache(maxsize=16)
def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _metric_line(run: Run, metric: Metric) -> Line:
    line: Line = {
        "metric": metric.name,
        "unit": metric.unit,
        "better": metric.better,
        "value": metric.value,
        "n": metric.n,
        "warmup": metric.warmup,
        "method": metric.method,
        "warmup_cost": metric.warmup_cost,
        "caveat": metric.caveat,
        "event": metric.event,
        "kind": metric.kind,
        "spread": _spread(metric.spread),
    }
    if metric.proof:
        line["proof"] = plain(metric.proof)
    if metric.output:
        line["output"] = plain(metric.output)
    if metric.samples:
        # Offsets, since tools that read JSON numbers as floats would round whole nanoseconds since 1970.
        start = run.time_ns
        line |= {"samples": list(metric.samples), "offsets_ns": [time_ns - start for time_ns in metric.times_ns]}
    return line


def _spread(spread: Spread | None) -> Line | None:
    return {"min": spread.min, "p25": spread.p25, "p75": spread.p75, "max": spread.max} if spread else None


def _curve_line(run: Run, curve: Curve) -> Line:
    values = [value if math.isfinite(value) else str(value) for value in curve.values]
    line: Line = {"title": curve.title, "series": curve.series, "steps": list(curve.steps), "values": values}
    if curve.times_ns:
        start = run.time_ns
        line["offsets_ns"] = [time_ns - start for time_ns in curve.times_ns]
    if curve.chart != "line":
        line["chart"] = curve.chart
    return line
