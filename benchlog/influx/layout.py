"""How runs lie in InfluxDB: a line for each sample, and a summary row for each metric. See docs/influxdb.md."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from typing import Any, get_args

from benchlog.errors import BenchlogError
from benchlog.influx import line_names
from benchlog.model import directions
from benchlog.model.kernels import KernelTable
from benchlog.model.outputs import Output
from benchlog.model.plain import plain
from benchlog.model.profiles import Profile, ProfileKind
from benchlog.model.runs import COMMAND, MACHINE, RUN_TEXTS, Metric, Proof, Run, Spread
from benchlog.model.validation import typed

FORMAT = 1
_SUMMARY_TAGS = ("device", "machine", "ref")
_SAMPLE_TAGS = ("device", "commit", "ref", "run", "attempt", "id")
_METRIC_FIELDS = ("unit", "better", "n", "warmup", "method", "caveat")
_WORSE_SIGNS = {"lower": 1.0, "higher": -1.0, "unknown": 0.0}  # InfluxQL and Grafana can multiply, but not branch.
_KERNELS_IN_SUMMARY = 60  # Within the 64 KiB that a string field may have.
_KERNELS_FOR_GRAFANA = 20
_CALLS_IN_SUMMARY = 150
_LONGEST_PROFILE = 50_000  # Characters, which leaves room in a string field for escaping them.
_PROFILE_FIELDS = {
    (is_of_base, kind): f"{'base_' * is_of_base}{f'{kind}_' * (kind != 'python')}profile"
    for is_of_base in (False, True)
    for kind in get_args(ProfileKind)
}
_LONGEST_RUN_NUMBER = 15  # Digits that survive JavaScript's floats in Grafana.


def sample_lines(
    run: Run, metric: str, first: int, times_ns: Sequence[int], values: Sequence[float], *, index_tag: bool = False
) -> list[str]:
    series = line_names.measurement(run.benchmark) + line_names.tags(
        {name: getattr(run, name) for name in _SAMPLE_TAGS}
    )
    key, rest = line_names.field(metric), f",x={line_names.string(run.run)},position="
    rows = zip(count(first), times_ns, values)
    if index_tag:
        return [f"{series},index={at} {key}={value!r}{rest}{at}i {time}" for at, time, value in rows]
    start = f"{series} {key}="
    return [f"{start}{value!r}{rest}{at}i {time}" for at, time, value in rows]


def summary_line(run: Run, metric: Metric, time_ns: int | None = None) -> str:
    tags = {"benchmark": run.benchmark, "metric": metric.name} | {name: getattr(run, name) for name in _SUMMARY_TAGS}
    fields = {
        "format": FORMAT,
        "id": run.id,
        "value": float(metric.value),
        **{name: getattr(metric, name) for name in _METRIC_FIELDS},
        **({name: float(value) for name, value in asdict(metric.spread).items()} if metric.spread else {}),
        "worse_sign": _WORSE_SIGNS[metric.better],
        "checked_direction": True,  # In a row without it, "lower" may be only a default.
        "warmup_cost": metric.warmup_cost,
        **{name: getattr(run, name) for name in RUN_TEXTS if name not in _SUMMARY_TAGS},
        "run_number": int(run.run) if run.run.isdecimal() and len(run.run) <= _LONGEST_RUN_NUMBER else None,
        "start_time": float(run.time),
        "commit_time": float(run.commit_time),
        "status": run.status,
        "dirty": run.dirty,
        "knobs": json.dumps(dict(run.knobs), sort_keys=True),
        "versions": json.dumps(dict(run.versions), sort_keys=True),
        "proof": json.dumps(asdict(metric.proof)) if metric.proof else None,
        "output": json.dumps(asdict(metric.output)) if metric.output else None,
        "kernels": next((json.dumps(plain(table.top(_KERNELS_IN_SUMMARY))) for table in _tables(run, metric)), None),
        **dict(_profile_fields(run, metric)),
    }
    return line(line_names.SUMMARY, tags, fields, time_ns or summary_time_ns(run))


def kernel_lines(run: Run, metric: Metric, time_ns: int | None = None) -> Iterator[str]:
    """Yield the slowest kernels of a kernel time, for Grafana.

    The rank is the tag, so that new kernels add no series.
    """
    for table in _tables(run, metric):
        rows = sorted(table.top(_KERNELS_FOR_GRAFANA).slowest_first(), key=lambda kernel: kernel.kind == "rest")
        for rank, kernel in enumerate(rows, 1):
            tags = {name: getattr(run, name) for name in ("benchmark", "device", "machine")}
            fields = {"format": FORMAT, "id": run.id, "kernel": kernel.name, "kind": kernel.kind, "line": kernel.line}
            fields |= {key: float(getattr(kernel, key)) / table.steps for key in ("calls", "seconds", "flops", "bytes")}
            yield line(
                line_names.KERNELS,
                tags | {"event": table.event, "rank": f"{rank:02}"},
                fields,
                time_ns or summary_time_ns(run),
            )


def telemetry_lines(run: Run, metric: Metric, time_ns: int | None = None) -> Iterator[str]:
    """Yield the machine's readings, which go with the wall time of the command that they were taken around."""
    if (metric.event, metric.kind) != (COMMAND, "wall"):
        return
    for curve in run.curves:
        tags = {"benchmark": run.benchmark, "machine": run.machine}
        tags |= {"reading": curve.title.removeprefix(MACHINE), "part": curve.series}
        for seconds, value in zip(curve.steps, curve.values, strict=True):
            if math.isfinite(value) and 0 <= seconds < 1e8:
                fields = {"format": FORMAT, "id": run.id, "seconds": seconds, "value": value}
                yield line(
                    line_names.TELEMETRY,
                    tags,
                    fields,
                    (time_ns or summary_time_ns(run)) + round(seconds * 1000) * 1_000_000,
                )


