"""Reads Google Benchmark's JSON."""

import re
from collections.abc import Iterator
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
_NOT_COUNTERS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}


def recognizes(document: Any) -> bool:
    if not document["benchmarks"]:
        return "context" in document
    return any(key in document["benchmarks"][0] for key in ("real_time", "run_type", "error_occurred"))


def read(document: Any, source: Source) -> Iterator[Reading]:
    context = document.get("context") or {}
    about = {"time": _date(context.get("date")), "machine": reader.host(context.get("host_name")), "device": "CPU"}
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
    for key in dict.fromkeys(key for entry in entries for key in entry):
        if key.lower() not in _NOT_COUNTERS and key.lower() not in _TIMES:
            numbers = [entry[key] for entry in entries if reader.is_number(entry.get(key))]
            is_rate = bool(numbers) and all(_is_count_over_time(entry, key) for entry in entries)
            yield reader.samples(key, numbers, _RATES.get(key, ""), "higher" if is_rate else None)


def _is_count_over_time(entry: Any, key: str) -> bool:
    """Say whether a counter is a rate.

    The file does not mark a rate counter. But its figure, times the time that passed, is a whole number.
    """
    if not reader.is_number(rate := entry.get(key)) or not rate % 1 or not reader.is_number(entry.get("iterations")):
        return False
    scale = units.unit(entry.get("time_unit", "ns")).scale
    counts = (rate * fields.number(entry.get(time, 0)) * scale * n for time in _TIMES for n in (1, entry["iterations"]))
    return any(1 <= count < 1e11 and abs(count - round(count)) <= count * 2e-15 for count in counts)


def _date(text: object) -> float | None:
    """Read the file's date, if that can be done.

    Old versions write the locale's own form, which may not say which is the day.
    """
    try:
        return reader.moment(text)
    except ValueError:
        return None


FORMAT = Format("google-benchmark", recognizes_json=recognizes, read_json=read, guesses_direction=True)
