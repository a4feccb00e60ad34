"""Reads the JSON that `BenchmarkTools.save` writes in Julia."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source


def recognizes(document: Any) -> bool:
    return isinstance(document, list) and "BenchmarkTools" in document[0]


def read(document: Any, source: Source) -> Iterator[Reading]:
    julia = ".".join(fields.text(document[0].get("Julia", "")).split(".")[:2])
    saved = document[1]
    waiting = [([str(place + 1)] if len(saved) > 1 else [], entry) for place, entry in enumerate(saved)][::-1]
    while waiting:
        path, tagged = waiting.pop()
        kind, content = tagged[0], tagged[1]
        if kind == "BenchmarkGroup":
            waiting += [([*path, key], entry) for key, entry in content["data"].items()][::-1]
            continue
        if kind not in ("Trial", "TrialEstimate"):
            raise ValueError(f"it holds a {str(kind)[:40]}, which is no result; save what run or median returns")
        is_raw = kind == "Trial"
        time = (
            reader.samples(reader.WALL, content["times"], "ns")
            if is_raw
            else reader.value(reader.WALL, content["time"], "ns")
        )
        memory = [
            reader.value("memory", content["memory"], "B"),
            reader.value("allocations", content["allocs"], "allocs"),
        ]
        knobs = {"julia": julia} if julia else {}
        run = reader.run("/".join(path) or source.stem, [time, *memory], knobs=knobs, device="CPU")
        yield Reading(run, julia and f"julia{julia}", in_history=as_value(run))


FORMAT = Format("julia", recognizes_json=recognizes, read_json=read)
