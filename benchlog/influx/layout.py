"""How runs lie in InfluxDB: a line for each sample or point, and a summary for each metric. See docs/influxdb.md."""

import hashlib
import json
import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from benchlog.model.runs import COMMAND, MACHINE, RUN_TEXTS, Curve, Metric, Proof, Run, Spread, is_setting
from benchlog.model.validation import typed

FORMAT = 1
_CURVES_FORMAT = 1
_UPDATES_FORMAT = 1
_SUMMARY_TAGS = ("device", "machine", "ref")
_SAMPLE_TAGS = ("device", "commit", "ref", "run", "attempt", "id")
_METRIC_FIELDS = ("unit", "better", "n", "warmup", "method", "caveat")
_WORSE_SIGNS = {"lower": 1.0, "higher": -1.0, "unknown": 0.0}  # InfluxQL and Grafana can multiply, but not branch.
_KERNELS_IN_SUMMARY = 60  # Within the 64 KiB that a string field may have.
_KERNELS_FOR_GRAFANA = 20
_CALLS_IN_SUMMARY = 150
_LONGEST_PROFILE = 50_000  # Characters, which leaves room in a string field for escaping them.
_PROFILE_FIELDS = {kind: f"{kind}_profile" for kind in get_args(ProfileKind)} | {"python": "profile"}
_LONGEST_RUN_NUMBER = 15  # Digits that survive JavaScript's floats in Grafana.


Devices = Sequence[tuple[str, int]]
"""Each device under which a run's samples were sent live, with the time of the last that was sent under it."""


def sample_lines(
    run: Run,
    metric: str,
    first: int,
    times_ns: Sequence[int],
    values: Sequence[float],
    sent_under: Devices = (),
    index_tag: bool = False,
) -> list[str]:
    """Return a line for each sample, from position `first` on.

    A program may open a device after its first samples were sent live. Those keep the tag that they were `sent_under`,
    or they would not overwrite their rows.
    """
    tags = {name: getattr(run, name) for name in _SAMPLE_TAGS}
    key, rest = line_names.field(metric), f",x={line_names.string(run.run)},position="
    lines: list[str] = []
    for device, last_ns in [*sent_under, (run.device, 2**63)]:
        series = line_names.measurement(run.benchmark) + line_names.tags(tags | {"device": device})
        part = slice(len(lines), bisect_right(times_ns, last_ns, len(lines)))
        rows = zip(count(first + len(lines)), times_ns[part], values[part])
        if index_tag:
            lines += [f"{series},index={at} {key}={value!r}{rest}{at}i {time}" for at, time, value in rows]
        else:
            start = f"{series} {key}="
            lines += [f"{start}{value!r}{rest}{at}i {time}" for at, time, value in rows]
    return lines


def curve_lines(run: Run, curve: Curve, positions: range) -> list[str]:
    """Return a line for each point. A curve that has no times is given some, a nanosecond apart."""
    tags = {"benchmark": run.benchmark, "id": run.id, "run": run.run, "title": curve.title, "series": curve.series}
    start, start_ns = f"{line_names.CURVES}{line_names.tags(tags)} format={_CURVES_FORMAT}i,position=", run.time_ns
    lines = []
    for at in positions:
        value = float(curve.values[at])
        figure = f"value={value!r}" if math.isfinite(value) else f'gap="{value}"'
        time_ns = start_ns + at
        if curve.times_ns:
            time_ns = curve.times_ns[at]
            figure += f",seconds={(time_ns - start_ns) / 1e9:.6f}"
        lines.append(f"{start}{at}i,step={float(curve.steps[at])!r},{figure} {time_ns}")
    return lines


def update_line(times_ns: Collection[int], is_live: bool) -> str:
    """Return the line that tells a board the timestamps of the runs that are being written.

    A run's rows have the time of its start, which may be long ago. This row gets its time from the server as it
    arrives, so the runners' clocks and the board's need not agree.
    """
    fields = f"format={_UPDATES_FORMAT}i,earliest={min(times_ns)}i,latest={max(times_ns)}i,live={_field(is_live)}"
    return f"{line_names.UPDATES} {fields}"


