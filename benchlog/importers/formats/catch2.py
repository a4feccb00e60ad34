"""Reads the tables of benchmarks that Catch2 prints, in its versions 2 and 3."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlog.importers import patterns, reader
from benchlog.importers.definition import Format, Reading, as_value
from benchlog.importers.source import Source
from benchlog.model.runs import Metric

_TIME = r"([-+]?\d[\d.,]*(?:e[-+]?\d+)?) (ns|us|ms|s|m)"
_HEADER = re.compile(r"benchmark name +samples +iterations +(estimated|est run time|mean)")
_COUNTS = re.compile(rf" (\d+) +\d+ +{_TIME}$")
_ESTIMATES = re.compile(rf" {_TIME} +{_TIME} +{_TIME}$")
_RULE = re.compile(r"-{20,}")
_FAILED = " Benchmark failed"


@dataclass
class _Row:
    test_case: str
    name: list[str] = field(default_factory=list)
    """A long name is wrapped over several lines, before or beside its figures."""
    samples: int = 0
    mean: Metric | None = None


def read(source: Source) -> Iterator[Reading]:
    """Yield a run for each row of Catch2's tables.

    Only a name that several test cases use gets its test case as a prefix.
    """
    rows = [(" ".join(row.name), row) for row in _rows(source)]
    uses, numbers = Counter(name for name, _ in rows), Counter[str]()
    for name, row in rows:
        source.count_samples(1)
        long_name = f"{row.test_case}/{name}"
        numbers[long_name] += 1
        if numbers[long_name] > 1:
            source.note(f'"{name}" comes several times in one test case, so the later ones are numbered')
            long_name += f" #{numbers[long_name]}"
        run = reader.run(long_name if uses[name] > 1 else name, [row.mean], time=source.stamp, device="CPU")
        yield Reading(run) if uses[name] > 1 else Reading(run, other_names=(long_name,), in_history=as_value(run))


def _rows(source: Source) -> Iterator[_Row]:
    """Yield the rows of the tables.

    A test case's name stands between two rules, and a table lasts until the next rule.
    """
    test_case, last_column = "", ""
    since_rule: list[str] = []
    row: _Row | None = None
    for line in source.printed_lines():
        if header := _HEADER.match(line):
            last_column, since_rule = header[1], ["header"]
        elif _RULE.fullmatch(line) or line.startswith("=" * 20):
            if row and row.samples:
                yield row
            is_table = since_rule[:1] == ["header"]
            if row is None and since_rule and not is_table:
                test_case = "/".join(filter(None, since_rule))
            row, since_rule = _Row(test_case) if is_table else None, []
        elif row is None:
            since_rule = [*since_rule[:9], line.strip()[:200]]
        elif _takes_last_line(row, line, is_bare=last_column == "mean"):
            if row.samples:
                yield row
            row = _Row(test_case)
    if row and row.samples:
        yield row


def _takes_last_line(row: _Row, line: str, is_bare: bool) -> bool:
    """Add the line to the row, and say whether it ends the row. A bare table has a line for each, with no bounds."""
    figures = _ESTIMATES.search(line) or _COUNTS.search(line)
    name, failed, _ = line[: figures.start() if figures else None].partition(_FAILED)
    if name.strip() and (figures or failed or not row.samples or row.mean):
        row.name = [*row.name[-9:], name.strip()]
    if figures and figures.re is _COUNTS:
        row.samples = int(figures[1][:9])
    if figures and row.samples and row.mean is None and (is_bare or figures.re is _ESTIMATES):
        number, unit = figures.groups()[1:3] if figures.re is _COUNTS else figures.groups()[:2]
        row.mean = reader.summary(reader.WALL, patterns.number(number), "min" if unit == "m" else unit, n=row.samples)
    if failed:
        row.samples, row.mean = 1, None
    return bool(failed or (is_bare and figures) or (not line and (row.mean or not row.samples)))


FORMAT = Format("catch2", read_file=read, marks=("benchmark name ",))
