"""Reads Bencher Metric Format: a benchmark has its measures, or a list of parameters with the measures of each."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import reader
from benchlog.importers.definition import Format, with_parameters
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun

_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}
_VALUE_AND_BOUNDS = ("value", "lower_value", "upper_value")


def recognizes(document: Any) -> bool:
    measures = (figures for given in document.values() for _, own in _variants(given) for figures in own.values())
    return any(isinstance(figures, dict) and "value" in figures for figures in measures)


def _variants(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, list):
        return [(entry.get("parameters"), entry["measures"]) for entry in given]
    return [({}, given)]


def read(document: Any, source: Source) -> Iterator[NewRun]:
    """Yield a run for each benchmark. Only the built-in measures have a known unit, and bounds are not samples."""
    for name, given in document.items():
        for parameters, measures in _variants(given):
            metrics = []
            for measure, figures in measures.items():
                slug = "-".join(measure.lower().split())
                unit = _UNITS.get(slug, "")
                known = slug if slug in _UNITS else measure
                others = [key for key in figures if key.strip().lower() not in _VALUE_AND_BOUNDS]
                if "value" in figures or not others:
                    metrics.append(reader.value(known, figures["value"], unit))
                if isinstance(given, list):
                    metrics += (reader.value(f"{known} {key}", figures[key], unit) for key in others)
                elif others:
                    source.note(f"it leaves out {', '.join(others[:5])} of the measure {measure}")
            if metrics:
                knobs = reader.texts(parameters)
                yield reader.run(with_parameters(name.removesuffix("-bencher-ignore"), knobs), metrics, knobs=knobs)


FORMAT = Format("bencher", recognizes_json=recognizes, read_json=read, guesses_direction=True)
