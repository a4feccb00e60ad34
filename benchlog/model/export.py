"""Writes runs as benchlog's own JSON Lines: a line for each metric of each run, or one for a run with none."""

import functools
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from benchlog.model.plain import plain
from benchlog.model.runs import EXPORT_FORMAT, RUN_TEXTS, Curve, Metric, Run

Line = dict[str, Any]
_JOB_KEYS = (*RUN_TEXTS, "time", "commit_time", "status", "dirty")
_METHOD_KEYS = ("n", "warmup", "method", "warmup_cost", "caveat", "event", "kind")
_job_of, _kind_of = attrgetter(*_JOB_KEYS), attrgetter("name", "unit", "better", *_METHOD_KEYS)
_as_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def _members(values: Line) -> str:
    """Write keys and values as they go on from others in a JSON object."""
    return f", {_as_json(values)[1:-1]}"


@functools.lru_cache(maxsize=256)
def _job(values: tuple[Any, ...]) -> str:
    """Write what the runs of one job share. Encoding takes most of an export's time, so it is done once for them."""
    about = dict(zip(_JOB_KEYS, values, strict=True))
    return _members(about | {"time": iso(about["time"]), "commit_time": iso(about["commit_time"])})


@functools.lru_cache(maxsize=4096)
def _around_value(values: tuple[Any, ...]) -> tuple[str, str]:
    """Write what stands before and after a metric's value, which the metrics of a series mostly share."""
    name, unit, better, *rest = values
    before = {"metric": name, "unit": unit, "better": better}
    return _members(before), _members(dict(zip(_METHOD_KEYS, rest, strict=True)))


def text(run: Run) -> str:
    """Write all that the run was loaded with. What belongs to no one metric rides on the first line."""
    start = f'{{"format": {EXPORT_FORMAT}, "id": {_as_json(run.id)}, "benchmark": {_as_json(run.benchmark)}'
    settings = ', "knobs": {}, "versions": {}'
    if run.knobs or run.versions:
        settings = _members({"knobs": dict(run.knobs), "versions": dict(run.versions)})
    about = _job(_job_of(run)) + settings
    if run.variant:
        about += _members({"variant": run.variant})
    extras = ""
    if run.curves:
        extras = _members({"curves": [_curve_line(run, curve) for curve in run.curves]})
    if run.kernel_tables or run.inspections or run.profiles:
        attached = {"kernel_tables": run.kernel_tables, "inspections": run.inspections, "profiles": run.profiles}
        extras += _members({name: plain(content) for name, content in attached.items() if content})
    written = ""
    for metric in run.metrics:
        written += f"{start}{_metric_text(run, metric)}{about}{extras}}}\n"
        extras = ""
    return written or f"{start}{about}{extras}}}\n"


def lines(run: Run) -> Iterator[Line]:
    return map(json.loads, text(run).splitlines())


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _metric_text(run: Run, metric: Metric) -> str:
    before, after = _around_value(_kind_of(metric))
    written = f'{before}, "value": {float(metric.value)!r}{after}'
    if spread := metric.spread:
        written += _members({"spread": {"min": spread.min, "p25": spread.p25, "p75": spread.p75, "max": spread.max}})
    else:
        written += ', "spread": null'
    if metric.proof:
        written += _members({"proof": plain(metric.proof)})
    if metric.output:
        written += _members({"output": plain(metric.output)})
    if metric.samples:
        # Offsets, since tools that read JSON numbers as floats would round whole nanoseconds since 1970.
        start = run.time_ns
        written += _members({"samples": list(metric.samples), "offsets_ns": [ns - start for ns in metric.times_ns]})
    return written


def _curve_line(run: Run, curve: Curve) -> Line:
    values = [value if math.isfinite(value) else str(value) for value in curve.values]
    line: Line = {"title": curve.title, "series": curve.series, "steps": list(curve.steps), "values": values}
    if curve.times_ns:
        start = run.time_ns
        line["offsets_ns"] = [time_ns - start for time_ns in curve.times_ns]
    if curve.chart != "line":
        line["chart"] = curve.chart
    return line
