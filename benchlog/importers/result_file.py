"""Reads the file of results that a suite's command writes."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.importers import detection, fields, patterns, reader
from benchlog.importers.patterns import Sample
from benchlog.importers.source import open_source
from benchlog.model import directions, units
from benchlog.model.runs import usual_unit, values_of

_WITH_UNIT = re.compile(rf"\s*{patterns.NUMBER}\s*(\S.*?)?\s*")
_SHAPE = 'write JSON such as {"step_wall": "12.5 ms", "tokens": [39.8, 40.1]}'


def samples(path: Path) -> Iterator[Sample]:
    """Yield the samples in a result file. Another tool's benchmarks become metrics, each named after its benchmark."""
    with open_source(str(path)) as source:
        try:
            runs = list(detection.read(source))
        except BenchlogError:
            if source.format or not source.start().startswith("{"):
                raise
        else:
            for run in runs:
                for metric in run.metrics:
                    name = f"{run.benchmark} {metric.name}"
                    yield from (Sample(name, value, metric.unit, metric.better) for value in values_of(metric))
            if failed := [run.benchmark for run in runs if run.status != "ok"]:
                raise BenchlogError(f"its results say that {', '.join(failed[:3])} failed.")
            return
        for line, document in source.json_documents():
            try:
                yield from _samples(document)
            except ValueError as error:
                raise source.error(str(error), line) from None


def _samples(document: object) -> Iterator[Sample]:
    if not isinstance(document, dict):
        raise ValueError(_SHAPE)
    for name, given in document.items():
        about = given if isinstance(given, dict) else {"value": given}
        values = about.get("samples", about.get("value"))
        default_unit = fields.text(about.get("unit", usual_unit(name)))
        for value in reader.as_list(values):
            match = _WITH_UNIT.fullmatch(fields.text(value) if isinstance(value, str) else "")
            unit = units.unit(match[2] if match and match[2] else default_unit)
            try:
                number = fields.number(unit.of(patterns.number(match[1]) if match else fields.number(value)))
            except ValueError:
                raise ValueError(f'"{name}" is not a finite number; {_SHAPE}') from None
            if about.get("better", "lower") not in ("lower", "higher"):
                raise ValueError(f'"better" of "{name}" is wrong; write lower or higher')
            better = about.get("better") or directions.of(name, unit.name)
            yield Sample(fields.text(name), number, unit.name, better)
