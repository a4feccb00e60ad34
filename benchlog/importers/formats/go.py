"""Reads what `go test -bench` prints, as text or with `-json`."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from benchlog.importers import fields, patterns, reader
from benchlog.importers.definition import Format, InHistory, Reading
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.machine_names import cpu_name
from benchlog.model.runs import Better
from benchlog.model.text import storable

PROCS = "GOMAXPROCS"
_NAME = re.compile(r"\s*(Benchmark(?![a-z])\S*)(.*)")
_NAME_AFTER_OUTPUT = re.compile(r"(Benchmark(?![a-z])\S*+)( *+\t *+\d++\t.*)")
_FIGURE = re.compile(rf"(?:{patterns.NUMBER}|(?<!\S)(?:NaN|[-+]Inf))\s+([^\d\s]\S*|\d[\d.]*+[^\d\s.]\S*)")
_RESULT = re.compile(r"\s*\d+\s+(\S.*)")
_RESULT_AFTER_OUTPUT = re.compile(r"\d(?:\t *| +(?=[\d.]+ ns/op))(?=[-+\d])")
_SETTING = re.compile(r"\s*(pkg|cpu|commit|branch):\s+(.*\S)")
_DIRECTION = re.compile(r"\s*Unit\s+(\S+)\s(?:.*\s)?better=(higher|lower)\b")
_END = re.compile(r"\s*(ok|FAIL)\s+(\S+)\s+[\d.(\[]")
_OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
_CRASH = re.compile(r"(?:^|\t)(?:panic: |fatal error: |signal: |exit status \d|\*\*\* Test killed)")
_FRAME = re.compile(r"\S*\.(Benchmark(?![a-z])\w*)[.(]\S")
_PROCS = re.compile(r"(.+)-(\d{1,4})")
_EVENT = re.compile(r'"Action"\s*:\s*"(start|run|output|build-output)"')
_MAX_PROCS = 512
_METRICS = {"ns/op": reader.WALL, "MB/s": "throughput", "B/op": "memory", "allocs/op": "allocations"}
_Figure = tuple[str, float, str]


@dataclass
class _Package:
    settings: dict[str, str]
    results: dict[str, dict[tuple[str, str], list[float]]] = field(default_factory=dict)
    """By benchmark, and then by metric and unit as printed."""
    failed: set[str] = field(default_factory=set)


def figures(text: str) -> list[_Figure]:
    """Return the metric, number and unit of each figure in text such as `86.9 ns/op  64 B/op`. One may be NaN."""
    parsed: list[_Figure] = []
    for number, unit in _FIGURE.findall(text):
        is_time = unit.endswith("/op") and units.unit(unit).name == "s"
        metric = unit if is_time else _METRICS.get(unit, unit)
        if is_time and all(earlier != reader.WALL for earlier, _, _ in parsed):
            metric = reader.WALL
        parsed.append((metric, patterns.number(number), unit))
    return parsed


def read(source: Source) -> Iterator[Reading]:
    output = _Output(source)
    output.read(source.printed_lines())
    return output.readings(source.stamp)


def read_events(source: Source) -> Iterator[Reading]:
    """Read the output of `go test -json`.

    Packages run side by side, and one line of output may come in several events.
    """
    texts: dict[str, list[str]] = {}
    started = None
    for event in chain.from_iterable(map(reader.as_list, source.embedded_json())):
        if isinstance(event, dict) and event.get("Action") == "output":
            texts.setdefault(fields.text(event.get("Package", "")), []).append(event["Output"])
            started = started or reader.moment(event.get("Time"))
    output = _Output(source)
    for name, pieces in texts.items():
        text = storable("".join(pieces))
        output.read([f"pkg: {name}", *(line[:2000] for line in text.splitlines())])
    if not (readings := list(output.readings(started))):
        raise ValueError("it is the output of go test, and holds no benchmark; give go test the option -bench")
    return iter(readings)


class _Output:
    """A benchmark's own output comes before its name, or between its name and its figures."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._packages = [_Package({})]
        self._directions: dict[str, Better] = {}
        self._name = ""
        """Of the benchmark that has begun, and has no result yet."""
        self._candidate: list[_Figure] = []
        """Figures with no time, which may yet turn out to be the benchmark's own output."""
        self._is_announced = False
        """With -v a name stands alone first, and comes again with its result."""
        self._has_crashed = False

    def read(self, lines: Iterable[str]) -> None:
        for line in lines:
            if setting := _SETTING.match(line):
                self._set(setting[1], setting[2])
            elif direction := _DIRECTION.match(line):
                self._directions[direction[1]] = "higher" if direction[2] == "higher" else "lower"
            elif end := _END.match(line):
                self._end_package(end[2], has_failed=end[1] == "FAIL")
            elif outcome := _OUTCOME.search(line):
                self._end_benchmark()
                if outcome[1] == "FAIL":
                    self._fail(outcome[2])
            elif self._has_crashed and (frame := _FRAME.match(line)):
                self._fail(frame[1])
            else:
                self._read_result(line)
        self._end_benchmark()

    def _set(self, key: str, value: str) -> None:
        self._end_benchmark()
        if self._packages[-1].results:
            self._packages.append(_Package(dict(self._packages[-1].settings)))
        self._packages[-1].settings[key] = value

    def _end_package(self, name: str, has_failed: bool) -> None:
        self._end_benchmark()
        package, self._has_crashed = self._packages[-1], False
        if not name.startswith("_/"):  # That is a path on one machine.
            package.settings.setdefault("pkg", name)  # Old versions name the package only here.
        if has_failed and not package.failed:
            self._source.note(f"the package {name} failed, so some of its benchmarks may not have run")
        self._packages.append(_Package({key: value for key, value in package.settings.items() if key != "pkg"}))

    def _read_result(self, line: str) -> None:
        rest = line
        if named := _NAME.match(line) or _NAME_AFTER_OUTPUT.search(line):
            if self._is_announced and named[1].startswith(self._name):
                self._candidate = []
            self._end_benchmark()
            self._name, rest = named.groups()
            self._is_announced = not rest
        if _CRASH.search(rest):
            if self._name not in ("", "Benchmark") and not self._candidate:
                self._fail(self._name)
            else:
                self._has_crashed = not line.startswith("exit")  # Go had not printed its name. The stack has it.
            self._end_benchmark()
        elif self._name and (text := _figures_text(rest, is_on_own_line=not named)):
            self._candidate = figures(text)
            if "/op" in text:
                self._end_benchmark()

    def _end_benchmark(self) -> None:
        for metric, number, unit in self._candidate:
            if math.isfinite(number):
                self._packages[-1].results.setdefault(self._name, {}).setdefault((metric, unit), []).append(number)
            else:
                self._source.note(f"it leaves out a figure in {unit} of {self._name}, which is not a finite number")
        self._source.count_samples(bool(self._candidate))
        self._name, self._candidate = "", []

    def _fail(self, name: str) -> None:
        self._packages[-1].results.setdefault(name, {})
        self._packages[-1].failed.add(name)
        self._has_crashed = False

    def readings(self, time: float | None) -> Iterator[Reading]:
        self._source.stated_directions.update(_METRICS.get(unit, unit) for unit in self._directions)
        for package in self._packages:
            yield from _readings(package, self._directions, time)


