"""Writes runs as benchlog's own JSON Lines: a line for each metric of each run, or one for a run with none."""

import functools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from benchlog.model.measurements.metrics import Metric, Spread
from benchlog.model.measurements.run_tables import RunTable, mapped
from benchlog.model.measurements.runs import EXPORT_FORMAT, RUN_TEXTS, Curve, Run
from benchlog.model.plain import plain

Line = dict[str, Any]
_ATTACHMENTS = ("kernel_tables", "inspections", "profiles")
_METRIC_FIELDS = ("unit", "better", "value", "n", "warmup", "method", "warmup_cost", "caveat", "event", "kind")
_texts_of, _fields_of = attrgetter(*RUN_TEXTS), attrgetter("name", *_METRIC_FIELDS)
_as_json = json.JSONEncoder(allow_nan=False).encode


def text(runs: Run | RunTable) -> str:
    """Return the lines of a run, or of a table that has every column, as they stand in the file."""
    if isinstance(runs, Run):
        return "".join(f"{_as_json(line)}\n" for line in lines(runs))
    about, metrics = runs.runs, runs.metrics
    starts = _members({"format": [str(EXPORT_FORMAT)] * len(runs)} | _encoded(about, "id", "benchmark"))
    middles = _members(
        {"metric": mapped(_as_json, metrics["name"])}
        | _encoded(metrics, *_METRIC_FIELDS)
        | {"spread": mapped(lambda spread: _as_json(_spread(spread)), metrics["spread"])}
    )
    ends = _members(
        _encoded(about, *RUN_TEXTS)
        | {name: mapped(lambda time: f'"{iso(time)}"', about[name]) for name in ("time", "commit_time")}
        | _encoded(about, "status", "dirty")
        | {name: [_as_json(dict(row)) if row else "{}" for row in about[name]] for name in ("knobs", "versions")}
    )
    return "".join(
        [f"{{{starts[run]}, {middle}, {ends[run]}}}\n" for run, middle in zip(runs.owners, middles, strict=True)]
    )


def _encoded(columns: Mapping[str, Sequence[Any]], *names: str) -> dict[str, list[str]]:
    return {name: mapped(_scalar, columns[name]) for name in names}


def _scalar(value: object) -> str:
    """Write one value as JSON. The encoder is slow to start for anything but text."""
    return repr(value) if type(value) is float else _as_json(value)


def _members(columns: Mapping[str, list[str]]) -> list[str]:
    """Return each row as the inside of a JSON object."""
    template = ", ".join(f'"{name}": %s' for name in columns)
    return [template % row for row in zip(*columns.values(), strict=True)]


def lines(run: Run) -> Iterator[Line]:
    """Yield all that the run was loaded with. What belongs to no one metric rides on the first line."""
    about = dict(zip(RUN_TEXTS, _texts_of(run), strict=False)) | {
        "time": iso(run.time),
        "commit_time": iso(run.commit_time),
        "status": run.status,
        "dirty": run.dirty,
        "knobs": dict(run.knobs),
        "versions": dict(run.versions),
    }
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
    line: Line = dict(zip(("metric", *_METRIC_FIELDS), _fields_of(metric), strict=False))
    line["spread"] = _spread(metric.spread)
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
