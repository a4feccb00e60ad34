"""Chooses, for each series, the quietest way to run a pair that still measures the right thing."""

from dataclasses import dataclass
from typing import NamedTuple

import psutil

from benchlog.model.measurements import statistics
from benchlog.model.measurements.metrics import COMMAND, Metric, PairMethod
from benchlog.model.measurements.runs import Run
from benchlog.model.naming.phases import SUMMED
from benchlog.pairs.behaviour import OUTSIDE, Behaviour, Usage
from benchlog.process import activity

# These are choices. Each is a share of a side's time.
_MOST_PARALLEL = 0.05
_MOST_ASLEEP = 0.1
_MOST_AT_WORK = 0.25
_SHORTEST_WATCHED = 0.03
"""Seconds. Of a shorter command, too little is seen to tell whether it sleeps."""
_OF_KERNEL_BLOCKS = ("kernel", "kernel_count", "peak_memory", "gflops")
OWN_FIGURE = "the program measures it itself, and might count the waiting"


class Choice(NamedTuple):
    method: PairMethod
    reason: str = ""
    """Why it has to be whole processes."""


@dataclass(frozen=True)
class Look:
    """A side's first execution, which ran alone and is not timed."""

    runs: list[Run]
    behaviour: Behaviour
    has_service: bool = False

    @property
    def memory(self) -> float:
        metrics = (metric for run in self.runs for metric in run.metrics)
        return max((m.value for m in metrics if (m.event, m.kind) == (COMMAND, "total_memory")), default=0)


class Methods:
    """Knows what two sides have shown of themselves: first alone, and then in each pair."""

    def __init__(self, base: Look, head: Look, unsafe: dict[str, str]) -> None:
        """Prepare to choose, from each side's first execution.

        `unsafe` has the reason for each benchmark that must not take turns. What is learnt is added to it.
        """
        self._alone = (base.behaviour, head.behaviour)
        self._unsafe = unsafe
        self._metrics = {(run.benchmark, metric.name): metric for run in head.runs for metric in run.metrics}
        unsafe |= base.behaviour.unsafe | head.behaviour.unsafe
        self._sleeps = False
        if obstacle := _obstacle(base, head):
            self._unsafe[OUTSIDE] = obstacle

    @property
    def patience(self) -> float:
        """The seconds that a turn may take. Load and a shared core can each make one several times as long."""
        return 10 * max(side.longest_turn for side in self._alone) + 2

    @property
    def pinned(self) -> set[str]:
        """The benchmarks that use one core at a time, on both sides."""
        names = {benchmark for side in self._alone for benchmark, _ in side.blocks}
        return {name for name in names if all(_is_serial(side.usage.get(name, Usage())) for side in self._alone)}

    def of(self, benchmark: str, metric: Metric) -> Choice:
        source, statistic = statistics.split(metric.name)
        if statistic == statistics.TIME_TO_TARGET:
            return Choice("whole processes", "the time to a target would count the waiting")
        metric = self._metrics.get((benchmark, source), metric)
        if metric.kind == "instructions":
            return Choice("whole processes")
        if reason := self._unsafe.get(OUTSIDE) or self._unsafe.get(benchmark):
            return Choice("whole processes", reason)
        if metric.event == COMMAND:
            return self._of_command()
        if not self._is_timed_by_us(benchmark, metric):
            return Choice("whole processes", OWN_FIGURE)
        return Choice("turns on one core" if benchmark in self.pinned else "turns")

    def learn(self, behaviours: list[Behaviour], problem: str, shared_a_core: bool) -> None:
        """Take in what the sides did when they ran together, and the problem that ended that pair, if one did."""
        if problem:
            self._unsafe[OUTSIDE] = problem
        for side in behaviours:
            self._unsafe |= side.unsafe
            for benchmark, usage in side.usage.items():
                if usage.waiting_at_work > _MOST_AT_WORK * usage.waiting:
                    self._unsafe.setdefault(benchmark, "its other threads or processes go on working while it waits")
            self._sleeps |= shared_a_core and _sleeps(side.total)

    def _of_command(self) -> Choice:
        if reason := next(iter(self._unsafe.values()), ""):
            return Choice("whole processes", reason)
        totals = [side.total for side in self._alone]
        if any(total.active < _SHORTEST_WATCHED for total in totals):
            reason = "it is too short to tell its CPU time from its wall time"
        elif self._sleeps or any(map(_sleeps, totals)):
            reason = "it sleeps or waits for input and output"
        elif not all(map(_is_serial, totals)):
            reason = "it uses several cores"
        else:
            return Choice("CPU time on one core")
        return Choice("turns") if all(side.blocks for side in self._alone) else Choice("whole processes", reason)

    def _is_timed_by_us(self, benchmark: str, metric: Metric) -> bool:
        """Say whether benchlog's own clock timed the metric.

        Only benchlog's own clocks are known to leave the waiting out.
        """
        if metric.name in SUMMED:
            return all(any(name == benchmark for name, _ in side.blocks) for side in self._alone)
        block = f"{metric.event}_{'kernel' if metric.kind in _OF_KERNEL_BLOCKS else 'wall'}"
        return bool(metric.kind) and all((benchmark, block) in side.blocks for side in self._alone)


def _obstacle(base: Look, head: Look) -> str:
    """Return why the two sides must not be alive at the same time, or "" if they may."""
    if not activity.is_available():
        return "this system does not show what a process is doing"
    if head.has_service:
        return "its service would go on working while it waits"
    if activity.GPU in base.behaviour.held | head.behaviour.held:
        return "it uses a GPU"
    if any("WORLD_SIZE" in run.knobs for run in [*base.runs, *head.runs]):
        return "its ranks wait for each other"
    if shared := base.behaviour.held & head.behaviour.held:
        return f"both sides use {min(shared)}"
    if base.memory + head.memory > 0.8 * psutil.virtual_memory().available:
        return "there is too little memory for both sides at once"
    return ""


def _is_serial(usage: Usage) -> bool:
    return usage.parallel <= _MOST_PARALLEL * usage.active


def _sleeps(usage: Usage) -> bool:
    return usage.asleep > _MOST_ASLEEP * usage.active