def summary_line(run: Run, metric: Metric, time_ns: int) -> str:
    tags = {"benchmark": run.benchmark, "metric": metric.name} | {name: getattr(run, name) for name in _SUMMARY_TAGS}
    fields = {
        "format": FORMAT,
        "id": run.id,
        "value": float(metric.value),
        **{name: getattr(metric, name) for name in _METRIC_FIELDS},
        "worse_sign": _WORSE_SIGNS[metric.better],
        "checked_direction": True,  # In a row without it, "lower" may be only a default.
        "warmup_cost": metric.warmup_cost,
        **{name: getattr(run, name) for name in RUN_TEXTS if name not in _SUMMARY_TAGS},
        "start_time": float(run.time),
        "commit_time": float(run.commit_time),
        "status": run.status,
        "dirty": run.dirty,
        "knobs": json.dumps(dict(run.knobs), sort_keys=True),
        # What tells variants apart in Grafana, which cannot leave out the notes among the knobs.
        "settings": json.dumps({name: value for name, value in run.knobs.items() if is_setting(name)}, sort_keys=True),
        "versions": json.dumps(dict(run.versions), sort_keys=True),
        **dict(_profile_fields(run, metric)),
    }
    if run.run.isdecimal() and len(run.run) <= _LONGEST_RUN_NUMBER:
        fields["run_number"] = int(run.run)
    if metric.spread:
        fields |= {name: float(value) for name, value in asdict(metric.spread).items()}
    for name, part in (("proof", metric.proof), ("output", metric.output)):
        if part:
            fields[name] = json.dumps(asdict(part))
    if tables := _tables(run, metric):
        fields["kernels"] = json.dumps(plain(tables[0].top(_KERNELS_IN_SUMMARY)))
    return line(line_names.SUMMARY, tags, fields, time_ns)


def kernel_lines(run: Run, metric: Metric, time_ns: int) -> Iterator[str]:
    """Yield the slowest kernels of a kernel time, for Grafana. The rank is the tag, so new kernels add no series."""
    tags = {name: getattr(run, name) for name in ("benchmark", "device", "machine")}
    for table in _tables(run, metric):
        rows = sorted(table.top(_KERNELS_FOR_GRAFANA).slowest_first(), key=lambda kernel: kernel.kind == "rest")
        for rank, kernel in enumerate(rows, 1):
            fields = {"format": FORMAT, "id": run.id, "kernel": kernel.name, "kind": kernel.kind, "line": kernel.line}
            fields |= {key: float(getattr(kernel, key)) / table.steps for key in ("calls", "seconds", "flops", "bytes")}
            yield line(line_names.KERNELS, tags | {"event": table.event, "rank": f"{rank:02}"}, fields, time_ns)


def telemetry_lines(run: Run, metric: Metric, time_ns: int) -> Iterator[str]:
    """Yield the machine's readings, which go with the wall time of the command that they were taken around."""
    if (metric.event, metric.kind) != (COMMAND, "wall"):
        return
    for curve in run.curves:
        tags = {"benchmark": run.benchmark, "machine": run.machine}
        tags |= {"reading": curve.title.removeprefix(MACHINE), "part": curve.series}
        for seconds, value in zip(curve.steps, curve.values, strict=True):
            if math.isfinite(value) and 0 <= seconds < 1e8:
                fields = {"format": FORMAT, "id": run.id, "seconds": seconds, "value": value}
                yield line(line_names.TELEMETRY, tags, fields, time_ns + round(seconds * 1000) * 1_000_000)


def _profile_fields(run: Run, metric: Metric) -> Iterator[tuple[str, str]]:
    """Yield a summary's fields that hold profiles, each cut to its costliest calls.

    An event's profiles go with its wall time or its count. A service's go with the metric that they are named after.
    """
    for profile in run.profiles:
        if profile.language == "service":
            belongs = profile.event == metric.name
        else:
            belongs = profile.event == metric.event and metric.kind in ("wall", "instructions")
        if belongs:
            counts = range(_CALLS_IN_SUMMARY, 0, -10)
            texts = (json.dumps(plain(profile.top(count)), separators=(",", ":")) for count in counts)
            if text := next((text for text in texts if len(text) <= _LONGEST_PROFILE), ""):
                yield ("base_" if profile.base else "") + _PROFILE_FIELDS[profile.language], text


def _tables(run: Run, metric: Metric) -> list[KernelTable]:
    """Return the tables that go with an event's kernel time, or with its wall time if BENCHLOG_PROFILE made them."""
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
    parts = {name: columns[name] for name in (*_METRIC_FIELDS, "warmup_cost") if name in columns}
    if "min" in columns:
        parts["spread"] = Spread(*(float(columns[name]) for name in ("min", "p25", "p75", "max")))
    for name, kind in (("proof", Proof), ("output", Output)):
        if name in columns:
            parts[name] = typed(kind, json.loads(columns[name]))
    profiles = [columns.get(side + name) for side in ("", "base_") for name in _PROFILE_FIELDS.values()]
    metric = Metric(columns["metric"], float(columns["value"]), **parts)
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
        profiles=tuple(typed(Profile, json.loads(text)) for text in profiles if text),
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
