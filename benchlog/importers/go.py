"""Reads the text that `go test -bench` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlog.importers import patterns, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.hardware import cpu_name
from benchlog.model.runs import NewRun

_NAME = re.compile(r"\s*(Benchmark(?![a-z])\S*)(.*)")
_RESULT = re.compile(r"\s*\d+\s+(\S.*)")
_FIGURE = re.compile(rf"{patterns.NUMBER}\s+([^\d\s]\S*)")
_SETTING = re.compile(r"\s*(pkg|cpu|commit|branch):\s+(.*\S)")
_END = re.compile(r"\s*(?:ok|FAIL)\s+(\S+)\s+[\d.(]")
_FAILED = re.compile(r"--- FAIL: (Benchmark\S*)")
_PROCS = re.compile(r"(.+)-(\d{1,4})")
_MAX_PROCS = 512
_METRICS = {"ns/op": reader.WALL, "MB/s": "throughput", "B/op": "memory", "allocs/op": "allocations"}


@dataclass
class _Package:
    settings: dict[str, str]
    results: dict[str, dict[tuple[str, str], list[float]]] = field(default_factory=dict)


def figures(text: str) -> list[tuple[str, float, str]]:
    """The metric, number and unit of each figure in text such as `86.9 ns/op  64 B/op`."""
    parsed = []
    for number, unit in _FIGURE.findall(text):
        is_time = unit.endswith("/op") and units.unit(unit).name == "s"
        metric = reader.WALL if is_time else _METRICS.get(unit, unit)
        parsed.append((metric, patterns.number(number), unit))
    return parsed


def read(source: Source) -> Iterator[NewRun]:
    package, name = _Package({}), ""
    for line in source.printed_lines():
        if setting := _SETTING.match(line):
            if package.results:
                yield from _runs(package, source)
                package = _Package(dict(package.settings))
            package.settings[setting[1]] = setting[2]
        elif end := _END.match(line):
            if not end[1].startswith("_/"):  # That is a path on one machine.
                package.settings.setdefault("pkg", end[1])  # Old versions name the package only here.
            yield from _runs(package, source)
            package, name = _Package({key: value for key, value in package.settings.items() if key != "pkg"}), ""
        elif failed := _FAILED.search(line):
            package.results.setdefault(failed[1], {})
            name = ""
        else:
            # What a benchmark prints comes between its name and its figures.
            rest = line
            if named := _NAME.match(line):
                name, rest = named.groups()
            result = _RESULT.match(rest) if name else None
            if result and (named or "/op" in rest) and _FIGURE.match(result[1]):
                for metric, number, unit in figures(result[1]):
                    known = units.as_given(unit)
                    package.results.setdefault(name, {}).setdefault((metric, known.name), []).append(known.of(number))
                source.count_samples(1)
                name = ""
    yield from _runs(package, source)


def _runs(package: _Package, source: Source) -> Iterator[NewRun]:
    settings = package.settings
    about = {"commit": settings.get("commit"), "ref": settings.get("branch"), "time": source.stamp, "device": "CPU"}
    about["machine"] = cpu_name(settings["cpu"]) if "cpu" in settings else None
    split = _without_procs([name for name, metrics in package.results.items() if metrics])
    procs_of: dict[str, set[str]] = {}
    for base, procs in split.values():
        procs_of.setdefault(base, set()).add(procs)
    for full_name, metrics in package.results.items():
        base, procs = split.get(full_name) or _without_procs([full_name])[full_name]
        name = f"{base}[cpu={procs or 1}]" if len(procs_of.get(base, ())) > 1 else base
        raw_metrics = (reader.samples(metric, numbers, unit) for (metric, unit), numbers in metrics.items())
        knobs = {"GOMAXPROCS": procs} if procs else {}
        yield reader.run(f"{settings['pkg']}.{name}" if "pkg" in settings else name, raw_metrics, knobs=knobs, **about)


def _without_procs(names: list[str]) -> dict[str, tuple[str, str]]:
    """Go ends a name with -GOMAXPROCS unless that is 1, and a sub-benchmark's own name can end in a number too.

    A name with no slash is a function's name, which cannot contain a dash. So its ending must be GOMAXPROCS.
    The result has each name's base and its GOMAXPROCS, or "" if the name has none.
    """
    parts = {name: (match[1], match[2]) if (match := _PROCS.fullmatch(name)) else (name, "") for name in names}
    endings = {procs for _, procs in parts.values()}
    function_endings = {procs for name, (_, procs) in parts.items() if "/" not in name}
    go_endings = function_endings or {
        ending for ending in endings if len(endings) == 1 and int(ending or 0) <= _MAX_PROCS
    }
    return {name: part if part[1] in go_endings else (name, "") for name, part in parts.items()}


FORMAT = Format("go", read_file=read)
