"""Reads Google Benchmark's JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import Metric, RawMetric

_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.S)
_TIMES = {"real_time": reader.WALL, "cpu_time": "cpu_time"}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_INDEXES = ("family_index", "per_family_instance_index", "repetition_index")
_NOT_COUNTERS = {*_TIMES, *_INDEXES, "repetitions", "threads", "iterations"}


def recognizes(document: Any) -> bool:
    if not document["benchmarks"]:
        return "context" in document
    return any(key in document["benchmarks"][0] for key in ("real_time", "run_type", "error_occurred"))


def read(document: Any, source: Source) -> Iterator[Reading]:
    context = document.get("context") or {}
    about: dict[str, Any] = {"machine": reader.host(context.get("host_name")), "device": "CPU"}
    with suppress(ValueError):  # Old versions write the locale's own form, which may not say which is the day.
        about["time"] = reader.moment(context.get("date"))
    cpus = str(fields.count(context["num_cpus"])) if context.get("num_cpus") else ""
    rows: dict[str, dict[str, list[Any]]] = {}
    for entry in document["benchmarks"]:
        name, kind = _name_and_kind(entry)
        rows.setdefault(name, {}).setdefault(kind, []).append(entry)
    for name, kinds in rows.items():
        if len({entry.get("family_index") for entry in kinds.get("repetition", ())}) > 1:
            source.note(f"several benchmarks are named {name}, and their results are taken as samples of one")
        if (metrics := _figures(kinds)) is None:
            if "skipped" in kinds:
                source.note(f"it leaves out {name}, which was skipped")
            continue
        as_read = reader.run(name, metrics, **about)
        run = replace(as_read, knobs={"cpus": cpus} if cpus else {}, status="failed" if "error" in kinds else "ok")
        yield Reading(run, cpus and f"cpu{cpus}", in_history=as_value(run, name, f"{name}_median"), id_source=as_read)


def _figures(kinds: dict[str, list[Any]]) -> list[Metric | RawMetric | None] | None:
    """Make the metrics of one benchmark's rows. None is for rows that are no result, such as a fit of complexity."""
    if "repetition" in kinds:
        return list(_metrics(kinds["repetition"]))
    if "error" in kinds:
        return []
    if not (summary := kinds.get("median") or kinds.get("mean")):
        return None
    # The file has only aggregates, so each metric gets a value and no samples.
    n = fields.count(summary[0].get("repetitions", 1))
    given = (reader.value(raw.name, raw.samples[0], raw.unit, raw.better) for raw in _metrics(summary) if raw)
    return [replace(metric, n=n) for metric in given]


def _name_and_kind(entry: Any) -> tuple[str, str]:
    """Return a row's benchmark, and what kind of row it is. Before 1.4.1 an aggregate is told by its name alone."""
    name = fields.text(entry.get("run_name") or entry["name"])
    if entry.get("error_occurred") or entry.get("skipped"):
        return name, "error" if entry.get("error_occurred") else "skipped"
    if entry.get("run_type") == "iteration":
        return name, "repetition"
    if match := _AGGREGATE.fullmatch(entry["name"]):
        return entry.get("run_name") or match[1], match[2]
    return name, "aggregate" if entry.get("run_type") == "aggregate" else "repetition"


def _metrics(entries: list[Any]) -> Iterator[RawMetric | None]:
    for entry in entries:
        if _unit(entry).name != "s":
            raise ValueError(f'time_unit is "{entry["time_unit"][:40]}"; write ns, us, ms or s')
    for key, name in _TIMES.items():
        timed = [entry for entry in entries if key in entry or name == reader.WALL]
        yield reader.samples(name, [_unit(entry).of(fields.number(entry[key])) for entry in timed], "s")
    for key in dict.fromkeys(key for entry in entries for key in entry):
        if key.lower() not in _NOT_COUNTERS:
            numbers = [entry[key] for entry in entries if reader.is_number(entry.get(key))]
            is_rate = bool(numbers) and all(_is_count_over_time(entry, key) for entry in entries)
            yield reader.samples(key, numbers, _RATES.get(key, ""), "higher" if is_rate else None)


def _unit(entry: Any) -> units.Unit:
    return units.unit(entry.get("time_unit", "ns"))


def _is_count_over_time(entry: Any, key: str) -> bool:
    """Say whether a counter is a rate, which the file does not mark: times the time that passed, it is whole."""
    if not reader.is_number(rate := entry.get(key)) or not rate % 1 or not reader.is_number(entry.get("iterations")):
        return False
    scale = _unit(entry).scale
    counts = (rate * fields.number(entry.get(time, 0)) * scale * n for time in _TIMES for n in (1, entry["iterations"]))
    return any(1 <= count < 1e11 and abs(count - round(count)) <= count * 2e-15 for count in counts)


FORMAT = Format("google-benchmark", recognizes_json=recognizes, read_json=read, guesses_direction=True)
