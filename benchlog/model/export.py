"""Writes runs as benchlog's own JSON Lines: a line for each metric of each run."""

import functools
import math
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from benchlog.model.metrics import Metric
from benchlog.model.plain import plain
from benchlog.model.runs import EXPORT_FORMAT, RUN_TEXTS, Curve, Run

Line = dict[str, Any]
_ATTACHMENTS = ("kernel_tables", "inspections", "profiles")
_METRIC_FIELDS = ("unit", "better", "value", "n", "warmup", "method", "warmup_cost", "caveat", "event", "kind")
_texts_of, _fields_of = attrgetter(*RUN_TEXTS), attrgetter("name", *_METRIC_FIELDS)


def lines(run: Run) -> Iterator[Line]:
    """All that the run was loaded with. What belongs to no one metric rides on the first line."""
    about = dict(zip(RUN_TEXTS, _texts_of(run), strict=False)) | {
        "time": iso(run.time),
        "commit_time": iso(run.commit_time),
        "status": run.status,
        "dirty": run.dirty,
        "knobs": dict(run.knobs),
        "versions": dict(run.versions),
    }
    extras = {name: plain(content) for name in _ATTACHMENTS if (content := getattr(run, name))}
    if run.curves:
        extras = {"curves": [_curve_line(curve) for curve in run.curves], **extras}
    for part in [_metric_line(run, metric) for metric in run.metrics] or ([{}] if extras or run.status != "ok" else []):
        yield {"format": EXPORT_FORMAT, "id": run.id, "benchmark": run.benchmark, **part, **about, **extras}
        extras = {}


@functools.lru_cache(maxsize=16)
def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _metric_line(run: Run, metric: Metric) -> Line:
    line: Line = dict(zip(("metric", *_METRIC_FIELDS), _fields_of(metric), strict=False))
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
