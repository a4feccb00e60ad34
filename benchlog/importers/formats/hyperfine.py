"""Reads hyperfine's JSON, in the layouts of its versions 1 and 2."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, with_parameters
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import Metric, RawMetric

_METRICS = {"time_wall_clock": reader.WALL, "memory_peak_resident": "peak_memory"}
_CPU_TIMES = ("time_cpu", "time_user", "time_system")
_Metrics = list[Metric | RawMetric | None]


def recognizes(document: Any) -> bool:
    keys = ("mean", "median", "times", "measurements", "summary")
    results = document["results"]
    if not isinstance(results, list):
        return False
    return all("command" in entry and any(key in entry for key in keys) for entry in results)


def read(document: Any, source: Source) -> Iterator[Reading]:
    if (version := fields.count(document.get("schema_version", 1))) > 2:
        raise ValueError(
            f"it has version {version} of hyperfine's format, and benchlog reads 1 and 2; upgrade benchlog"
        )
    started = reader.moment((document.get("metadata") or {}).get("start_time"))
    names = [fields.text(entry.get("name") or entry["command"] or "") for entry in document["results"]]
    uses = Counter(names)
    for name, entry in zip(names, document["results"], strict=True):
        is_version_2 = "measurements" in entry or "summary" in entry
        metrics, codes = _of_version_2(entry) if is_version_2 else _of_version_1(entry)
        if 0 in codes and any(code != 0 for code in codes):
            source.note(f"it leaves out the executions of {name} that failed")
        knobs = {}
        for key, given in (entry.get("parameters") or {}).items():
            knobs[fields.text(key)] = fields.text(given["value"] if isinstance(given, dict) else given)
        run = reader.run(with_parameters(name, knobs), metrics, knobs=knobs, device="CPU", time=started)
        plain = replace(run, benchmark=name.strip() or run.benchmark)
        if uses[name] > 1:
            yield Reading(run)
        elif all(value in name for value in knobs.values()):
            yield Reading(plain, other_names=(run.benchmark,))
        else:  # A parameter is in --prepare or --setup alone.
            yield Reading(run, other_names=(plain.benchmark,), id_source=plain)


def _of_version_1(entry: Any) -> tuple[_Metrics, list[float | None]]:
    codes = _exit_codes(entry.get("exit_codes") or ())
    metrics: _Metrics = [reader.samples(reader.WALL, _of_successes(entry.get("times") or [], codes), "s")]
    if not entry.get("times"):
        metrics = [reader.value(reader.WALL, entry["median" if "median" in entry else "mean"], "s")]
    if all(code == 0 for code in codes) and "user" in entry:
        metrics.append(reader.value("cpu_time", fields.number(entry["user"]) + fields.number(entry["system"]), "s"))
    metrics.append(reader.samples("peak_memory", _of_successes(entry.get("memory_usage_byte") or [], codes), "B"))
    return metrics, codes


def _of_version_2(entry: Any) -> tuple[_Metrics, list[float | None]]:
    """Read an entry of version 2, with the names and the statistics that version 1 gives, so that a series goes on."""
    codes = _exit_codes(execution.get("exit_code", 0) for execution in entry.get("measurements") or ())
    figures: dict[str, list[tuple[Any, Any]]] = {}
    for execution in _of_successes(entry.get("measurements") or [], codes):
        for key, figure in execution.items():
            if isinstance(figure, dict):
                figures.setdefault(key, []).append((figure["value"], figure.get("unit")))
    if not codes:
        for key, stats in entry["summary"].items():
            statistic = "mean" if key in _CPU_TIMES or "median" not in stats else "median"
            figures[key] = [(stats[statistic], stats.get("unit"))]
    metrics: dict[str, RawMetric | None] = {}
    for key, own in figures.items():
        unit = units.unit(fields.text(own[0][1] or ("s" if key.startswith("time_") else "")))
        metrics[key] = reader.samples(_METRICS.get(key, key), (unit.of(fields.number(n)) for n, _ in own), unit.name)
    means = {key: fmean(raw.samples) for key in _CPU_TIMES if (raw := metrics.pop(key, None))}
    cpu = reader.value("cpu_time", means.get("time_cpu", sum(means.values())), "s") if means else None
    return [metrics.pop("time_wall_clock", None), cpu, *metrics.values()], codes


def _exit_codes(written: Iterable[object]) -> list[float | None]:
    """List the exit status of each execution. A command that a signal ended has none."""
    return [None if code is None else fields.number(code) for code in written]


def _of_successes(numbers: Any, exit_codes: list[float | None]) -> Any:
    """Leave out the executions that failed. Old versions of hyperfine write no exit codes."""
    if not exit_codes or not numbers:
        return numbers
    if len(numbers) != len(exit_codes):
        raise ValueError("a command has more or fewer exit codes than samples; import it as the tool wrote it")
    return [number for number, code in zip(numbers, exit_codes, strict=True) if code == 0]


FORMAT = Format("hyperfine", recognizes_json=recognizes, read_json=read)