def _profile_fields(run: Run, metric: Metric) -> Iterator[tuple[str, str]]:
    """Yield a summary's fields that hold profiles.

    An event's profiles go with its wall time or its count, each cut to its costliest calls. A service's
    go with the metric that they are named after.
    """
    for profile in run.profiles:
        is_of_event = profile.event == metric.event and metric.kind in ("wall", "instructions")
        if profile.event == metric.name if profile.language == "service" else is_of_event:
            counts = range(_CALLS_IN_SUMMARY, 0, -10)
            texts = (json.dumps(plain(profile.top(count)), separators=(",", ":")) for count in counts)
            if text := next((text for text in texts if len(text) <= _LONGEST_PROFILE), ""):
                yield _PROFILE_FIELDS[bool(profile.base), profile.language], text


def _tables(run: Run, metric: Metric) -> list[KernelTable]:
    """Return the kernel tables that go with a metric.

    A table goes with its event's kernel time, or with its wall time if BENCHLOG_PROFILE made it.
    """
    tables = (table for table in run.kernel_tables if table.event == metric.event)
    return [table for table in tables if metric.kind == ("wall" if table.is_sampled else "kernel")]


def line(measurement: str, tags: dict[str, str], fields: Mapping[str, object], time_ns: int) -> str:
    """Return a line of one of benchlog's own measurements. Fields that are None are left out."""
    values = ",".join(f"{key}={_field(value)}" for key, value in fields.items() if value is not None)
    return f"{measurement}{line_names.tags(tags)} {values} {time_ns}"


def summary_time_ns(run: Run) -> int:
    """Return the usual timestamp. `push.py` moves a run whose usual one another run has."""
    return hashed_time_ns(run.id, run.time_ns)


def hashed_time_ns(text: str, start_ns: int) -> int:
    """Return a run's start to the millisecond, and six digits from a text to keep apart runs that start together."""
    return start_ns // 1_000_000 * 1_000_000 + int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) % 1_000_000


def run_from_summary(row: Mapping[str, Any]) -> Run:
    """Return the run, with one metric, that a summary row stands for. Raises KeyError or the like for a foreign row."""
    columns = originals(row)
    if columns["format"] > FORMAT:
        raise BenchlogError(f"InfluxDB holds summaries of format {columns['format']}, from a newer benchlog; upgrade.")
    metric = Metric(
        name=columns["metric"],
        value=float(columns["value"]),
        **{name: columns[name] for name in _METRIC_FIELDS if name in columns},
        spread=Spread(*(float(columns[name]) for name in ("min", "p25", "p75", "max"))) if "min" in columns else None,
        warmup_cost=columns.get("warmup_cost"),
        proof=typed(Proof, json.loads(columns["proof"])) if "proof" in columns else None,
        output=typed(Output, json.loads(columns["output"])) if "output" in columns else None,
    )
    if "checked_direction" not in columns:
        metric = replace(metric, better=directions.corrected(metric.name, metric.unit, metric.better))
    return Run(
        id=columns["id"],
        benchmark=columns["benchmark"],
        time=float(columns["start_time"]),
        commit_time=float(columns["commit_time"]),
        status=columns["status"],
        dirty=columns["dirty"],
        knobs=json.loads(columns["knobs"]),
        versions=json.loads(columns["versions"]),
        metrics=(metric,),
        kernel_tables=(typed(KernelTable, json.loads(columns["kernels"])),) if "kernels" in columns else (),
        profiles=tuple(
            typed(Profile, json.loads(columns[name])) for name in _PROFILE_FIELDS.values() if name in columns
        ),
        **{name: columns[name] for name in RUN_TEXTS if name in columns},
    )


def originals(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row that InfluxDB returned, with users' own text and without its empty columns."""
    return {
        key: line_names.original(value) if isinstance(value, str) else value
        for key, value in row.items()
        if value is not None
    }


def _field(value: object) -> str:
    if isinstance(value, str):
        return line_names.string(value)
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value}i" if isinstance(value, int) else repr(value)
