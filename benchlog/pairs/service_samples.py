"""Makes profiles of a service from the samples that `probes/service_stacks.py` took in it.

A metric that times a block gets what the service did while its typical blocks were open, and its tail what it did
during the slowest of them. A figure that is logged for each request gets what it did since the figure before. Any
other time gets all that the service did during the run.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchlog.model import statistics
from benchlog.model.profiles import Function, Profile
from benchlog.model.runs import COMMAND, Metric
from benchlog.pairs import stack_samples

_SHORTEST, _TRACE = 1e-4, 1e-6
Stack = tuple[Function, ...]


class Sample(NamedTuple):
    time_ns: int
    seconds: float
    """How long it stands for."""
    stacks: list[Stack]


class Step(NamedTuple):
    seconds: float
    start_ns: int
    end_ns: int


def read(folder: Path, root: Path) -> list[Sample]:
    """Return the samples of all the service's processes, in order of time. `root` is the checkout's."""

    @cache
    def function(name: str, path: str, line: int) -> Function:
        return stack_samples.python_function(stack_samples.Frame(name, path, line), root)

    samples = []
    for path in folder.glob("*.jsonl"):
        with path.open() as lines, suppress(ValueError):  # The last line may have been cut short.
            for time_ns, seconds, stacks in map(json.loads, lines):
                named = [tuple(dict.fromkeys(function(*frame) for frame in stack)) for stack in stacks]
                samples.append(Sample(time_ns, seconds, list(filter(None, map(_from_handler, named)))))
    return sorted(samples, key=lambda sample: sample.time_ns)


def _from_handler(stack: Stack) -> Stack:
    """Leave out the frames of the script that started the server, which is not to blame for what the server calls."""
    loops = [depth for depth, function in enumerate(stack, 1) if function.file.startswith("asyncio/base_events")]
    return stack[max(loops, default=0) :]


class Work:
    """Gathers what one side's service did for one series, over several executions."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seconds: dict[Stack, float] = defaultdict(float)
        self._steps, self._samples = 0, 0

    def add(self, samples: Sequence[Sample], metric: Metric, is_printed: bool) -> None:
        """Take in an execution. The times of a metric that `is_printed` do not tell when its blocks were open."""
        is_block = metric.kind == "wall" and metric.event != COMMAND and not is_printed
        steps = _steps(metric, is_block)
        is_spread = bool(steps) and steps[-1].end_ns - steps[0].end_ns > metric.value * 1e9
        if is_block or is_spread or statistics.split(self._name)[1]:
            steps = _behind(statistics.split(self._name)[1], sorted(steps))
        chosen = list(_during(samples, steps)) if is_block or is_spread else samples
        if samples:  # So that steps too short for any sample still give a profile to compare with.
            self._seconds[()] += _SHORTEST
        # A caller that the few chosen samples have missed on one side would look new, and be blamed for what it calls.
        for stack in {stack for sample in samples for stack in sample.stacks}:
            self._seconds[stack] += _TRACE
        self._steps += len(steps)
        self._samples += len(chosen)
        for sample in chosen:
            for stack in sample.stacks:
                self._seconds[stack] += sample.seconds

    def profile(self) -> Profile | None:
        costs = [(stack, seconds / max(self._steps, 1)) for stack, seconds in self._seconds.items()]
        costs.sort(key=lambda cost: -cost[1])
        return stack_samples.profile_of(self._name, "service", Function(self._name), costs, self._samples)


def _steps(metric: Metric, is_block: bool) -> list[Step]:
    """List a metric's steps after the warm-up. A figure may be logged long after it was measured, unlike a block."""
    steps: list[Step] = []
    for seconds, end in zip(metric.samples, metric.times_ns, strict=False):
        start = end - round(seconds * 1e9)
        if steps and not is_block:
            start = min(start, steps[-1].end_ns)
        steps.append(Step(seconds, start, end))
    return steps[metric.warmup :]


def _behind(statistic: str, steps: list[Step]) -> list[Step]:
    """Return those of the steps, the quickest first, that make up a statistic. For the median, the middle half."""
    if statistic in ("mean", "sum"):
        return steps
    if statistic in ("p95", "p99", "max"):
        return steps[-max(len(steps) // (20 if statistic == "p95" else 100), 1) :]
    return steps[len(steps) // 4 : len(steps) - len(steps) // 4]


def _during(samples: Sequence[Sample], steps: Sequence[Step]) -> Iterator[Sample]:
    times = [sample.time_ns for sample in samples]
    for step in steps:
        yield from samples[bisect_left(times, step.start_ns) : bisect_left(times, step.end_ns)]
