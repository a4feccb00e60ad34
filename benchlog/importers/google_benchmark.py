"""Reads Google Benchmark's JSON."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.metrics import RawMetric
from benchlog.model.runs import NewRun

_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.S)
_TIMES = {"real_time": reader.WALL, "cpu_time": "cpu_time"}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_NOT_COUNTERS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}


def recognizes(document: Any) -> bool:
    return "benchmarks" in document and ("context" in document or "real_time" in (document["benchmarks"] or [{}])[0])


def read(document: Any, source: Source) -> Iterator[NewRun]:
    context = document.get("context") or {}
    about = {"time": _date(context.get("date")), "machine": reader.host(context.get("host_name")), "device": "CPU"}
    rows: dict[str, dict[str, list[Any]]] = {}
    for entry in document["benchmarks"]:
        name, kind = _name_and_kind(entry)
        rows.setdefault(name, {}).setdefault(kind, []).append(entry)
    for name, kinds in rows.items():
        if "repetition" in kinds:
            yield reader.run(name, _metrics(kinds["repetition"]), **about)
        elif "error" in kinds:
            yield reader.run(name, [], **about)
        elif summary := kinds.get("median") or kinds.get("mean"):
            # The file has only aggregates, so each metric gets a value and no samples.
            n = fields.count(summary[0].get("repetitions", 1))
            given = (
                reader.value(metric.name, metric.samples[0], metric.unit, metric.better)
                for metric in _metrics(summary)
                if metric
            )
            yield reader.run(name, (replace(metric, n=n) for metric in given), **about)


def _name_and_kind(entry: Any) -> tuple[str, str]:
    """Before 1.4.1 an aggregate is told by its name alone."""
    name = fields.text(entry.get("run_name") or entry["name"])
    if entry.get("error_occurred") or entry.get("skipped"):
        return name, "error" if entry.get("error_occurred") else "skipped"
    if entry.get("run_type") == "iteration":
        return name, "repetition"
    if match := _AGGREGATE.fullmatch(entry["name"]):
        return entry.get("run_name") or match[1], match[2]
    return name, "aggregate" if entry.get("run_type") == "aggregate" else "repetition"


def _metrics(entries: list[Any]) -> Iterator[RawMetric | None]:
    if unknown_units := [
        entry["time_unit"] for entry in entries if units.unit(entry.get("time_unit", "ns")).name != "s"
    ]:
        raise ValueError(f'time_unit is "{unknown_units[0][:40]}"; write ns, us, ms or s')
    for key, name in _TIMES.items():
        times = (
            (units.unit(entry.get("time_unit", "ns")), entry[key])
            for entry in entries
            if key in entry or name == reader.WALL
        )
        yield reader.samples(name, [unit.of(fields.number(time)) for unit, time in times], "s")
    for key in entries[0]:
        if key.lower() not in _NOT_COUNTERS and key.lower() not in _TIMES:
            numbers = [entry[key] for entry in entries if reader.is_number(entry.get(key))]
            yield reader.samples(key, numbers, _RATES.get(key, ""), units.direction_of_name(key))


def _date(text: object) -> float | None:
    """Old versions write the locale's own form, which may not say which is the day."""
    try:
        return reader.moment(text)
    except ValueError:
        return None


FORMAT = Format("google-benchmark", recognizes_json=recognizes, read_json=read)
