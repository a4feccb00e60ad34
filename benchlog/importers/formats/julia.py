"""Reads the JSON that `BenchmarkTools.save` writes in Julia."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source
from benchlog.model.runs import Metric, RawMetric


def recognizes(document: Any) -> bool:
    return isinstance(document, list) and "BenchmarkTools" in document[0]


def read(document: Any, source: Source) -> Iterator[Reading]:
    julia = ".".join(fields.text(document[0].get("Julia", "")).split(".")[:2])
    saved = document[1]
    waiting = [([str(number)], entry) for number, entry in enumerate(saved, 1)][::-1]
    if len(waiting) == 1:
        waiting[0][0].clear()  # What was saved alone needs no number in its name.
    while waiting:
        path, tagged = waiting.pop()
        kind, content = tagged[0], tagged[1]
        if kind == "BenchmarkGroup":
            waiting += [([*path, key], entry) for key, entry in content["data"].items()][::-1]
            continue
        if kind not in ("Trial", "TrialEstimate"):
            raise ValueError(f"it holds a {str(kind)[:40]}, which is no result; save what run or median returns")
        metrics: list[Metric | RawMetric | None] = []
        if kind == "Trial":
            metrics.append(reader.samples(reader.WALL, content["times"], "ns"))
        else:
            metrics.append(reader.value(reader.WALL, content["time"], "ns"))
        metrics.append(reader.value("memory", content["memory"], "B"))
        metrics.append(reader.value("allocations", content["allocs"], "allocs"))
        knobs = {"julia": julia} if julia else {}
        run = reader.run("/".join(path) or source.stem, metrics, knobs=knobs, device="CPU")
        yield Reading(run, julia and f"julia{julia}", in_history=as_value(run))


FORMAT = Format("julia", recognizes_json=recognizes, read_json=read)