def _figures_text(rest: str, is_on_own_line: bool) -> str:
    """Return the figures that end a line, after the count of iterations."""
    if (result := _RESULT.match(rest)) and _FIGURE.match(result[1]):
        is_sure = not is_on_own_line or "/op" in rest
        if is_sure or ("\t" in rest and not _FIGURE.sub("", result[1]).strip()):
            return result[1]
    for count in _RESULT_AFTER_OUTPUT.finditer(rest):
        if not _FIGURE.sub("", text := rest[count.end() :]).strip():
            return text
    return ""


def _readings(package: _Package, directions: dict[str, Better], time: float | None) -> Iterator[Reading]:
    settings = package.settings
    about = {"commit": settings.get("commit"), "ref": settings.get("branch"), "time": time, "device": "CPU"}
    about["machine"] = cpu_name(settings["cpu"]) if "cpu" in settings else None
    prefix = f"{settings['pkg']}." if "pkg" in settings else ""
    split = _without_procs([name for name, metrics in package.results.items() if metrics])
    procs_of: dict[str, set[str]] = {}
    for base, procs in split.values():
        procs_of.setdefault(base, set()).add(procs)
    usual_procs = max((procs for _, procs in split.values()), default="")
    for full_name, printed in package.results.items():
        base, procs = split.get(full_name) or _without_procs([full_name])[full_name]
        count = procs or (usual_procs if not printed else "") or "1"  # Go leaves it out of some failures.
        names = [base, f"{base}[cpu={count}]"]
        if len(procs_of.get(base, ())) > 1:
            names.reverse()
        samples: dict[tuple[str, str, Better | None], list[float]] = {}
        for (metric, unit), numbers in printed.items():
            known = units.as_given(unit)
            samples.setdefault((metric, known.name, directions.get(unit)), []).extend(map(known.of, numbers))
        metrics = [reader.samples(name, numbers, unit, better) for (name, unit, better), numbers in samples.items()]
        run = reader.run(prefix + names[0], metrics, knobs={PROCS: count}, **about)
        id_metrics = tuple(metric for metric in run.metrics if not metric.name[0].isdigit())
        id_source = replace(run, knobs={PROCS: procs} if procs else {}, metrics=id_metrics)
        if full_name in package.failed:
            run = replace(run, status="failed")
        kept = {metric.name: metric for metric in run.metrics}
        in_history = tuple(InHistory(name, kept) for name in (f"{base} ({settings.get('pkg')})", base))
        yield Reading(run, f"cpu{count}", (prefix + names[1],), in_history, id_source)


def _without_procs(names: list[str]) -> dict[str, tuple[str, str]]:
    """Go ends a name with -GOMAXPROCS unless that is 1, and a sub-benchmark's own name can end in a number too.

    A name with no slash is a function's name, which cannot contain a dash. So its ending must be GOMAXPROCS.
    The result has each name's base and its GOMAXPROCS, or "" if the name has none.
    """
    parts = {name: (name, "") for name in names}
    parts |= {match[0]: (match[1], match[2]) for match in map(_PROCS.fullmatch, names) if match}
    endings = {procs for _, procs in parts.values()}
    go_endings = {procs for name, (_, procs) in parts.items() if "/" not in name}
    if not go_endings and len(endings) == 1:
        go_endings = {ending for ending in endings if int(ending or 0) <= _MAX_PROCS}
    return {name: (name, "") for name in names} | {name: part for name, part in parts.items() if part[1] in go_endings}


def recognizes_events(source: Source) -> bool:
    return bool(_EVENT.search(source.start()))


FORMAT = Format("go", read_file=read, marks=("Benchmark",), guesses_direction=True)
JSON_FORMAT = Format("go-json", recognizes_file=recognizes_events, read_file=read_events, guesses_direction=True)
