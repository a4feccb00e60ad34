"""Reads samples from a log: by the user's patterns, or else by the lines that tinygrad's benchmarks print."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlog.config.suite import Pattern
from benchlog.importers import reader
from benchlog.importers.definition import Format
from benchlog.importers.patterns import Matcher, Sample
from benchlog.importers.source import Source
from benchlog.model.metrics import RawMetric
from benchlog.model.runs import NewRun

_N = r" +(\d{1,12}(?:\.\d{1,12})?)"
# Several of these may be printed for one step. The first that a log has is its step_wall.
_STEPS = {
    "total_wall": rf"\btotal{_N} ms",
    "run_wall": rf"\btotal run{_N} ms",
    "train_wall": rf"^ *\d{{1,12}}{_N} ms run,",
    "iteration_wall": rf"\bstep in{_N} ms",
    "model_wall": rf"\bran model in{_N} ms",
    "jitted_wall": rf"(?<![\w-])jitted:{_N} ms",
}
_OTHERS = {
    "tokens": rf" ms,{_N} tok/s",
    "python_wall": rf" ms run,{_N} ms python",
    "enqueue_wall": rf"\benqueue(?: in)?{_N} ms",
}
_TINYGRAD = {metric: Pattern(regex=regex) for metric, regex in (_STEPS | _OTHERS).items()}
_STEP_OF_A_JOB = "##[group]Run "
_LABEL = re.compile(r"BENCHMARK_LOG[=:] ?[\"']?([^\s\"'$]+)")
_COMMIT = re.compile(r"'?([0-9a-f]{40})'?\s*")


@dataclass
class _Part:
    """What one step of a CI job printed, or else the whole log."""

    command: str = ""
    label: str = ""
    time: float | None = None
    found: dict[str, tuple[Sample, "array[float]"]] = field(default_factory=dict)


def read(source: Source) -> Iterator[NewRun]:
    given = source.given
    matcher, parts, commit, before = Matcher(given.patterns or _TINYGRAD), [_Part()], "", ""
    for line in source.printed_lines():
        if line.startswith(_STEP_OF_A_JOB):
            parts[-1:] = [*parts[-1:] * bool(parts[-1].found), _Part(line.removeprefix(_STEP_OF_A_JOB).strip()[:200])]
        if "git log -1" in before and (checked_out := _COMMIT.fullmatch(line)):  # As actions/checkout prints it.
            commit = commit or checked_out[1]
        part, before = parts[-1], line
        if not part.found and (label := _LABEL.search(line)):
            part.label = label[1]
        for sample in matcher.samples(line) if given.patterns or " ms" in line else ():
            first, numbers = part.found.setdefault(sample.metric, (sample, array("d")))
            if sample.unit != first.unit:
                raise ValueError(
                    f'{sample.metric} is in "{first.unit}" and in "{sample.unit}"; give a narrower pattern'
                )
            numbers.append(sample.value)
            part.time = part.time or source.stamp
            source.count_samples(1)
    parts = [part for part in parts if part.found]
    for part in parts:
        step = None if given.patterns else next((name for name in _STEPS if name in part.found), None)
        metrics = [
            RawMetric("step_wall" if name == step else name, numbers, first.unit, first.better)
            for name, (first, numbers) in part.found.items()
        ]
        name = given.name or part.label or source.stem
        if len(parts) > 1:
            name = "/".join(filter(None, [given.name, part.label or part.command or source.stem]))
        yield reader.run(name, metrics, time=part.time, commit=commit)


FORMAT = Format("log", read_file=read, reads_patterns=True, applies_given_name=True)
