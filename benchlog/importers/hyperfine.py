"""Reads hyperfine's JSON."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.metrics import Metric, RawMetric
from benchlog.model.runs import NewRun


def recognizes(document: Any) -> bool:
    return isinstance(document.get("results"), list) and all("command" in entry for entry in document["results"])


def read(document: Any, source: Source) -> Iterator[NewRun]:
    commands = [entry["command"] for entry in document["results"]]
    for entry in document["results"]:
        codes = [None if code is None else fields.number(code) for code in entry.get("exit_codes") or ()]
        metrics: list[Metric | RawMetric | None]
        metrics = [reader.samples(reader.WALL, _of_successes(entry.get("times") or [], codes), "s")]
        if not entry.get("times"):
            metrics = [reader.value(reader.WALL, entry["median" if "median" in entry else "mean"], "s")]
        if all(code == 0 for code in codes) and "user" in entry:
            metrics.append(reader.value("cpu_time", fields.number(entry["user"]) + fields.number(entry["system"]), "s"))
        metrics.append(reader.samples("peak_memory", _of_successes(entry.get("memory_usage_byte") or [], codes), "B"))
        knobs = {fields.text(name): fields.text(value) for name, value in (entry.get("parameters") or {}).items()}
        name = fields.text(entry["command"] or "")
        if knobs and commands.count(name) > 1:  # The parameters are in --prepare or --setup alone.
            name += f"[{','.join(f'{key}={value}' for key, value in knobs.items())}]"
        yield reader.run(name, metrics, knobs=knobs, device="CPU")


def _of_successes(numbers: Any, exit_codes: list[float | None]) -> Any:
    """Leave out the executions that failed. Old versions of hyperfine write no exit codes."""
    if not exit_codes or not numbers:
        return numbers
    if len(numbers) != len(exit_codes):
        raise ValueError("a command has more or fewer exit codes than samples; import it as the tool wrote it")
    return [number for number, code in zip(numbers, exit_codes, strict=True) if code == 0]


FORMAT = Format("hyperfine", recognizes_json=recognizes, read_json=read)
