"""Reads the text that `cargo bench` prints, from libtest and from criterion."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from benchlog.importers import patterns, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import Metric, RawMetric, values_of

_NUMBER = patterns.NUMBER
_TEST = re.compile(r"\s*test (\S.*?) +\.\.\. ?(.*)")
_BENCH = re.compile(rf"bench:\s+{_NUMBER} (\S+)(?:.*= {_NUMBER} (\S+))?")
_ESTIMATE = re.compile(rf"(time|thrpt):\s+\[ *{_NUMBER} +\S+ +{_NUMBER} +(\S+) +{_NUMBER} +\S+ *\]")
_BINARY = re.compile(r"\s*Running .*?([\w-]+)-[0-9a-f]{16}")
_BEGUN = re.compile(r"Benchmarking (.*?)(?:: (?:Warming up|Collecting|Analyzing).*)?")
_PANIC = re.compile(r"thread '.*panicked at|\(signal: \d")
_RATE = re.compile(r"([KMGT]?)(i?)(B|elem)/s")
_Metrics = dict[str, Metric | RawMetric]


def read(source: Source) -> Iterator[Reading]:
    benchmarks: dict[tuple[str, str], _Metrics] = defaultdict(dict)
    binary = test = begun = previous_line = ""
    current: _Metrics = {}
    has_unplaced_panic = has_failure = False
    for line in source.printed_lines():
        rest = line
        if named := _TEST.match(line):
            test, rest = named.groups()
            source.count_samples(1)
        if running := _BINARY.match(line):
            binary, test, begun = running[1], "", ""
        elif test and (bench := _BENCH.search(rest)):
            current = _add(benchmarks[test, binary], patterns.number(bench[1]), bench[2])
            if bench[3]:
                current["throughput"] = _rate(patterns.number(bench[3]), bench[4])
            test = begun = ""
        elif (test and rest.endswith("FAILED")) or _PANIC.search(rest):
            if test or begun:
                benchmarks.setdefault((test or begun, binary), {})
            has_failure, has_unplaced_panic = has_failure or bool(test or begun), not (test or begun)
            test = begun = ""
        elif test and (rest == "ok" or rest.startswith("ignored")):
            test = ""
        elif estimate := _ESTIMATE.search(line):
            # The middle figure is the estimate, and the others are its bounds. A long name has a line of its own.
            if estimate[1] == "time":
                name = line[: estimate.start()].strip() or previous_line
                if begun and name.endswith(begun):  # It may follow the benchmark's own output.
                    name = begun
                current, begun = _add(benchmarks[name, binary], patterns.number(estimate[3]), estimate[4]), ""
            else:
                current["throughput"] = _rate(patterns.number(estimate[3]), estimate[4])
        elif starting := _BEGUN.fullmatch(line.strip()):
            begun = previous_line = starting[1]
        elif line.strip():
            previous_line = line.strip()
    if benchmarks and has_unplaced_panic and not has_failure:
        source.note("the program panicked between two benchmarks, so some may not have run")
    binaries = Counter(name for name, _ in benchmarks)
    for (name, own_binary), metrics in benchmarks.items():
        long_name = f"{own_binary}::{name}"
        run = reader.run(long_name if binaries[name] > 1 else name, metrics.values(), time=source.stamp, device="CPU")
        if binaries[name] > 1:
            yield Reading(run)
        else:
            yield Reading(run, other_names=(long_name,), in_history=as_value(run))


def _add(metrics: _Metrics, number: float, unit: str) -> _Metrics:
    """Add a result to a benchmark's metrics. A benchmark that comes again has another sample."""
    new = reader.value(reader.WALL if units.unit(unit).name == "s" else unit, number, unit)
    if old := metrics.get(new.name):
        metrics[new.name] = reader.samples(new.name, [*values_of(old), new.value], new.unit) or new
    else:
        metrics[new.name] = new
    return metrics


def _rate(number: float, unit: str) -> Metric:
    """Make the metric of a throughput, less the prefix that criterion picks. Bytes become MB/s, as in libtest."""
    if match := _RATE.fullmatch(unit):
        prefix, is_binary, counted = match.groups()
        base = 1024 if is_binary else 1000
        number *= base ** ["", "K", "M", "G", "T"].index(prefix)
        number, unit = (number / 1e6, "MB/s") if counted == "B" else (number, "elem/s")
    return reader.value("throughput", number, unit)


FORMAT = Format("cargo", read_file=read, marks=("bench:", "time:", "... FAILED", "panicked at"), guesses_direction=True)
