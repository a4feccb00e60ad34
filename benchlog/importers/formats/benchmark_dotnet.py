"""Reads BenchmarkDotNet's JSON."""

import re
from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, as_value, with_parameters
from benchlog.importers.source import Source
from benchlog.model.machine_names import cpu_name
from benchlog.model.runs import Metric

OF_MEASURING = re.compile(
    r"(?!Runtime).*(Count|Time|Error|Factor|Variance|Overhead|OutlierMode|Strategy|PowerPlanMode)|Job", re.I
)
"""A job's settings that say how long to measure, and not what."""
_JOB = re.compile(r": [^(\[]*\((.*?)\)(?: \[|$)")
_SETTING = re.compile(r"(?:^|, )(\w+)=(.*?)(?=, \w+=|$)")


def recognizes(document: Any) -> bool:
    return "HostEnvironmentInfo" in document and isinstance(document["Benchmarks"], list)


def read(document: Any, source: Source) -> Iterator[Reading]:
    host = document["HostEnvironmentInfo"] or {}
    named = host.get("ProcessorName")
    model = fields.text((named["Value"] if isinstance(named, dict) else named) or "")  # Old versions wrap it.
    machine = cpu_name(model, host.get("LogicalCoreCount")) if model else ""
    names: set[str] = set()
    for entry in document["Benchmarks"]:
        job = _JOB.search(fields.text(entry.get("DisplayInfo") or ""))
        settings = _SETTING.findall(job[1]) if job else []
        knobs = {key: value for key, value in settings if not OF_MEASURING.fullmatch(key)}
        plain = fields.text(entry.get("FullName") or _full_name(entry))
        if (name := with_parameters(plain, knobs)) in names:
            source.note(f"{name} comes several times, with jobs that differ only in how they measure")
        names.add(name)
        run = reader.run(name, _metrics(entry), knobs=knobs, machine=machine, device="CPU")
        yield Reading(run, in_history=as_value(run, plain))


def _full_name(entry: Any) -> str:
    name = ".".join(filter(None, (entry.get("Namespace"), entry.get("Type"), entry["Method"])))
    parameters = (entry.get("Parameters") or "").replace("=", ": ").replace("&", ", ")
    return f"{name}({parameters})" if parameters else name


def _metrics(entry: Any) -> Iterator[Metric]:
    """Yield a benchmark's metrics. A benchmark that threw has no statistics."""
    if not (stats := entry["Statistics"]):
        return
    yield reader.summary(reader.WALL, stats["Mean"], "ns", stats.get("OriginalValues") or (), stats.get("N", 1))
    memory = entry.get("Memory") or {}
    allocated = memory.get("BytesAllocatedPerOperation")
    if allocated is not None and (operations := fields.count(memory.get("TotalOperations", 0))):
        yield reader.value("memory", allocated, "B")
        for generation in range(3):
            # As the tool's own table has it. The plain count depends on how many operations it chose to run.
            share = fields.number(memory.get(f"Gen{generation}Collections", 0)) / operations
            yield collections(generation, 1000 * share)


def collections(generation: int, number: object) -> Metric:
    return reader.value(f"gen{generation}_collections", number, "collections/1000 ops")


FORMAT = Format("benchmarkdotnet", recognizes_json=recognizes, read_json=read)
