"""Reads the tools that print a line for each result: benchmark.js, Luau, Dart, Ruby and `console.time`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchlog.importers import patterns, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.text import listed

_NUMBER = patterns.NUMBER
_BENCHMARK_JS = re.compile(rf"\s*(.+) x {_NUMBER} (ops/sec) \S+% \(\d+ runs? sampled\)")
_THREW = re.compile(r"\s*([^:]+):(?: (?:\w*Error|message:).*)?")
_LUAU = re.compile(rf"\s*SUCCESS: (\S.*?) *: +{_NUMBER} ?(\w+) \+/- +\S+ on ([^\s,]+).*")
_LUAU_FAILED = re.compile(r"\s*FAILED: +'(.+)' on '(?:.*[/\\])?(.+)'")
_DART = re.compile(rf"\s*(.+)\(RunTime\): {_NUMBER} (us)\.")
_RUBY_HEADER = re.compile(r"\s*user +system +total +real")
_RUBY = re.compile(r"(.*?)(?: +-?\d+\.\d+){3} +\( *(\d+\.\d+)\)")
_TIMER = re.compile(rf"\s*(.+): {_NUMBER} ?(ms|s)( - timer ended)?")
_LONG_TIMER = re.compile(r"\s*(.+): ((?:\d{1,4}:){1,2}\d\d\.\d+) \((?:h:m)?m:ss\.mmm\)")
_METRICS = {"s": reader.WALL, "ops/sec": "throughput"}


class _Result(NamedTuple):
    name: str
    number: float | None
    """None if the benchmark failed."""
    unit: str = "s"


def _benchmark_js(source: Source) -> Iterator[_Result]:
    """Yield the results of benchmark.js. A benchmark that threw has its name and a colon, as has many a heading."""
    doubtful = []
    has_results = False
    for line in source.printed_lines():
        if result := _BENCHMARK_JS.fullmatch(line):
            has_results = True
            yield _Result(result[1], patterns.number(result[2]), result[3])
        elif threw := _THREW.fullmatch(line):
            doubtful.append(threw[1])
    if has_results and doubtful:
        source.note(f"it has no figure for {listed(doubtful)}; benchmark.js prints a name so if the benchmark threw")


def _luau(source: Source) -> Iterator[_Result]:
    def named(name: str, vm: str) -> str:
        return name if vm.removesuffix(".exe") == "luau" else f"{name}[vm={vm}]"

    for line in source.printed_lines():
        if result := _LUAU.fullmatch(line):
            yield _Result(named(result[1], result[4]), patterns.number(result[2]), result[3])
        elif failed := _LUAU_FAILED.fullmatch(line):
            yield _Result(named(failed[1], failed[2]), None)


def _dart(source: Source) -> Iterator[_Result]:
    for line in source.printed_lines():
        if result := _DART.fullmatch(line):
            yield _Result(result[1], patterns.number(result[2]), result[3])


def _ruby(source: Source) -> Iterator[_Result]:
    """Yield the results of Ruby's Benchmark.

    A rehearsal has no header, and is left out. A report's own output may stand between its label and its times.
    """
    is_in_table, label = False, ""
    for line in source.printed_lines():
        if _RUBY_HEADER.fullmatch(line) or line.startswith("Rehearsal -"):
            is_in_table, label = not line.startswith("Rehearsal"), ""
        elif is_in_table and line.endswith(")") and (result := _RUBY.fullmatch(line)):
            yield _Result(result[1].strip() or label or source.stem, float(result[2]))
            label = ""
        elif is_in_table and not label:
            label = line.strip().partition("  ")[0]


def _console_time(source: Source) -> Iterator[_Result]:
    """Yield the results of `console.time`.

    Node's "name: 1.2s" could be any program's, so that counts only if the user has named the format.
    """
    for line in source.printed_lines():
        if (result := _TIMER.fullmatch(line)) and (result[4] or source.given.format):
            yield _Result(result[1], patterns.number(result[2]), result[3])
        elif source.given.format and (long := _LONG_TIMER.fullmatch(line)):
            yield _Result(long[1], sum(float(part) * 60**at for at, part in enumerate(long[2].split(":")[::-1])))


def _format(name: str, results: Callable[[Source], Iterator[_Result]], *marks: str) -> Format:
    def read(source: Source) -> Iterator[Reading]:
        """Yield a run for each benchmark in the text. A benchmark that comes again has another sample."""
        figures: dict[str, dict[str, list[float]]] = {}
        for result in results(source):
            source.count_samples(1)
            own = figures.setdefault(result.name.strip(), {})
            if result.number is not None:
                unit = units.as_given(result.unit)
                own.setdefault(unit.name, []).append(unit.of(result.number))
        for benchmark, own in figures.items():
            metrics = (reader.samples(_METRICS.get(unit, unit), numbers, unit) for unit, numbers in own.items())
            run = reader.run(benchmark, metrics, time=source.stamp, device="CPU")
            yield Reading(run, in_history=as_value(run))

    return Format(name, read_file=read, marks=marks)


FORMATS = [
    _format("benchmark.js", _benchmark_js, " sampled)"),
    _format("luau", _luau, "SUCCESS: ", "FAILED: "),
    _format("dart", _dart, "(RunTime): "),
    _format("ruby", _ruby, " real"),
    _format("console.time", _console_time, " - timer ended"),
]
