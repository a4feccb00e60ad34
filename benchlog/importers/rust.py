"""Reads the text that `cargo bench` prints, from libtest and from criterion."""

import re
from collections import Counter
from collections.abc import Iterator

from benchlog.importers import patterns, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.metrics import Metric, RawMetric, values_of
from benchlog.model.runs import NewRun

_N = patterns.NUMBER
_TEST = re.compile(r"\s*test (\S.*?) +\.\.\. ?(.*)")
_BENCH = re.compile(rf"\s*bench:\s+{_N} (\S+)(?:.*= {_N} (\S+))?")
_ESTIMATE = re.compile(rf"(time|thrpt):\s+\[{_N} \S+ {_N} (\S+) {_N} \S+\]")
_BINARY = re.compile(r"\s*Running .*?([\w-]+)-[0-9a-f]{16}")
_RATE = re.compile(r"([KMGT]?)(i?)(B|elem)/s")


def read(source: Source) -> Iterator[NewRun]:
    found: dict[tuple[str, str], dict[str, Metric | RawMetric]] = {}
    binary = test = last = ""
    current: dict[str, Metric | RawMetric] = {}
    for line in source.printed_lines():
        test, rest = named.groups() if (named := _TEST.match(line)) else (test, line)
        if running := _BINARY.match(line):
            binary = running[1]
        elif test and (bench := _BENCH.match(rest)):
            current = _add(found, (test, binary), patterns.number(bench[1]), bench[2])
            if bench[3]:
                current["throughput"] = _rate(patterns.number(bench[3]), bench[4])
            test = ""
        elif estimate := _ESTIMATE.search(line):
            # The middle figure is the estimate, and the others are its bounds. A long name has a line of its own.
            if estimate[1] == "time":
                name = line[: estimate.start()].strip() or last
                current = _add(found, (name, binary), patterns.number(estimate[3]), estimate[4])
            else:
                current["throughput"] = _rate(patterns.number(estimate[3]), estimate[4])
        elif line.strip():
            last = re.sub(r"^Benchmarking (.*): Analyzing$", r"\1", line.strip())
        source.count_samples(bool(named))
    binaries = Counter(name for name, _ in found)
    for (name, own), metrics in found.items():
        yield reader.run(
            f"{own}::{name}" if binaries[name] > 1 else name, metrics.values(), time=source.stamp, device="CPU"
        )


def _add(
    found: dict[tuple[str, str], dict[str, Metric | RawMetric]], key: tuple[str, str], number: float, unit: str
) -> dict[str, Metric | RawMetric]:
    """A benchmark that comes again has another sample."""
    metrics = found.setdefault(key, {})
    new = reader.value(reader.WALL if units.unit(unit).name == "s" else unit, number, unit)
    old = metrics.get(new.name)
    metrics[new.name] = (old and reader.samples(new.name, [*values_of(old), new.value], new.unit)) or new
    return metrics


def _rate(number: float, unit: str) -> Metric:
    """criterion picks a prefix to suit each figure, which would split the series."""
    if found := _RATE.fullmatch(unit):
        number *= (1024 if found[2] else 1000) ** " KMGT".index(found[1] or " ")
        number, unit = (number / 1e6, "MB/s") if found[3] == "B" else (number, "elem/s")
    return reader.value("throughput", number, unit)


FORMAT = Format("cargo", read_file=read)
