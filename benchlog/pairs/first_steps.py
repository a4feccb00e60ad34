"""Decides how much of a long job a pair has to run, when only its settled steps are in question."""

import json
import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median

from benchlog.judging.paired_series import PairedTest
from benchlog.model.metric_names import DATA_WAIT, PEAK_MEMORY
from benchlog.model.runs import COMMAND, TIMED_KINDS, Metric, Run
from benchlog.model.series import relative, slowdown
from benchlog.sides.measurement import ENOUGH

# These are choices.
SECONDS = 5.0
"""Of settled steps, for each side. With it, the default budget has room for the pairs of a proof and for starting."""
_FEWEST_STEPS = 16
_FEWEST_SAMPLES = 3  # Of a metric that does not come with each step.
_LEAST_SAVING = 3  # A job is shortened only if that makes its steps this many times as quick.
_LARGE_GROWTH = 0.5


@dataclass(frozen=True)
class FirstSteps:
    """The part of a job that its pairs run."""

    benchmark: str
    metric: str
    """The one whose samples are counted."""
    steps: int
    all_steps: int
    seconds: float
    """What those steps took in the run."""
    growth: Mapping[str, float]
    """For each metric that settles within them, by how much its value in the whole run was worse than in them."""

    @property
    def env(self) -> dict[str, str]:
        return {ENOUGH: json.dumps([self.benchmark, self.metric, self.steps])}

    @property
    def note(self) -> str:
        return f"it ran again for the first {self.steps:,} of {self.all_steps:,} steps, which cover nothing after those"

    def serves(self, test: PairedTest) -> bool:
        return test.key.benchmark == self.benchmark and test.key.metric in self.growth and not test.case.is_count

    def settled_in(self, runs: list[Run]) -> list[Run]:
        """Return the runs of an execution that ended early, with only the metrics that settle within it."""
        return [
            replace(run, metrics=tuple(metric for metric in run.metrics if metric.name in self.growth))
            for run in runs
            if run.benchmark == self.benchmark
        ]

    def doubt(self, test: PairedTest) -> str:
        """Say why these steps cannot clear the series: its run points to a slowdown in the later ones. Or return ""."""
        if test.key.metric == PEAK_MEMORY:
            growth = relative(test.case.metric.value, test.tested.judgement.value) or 0.0
            return f"its peak was {growth:.0%} higher after the first steps" if growth > test.case.tolerance else ""
        growth = self.growth[test.key.metric]
        if growth <= (test.case.tolerance if test.history.judgement.suspect else _LARGE_GROWTH):
            return ""
        return f"the later steps of its run were {growth:.0%} worse than the first, which are all that ran again"


def of(run: Run, seconds: float = SECONDS, starting: float = 0.0, longest: float = math.inf) -> FirstSteps | None:
    """Return the steps that hold the warm-up and so many seconds more, or None if they are much of the run.

    The run must have its samples. `starting` is the time before its first block, which no pair can save.
    A job of more than `longest` seconds cannot be run whole, so its peak of memory is compared in those steps too.
    """
    of_steps = [metric for metric in run.metrics if metric.times_ns and _is_of_steps(metric)]
    timed = [metric for metric in of_steps if metric.kind in TIMED_KINDS]
    if not timed:
        return None
    counted = max(timed, key=lambda metric: (metric.name == "step_wall" and metric.n > _FEWEST_STEPS, metric.n))
    times = counted.times_ns
    settled = 2 * counted.warmup  # A warm-up is found only if it ends in the first half.
    if settled + _FEWEST_STEPS >= len(times):
        return None
    steps = max(bisect_right(times, times[settled] + seconds * 1e9), settled + _FEWEST_STEPS)
    for rate in (metric for metric in of_steps if metric.kind == "throughput"):
        # Each sample of a callback's rate covers several steps, and more with more loader workers.
        if (needed := 2 * rate.warmup + _FEWEST_SAMPLES) < len(rate.times_ns):
            steps = min(max(steps, bisect_right(times, rate.times_ns[needed]) + 1), len(times))
    end, last = times[steps - 1], max(metric.times_ns[-1] for metric in timed)
    part, whole = (end - times[0]) / 1e9, (last - times[0]) / 1e9
    if _LEAST_SAVING * part > whole or 2 * (starting + part) > starting + whole:
        return None
    growth = {}
    for metric in of_steps:
        if len(first := metric.samples[metric.warmup : bisect_right(metric.times_ns, end)]) >= _FEWEST_SAMPLES:
            growth[metric.name] = slowdown(relative(metric.value, median(first)), metric.better) or 0.0
    if starting + whole > longest:
        growth[PEAK_MEMORY] = 0.0
    return FirstSteps(run.benchmark, counted.name, steps, counted.n, part, growth)


def _is_of_steps(metric: Metric) -> bool:
    """Say whether it is a block's time or speed. A loss or a peak of memory does not settle as those do."""
    return metric.name == DATA_WAIT or (bool(metric.kind) and metric.event != COMMAND and metric.unit != "B")
