"""Reads Bencher Metric Format."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import NewRun

_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}


def recognizes(document: Any) -> bool:
    measures = [measure for benchmark in document.values() for measure in benchmark.values()]
    return any(isinstance(measure, dict) and "value" in measure for measure in measures)


def read(document: Any, source: Source) -> Iterator[NewRun]:
    """Only Bencher's built-in measures have a known unit. The bounds are not samples."""
    for name, measures in document.items():
        metrics = []
        for measure, figures in measures.items():
            slug = "-".join(measure.lower().split())
            known = slug if slug in _UNITS else measure
            metrics.append(reader.value(known, figures["value"], _UNITS.get(slug, ""), units.direction_of_name(slug)))
        if metrics:
            yield reader.run(name.removesuffix("-bencher-ignore"), metrics)


FORMAT = Format("bencher", recognizes_json=recognizes, read_json=read)
