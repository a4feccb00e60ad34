"""Reads hyperfine's JSON."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.metrics import Metric, RawMetric
from benchlog.model.runs import NewRun


def recognizes(document: Any) -> bool:
    return isinstance(document.get("results"), list) and all("command" in each for each in document["results"])


def read(document: Any, source: Source) -> Iterator[NewRun]:
    commands = [entry["command"] for entry in document["results"]]
    for entry in document["results"]:
        codes = [None if code is None else fields.number(code) for code in entry.get("exit_codes") or ()]

        def of_successes(numbers: Any, codes: Any = codes) -> list[Any]:
            return (
                [each for each, code in zip(numbers, codes, strict=True) if code == 0] if codes and numbers else numbers
            )

        metrics: list[Metric | RawMetric | None]
        metrics = [reader.samples(reader.WALL, of_successes(entry.get("times") or []), "s")]
        if not entry.get("times"):
            metrics = [reader.value(reader.WALL, entry["median" if "median" in entry else "mean"], "s")]
        if all(code == 0 for code in codes) and "user" in entry:
            metrics.append(reader.value("cpu_time", fields.number(entry["user"]) + fields.number(entry["system"]), "s"))
        metrics.append(reader.samples("peak_memory", of_successes(entry.get("memory_usage_byte") or []), "B"))
        knobs = {fields.text(name): fields.text(each) for name, each in (entry.get("parameters") or {}).items()}
        name = fields.text(entry["command"] or "")
        if knobs and commands.count(name) > 1:  # The parameters are in --prepare or --setup alone.
            name += f"[{','.join(f'{key}={each}' for key, each in knobs.items())}]"
        yield reader.run(name, metrics, knobs=knobs, device="CPU")


FORMAT = Format("hyperfine", recognizes_json=recognizes, read_json=read)
