"""Writes runs as benchlog's own JSON Lines: a line for each metric of each run."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from benchlog.model.metrics import Metric
from benchlog.model.plain import plain
from benchlog.model.runs import EXPORT_FORMAT, RUN_TEXTS, Curve, Run

Line = dict[str, Any]


def lines(run: Run) -> Iterator[Line]:
    """All that the run was loaded with. What belongs to no one metric rides on the first line."""
    about = {name: getattr(run, name) for name in RUN_TEXTS} | {
        "time": iso(run.time),
        "commit_time": iso(run.commit_time),
        "status": run.status,
        "dirty": run.dirty,
        "knobs": dict(run.knobs),
        "versions": dict(run.versions),
    }
    extras = {"curves": [_curve_line(curve) for curve in run.curves]}
    extras |= {name: plain(getattr(run, name)) for name in ("kernel_tables", "inspections", "profiles")}
    extras = {key: content for key, content in extras.items() if content}
    for part in [_metric_line(run, metric) for metric in run.metrics] or ([{}] if extras else []):
        yield {"format": EXPORT_FORMAT, "id": run.id, "benchmark": run.benchmark, **part, **about, **extras}
        extras = {}


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _metric_line(run: Run, metric: Metric) -> Line:
    names = ("unit", "better", "value", "n", "warmup", "method", "warmup_cost", "caveat", "event", "kind")
    line = {"metric": metric.name} | {name: getattr(metric, name) for name in names}
    line["spread"] = metric.spread and asdict(metric.spread)
    if metric.proof:
        line["proof"] = plain(metric.proof)
    if metric.samples:
        # Offsets, since tools that read JSON numbers as floats would round whole nanoseconds since 1970.
        start = run.time_ns
        line |= {"samples": list(metric.samples), "offsets_ns": [time_ns - start for time_ns in metric.times_ns]}
    return line


def _curve_line(curve: Curve) -> Line:
    values = [value if math.isfinite(value) else str(value) for value in curve.values]
    return {"title": curve.title, "series": curve.series, "steps": list(curve.steps), "values": values}
