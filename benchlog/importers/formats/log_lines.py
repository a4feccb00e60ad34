"""Reads samples from a log: by the user's patterns, or else by the lines that tinygrad's benchmarks print."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlog.config.suite_settings import Pattern
from benchlog.importers import reader
from benchlog.importers.definition import Format
from benchlog.importers.patterns import Matcher, Sample
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun, RawMetric

_NUMBER = r" +(\d{1,12}(?:\.\d{1,12})?)"
# Several of these may be printed for one step. The first that a log has is its step_wall.
_STEP_PATTERNS = {
    "total_wall": rf"\btotal{_NUMBER} ms",
    "run_wall": rf"\btotal run{_NUMBER} ms",
    "train_wall": rf"^ *\d{{1,12}}{_NUMBER} ms run,",
    "iteration_wall": rf"\bstep in{_NUMBER} ms",
    "model_wall": rf"\bran model in{_NUMBER} ms",
    "jitted_wall": rf"(?<![\w-])jitted:{_NUMBER} ms",
}
_OTHER_PATTERNS = {
    "tokens": rf" ms,{_NUMBER} tok/s",
    "python_wall": rf" ms run,{_NUMBER} ms python",
    "enqueue_wall": rf"\benqueue(?: in)?{_NUMBER} ms",
}
_TINYGRAD_PATTERNS = {metric: Pattern(regex=regex) for metric, regex in (_STEP_PATTERNS | _OTHER_PATTERNS).items()}
_JOB_STEP_MARKER = "##[group]Run "
_LABEL = re.compile(r"BENCHMARK_LOG[=:] ?[\"']?([^\s\"'$]+)")
_COMMIT = re.compile(r"'?([0-9a-f]{40})'?\s*")


@dataclass
class _Part:
    """What one step of a CI job printed, or else the whole log."""

    command: str = ""
    label: str = ""
    time: float | None = None
    metrics: dict[str, tuple[Sample, "array[float]"]] = field(default_factory=dict)
    """The first sample of each metric, which has its unit, and all its values."""


def read(source: Source) -> Iterator[NewRun]:
    given = source.given
    matcher, parts, commit, previous_line = Matcher(given.patterns or _TINYGRAD_PATTERNS), [_Part()], "", ""
    for line in source.printed_lines():
        if line.startswith(_JOB_STEP_MARKER):
            if not parts[-1].metrics:
                parts.pop()
            parts.append(_Part(line.removeprefix(_JOB_STEP_MARKER).strip()[:200]))
        if "git log -1" in previous_line and (checked_out := _COMMIT.fullmatch(line)):  # As actions/checkout prints it.
            commit = commit or checked_out[1]
        part, previous_line = parts[-1], line
        if not part.metrics and (label := _LABEL.search(line)):
            part.label = label[1]
        if not given.patterns and " ms" not in line:  # Every line of tinygrad's has this, and the test is quick.
            continue
        for sample in matcher.samples(line):
            first, numbers = part.metrics.setdefault(sample.metric, (sample, array("d")))
            if sample.unit != first.unit:
                raise ValueError(
                    f'{sample.metric} is in "{first.unit}" and in "{sample.unit}"; give a narrower pattern'
                )
            numbers.append(sample.value)
            part.time = part.time or source.stamp
            source.count_samples(1)
    parts = [part for part in parts if part.metrics]
    for part in parts:
        step = None if given.patterns else next((name for name in _STEP_PATTERNS if name in part.metrics), None)
        metrics = [
            RawMetric("step_wall" if name == step else name, numbers, first.unit, first.better)
            for name, (first, numbers) in part.metrics.items()
        ]
        name = given.name or part.label or source.stem
        if len(parts) > 1:
            name = "/".join(filter(None, [given.name, part.label or part.command or source.stem]))
        yield reader.run(name, metrics, time=part.time, commit=commit)


FORMAT = Format("log", read_file=read, applies_given_name=True)
