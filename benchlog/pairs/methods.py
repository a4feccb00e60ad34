"""Chooses, for each series, the quietest way to run a pair that still measures the right thing."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from benchlog.model import statistics
from benchlog.model.metric_names import DATA_WAIT, SUMMED
from benchlog.model.runs import COMMAND, Metric, PairMethod, Run
from benchlog.pairs.player import Behaviour, Steps, Usage
from benchlog.process import activity
from benchlog.sides.side import Side

# These are choices. Each is a share of a side's time, or of its turns.
_MOST_PARALLEL = 0.05
_MOST_ASLEEP = 0.1
_MOST_WITH_HELPERS = 0.25
_LEADING_SHARE = 2 / 3
_SHORTEST_COUNTED = 0.2  # Seconds of CPU time, which the kernel gives in ticks.
_SHORTEST_WATCHED = 0.03
"""Seconds. Of a shorter command, too little is seen to tell whether it sleeps."""
_BLOCKS_IN_TURN = 4
"""For each block that is open at once, in a program whose work goes on from one block to the next."""
_OF_KERNEL_BLOCKS = ("kernel", "kernel_count", "peak_memory", "gflops")
_TIMERS_GO_ON = "its threads sleep or wait for input between its blocks, which goes on while they are frozen"
OWN_FIGURE = "the program measures it itself, and might count the waiting"


class Choice(NamedTuple):
    method: PairMethod
    reason: str = ""
    """Why it has to be whole processes."""


@dataclass(frozen=True)
class Look:
    """A side's first execution, which ran alone and is not timed."""

    side: Side
    runs: list[Run]
    behaviour: Behaviour

    def blocks_at_once(self, benchmark: str) -> float:
        """Return how many blocks of one event were open on average, for the event that had the most."""
        most = 1.0
        for metric in (metric for run in self.runs if run.benchmark == benchmark for metric in run.metrics):
            if metric.kind == "wall" and metric.times_ns:
                span = (metric.times_ns[-1] - metric.times_ns[0]) / 1e9 + metric.samples[0]
                most = max(most, sum(metric.samples) / span if span > 0 else 1)
        return most

    @property
    def memory(self) -> float:
        metrics = (metric for run in self.runs for metric in run.metrics)
        return max((m.value for m in metrics if (m.event, m.kind) == (COMMAND, "total_memory")), default=0)


class Methods:
    """Knows what two sides have shown of themselves: first alone, and then in each pair."""

    def __init__(self, base: Look, head: Look, unsafe: list[str]) -> None:
        """`unsafe` has the reasons why the sides must not run together. What is learnt is added to it."""
        self._alone, self._head = (base.behaviour, head.behaviour), head
        self._unsafe = unsafe
        self._metrics = {(run.benchmark, metric.name): metric for run in head.runs for metric in run.metrics}
        self._sleeps = False
        if obstacle := _obstacle(base, head):
            self._unsafe.append(obstacle)

    @property
    def patience(self) -> float:
        """The seconds that a turn may take. Load and a shared core can each make one several times as long."""
        blocks = max(self.blocks_in_turn.values(), default=0)
        return (10 + blocks) * max(side.longest_turn for side in self._alone) + 2

    @functools.cached_property
    def pinned(self) -> set[str]:
        """The benchmarks that use one core at a time and no GPU, on both sides."""
        return {
            name
            for name in self._bound_by_cores()
            if all(_is_serial(side.usage[name]) and not side.steps[name].overlap for side in self._alone)
        }

    @functools.cached_property
    def led_by_one_thread(self) -> set[str]:
        """The benchmarks in which the thread of the blocks does most of the work, on both sides.

        On a quiet machine its helpers would fit on another core, so the time that it waits for a core can be left out.
        """
        base, head = (side.steps for side in self._alone)
        return {name for name in self._bound_by_cores() if _has_leader(base[name]) and _has_leader(head[name])}

    @functools.cached_property
    def spread(self) -> set[str]:
        """The other benchmarks that keep cores busy, with one step at a time: with busy helpers, or with ranks."""
        return {
            name
            for name in self._bound_by_cores() - self.pinned - self.led_by_one_thread
            if all(side.steps[name].cpu > _SHORTEST_COUNTED for side in self._alone)
            and round(self._head.blocks_at_once(name)) == 1
        }

    @functools.cached_property
    def blocks_in_turn(self) -> dict[str, int]:
        """The fewest blocks of a turn, for each benchmark whose work goes on from one block to the next.

        Timers, input and other machines are not frozen, so each thread that waits for one may get that wait for free
        once in a turn. The turn is made so long that this touches few of its blocks.
        """
        fewest = {}
        for name in self._benchmarks():
            sides = [side.steps[name] for side in self._alone]
            if any(_has_helpers(steps) or steps.has_device for steps in sides):
                fewest[name] = _BLOCKS_IN_TURN * round(self._head.blocks_at_once(name))
            if self._gains_by_waiting(name):
                helpers = max(4, *(steps.helpers for steps in sides))
                fewest[name] = max(2 * fewest.get(name, 0), _BLOCKS_IN_TURN * helpers)
        return fewest

    def _benchmarks(self) -> set[str]:
        return {benchmark for side in self._alone for benchmark, _ in side.blocks}

    def _bound_by_cores(self) -> set[str]:
        """Return the benchmarks that wait neither for a GPU nor for timers or input."""
        return {name for name in self._benchmarks() if not (self._uses_gpu() or self._gains_by_waiting(name))}

    def _uses_gpu(self) -> bool:
        return any(activity.GPU in side.held for side in self._alone)

    def _gains_by_waiting(self, benchmark: str) -> bool:
        """Say whether a side has helpers and sleeps. A side whose threads were never seen in time may."""
        sides = (side.steps[benchmark] for side in self._alone)
        with_helpers = [steps.usage for steps in sides if steps.overlap or steps.turns_with_helpers > 1]
        return any(_sleeps(usage) or not usage.active for usage in with_helpers)

    def of(self, benchmark: str, metric: Metric) -> Choice:
        source, statistic = statistics.split(metric.name)
        if statistic == statistics.TIME_TO_TARGET:
            return Choice(PairMethod.WHOLE_PROCESSES, "the time to a target would count the waiting")
        metric = self._metrics.get((benchmark, source), metric)
        if metric.kind == "instructions" or metric.output:
            return Choice(PairMethod.WHOLE_PROCESSES)
        if self._unsafe:
            return Choice(PairMethod.WHOLE_PROCESSES, self._unsafe[-1])
        if metric.event == COMMAND:
            return self._of_command()
        if metric.unit != "B" and not self._is_timed_by_us(benchmark, metric):
            return Choice(PairMethod.WHOLE_PROCESSES, OWN_FIGURE)
        # Only the median of many blocks is proof against the few that got a wait for free.
        is_median = not statistic and metric.name not in SUMMED and metric.n >= _BLOCKS_IN_TURN
        if self._gains_by_waiting(benchmark) and metric.unit != "B" and not is_median:
            return Choice(PairMethod.WHOLE_PROCESSES, _TIMERS_GO_ON)
        return Choice(PairMethod.TURNS_ON_ONE_CORE if benchmark in self.pinned else PairMethod.TURNS)

    def learn(self, behaviours: list[Behaviour], problem: str, shared_a_core: bool) -> None:
        """Take in what the sides did when they ran together, and the problem that ended that pair, if one did."""
        if problem:
            self._unsafe.append(problem)
        self._sleeps |= shared_a_core and any(_sleeps(side.total) for side in behaviours)

    def _of_command(self) -> Choice:
        totals = [side.total for side in self._alone]
        if any(map(self._gains_by_waiting, self._benchmarks())):
            return Choice(PairMethod.WHOLE_PROCESSES, _TIMERS_GO_ON)
        if any(total.active < _SHORTEST_WATCHED for total in totals):
            reason = "it is too short to tell its CPU time from its wall time"
        elif self._uses_gpu() or self._head.side.task.variant.about.service:
            reason = "a GPU or a service does a part of its work"
        elif self._sleeps or any(map(_sleeps, totals)):
            reason = "it sleeps or waits for input and output"
        elif not all(map(_is_serial, totals)):
            reason = "it uses several cores"
        else:
            return Choice(PairMethod.CPU_TIME)
        if all(side.blocks for side in self._alone):
            return Choice(PairMethod.TURNS)
        return Choice(PairMethod.WHOLE_PROCESSES, reason)

    def _is_timed_by_us(self, benchmark: str, metric: Metric) -> bool:
        """Say whether benchlog's own clock timed the metric. No other is known to leave the waiting out."""
        if metric.name in (*SUMMED, DATA_WAIT):
            return all(any(name == benchmark for name, _ in side.blocks) for side in self._alone)
        block = f"{metric.event}_{'kernel' if metric.kind in _OF_KERNEL_BLOCKS else 'wall'}"
        return bool(metric.kind) and all((benchmark, block) in side.blocks for side in self._alone)


def _obstacle(base: Look, head: Look) -> str:
    """Return why the two sides must not be alive at the same time, or "" if they may."""
    if not activity.is_available():
        return "this system does not show what a process is doing"
    if base.behaviour.mixes_benchmarks or head.behaviour.mixes_benchmarks:
        return "several of its benchmarks run at once"
    if shared := (base.behaviour.held & head.behaviour.held) - {activity.GPU}:
        return f"both sides use {min(shared)}"
    if base.memory + head.memory > 0.8 * psutil.virtual_memory().available:
        return "there is too little memory for both sides at once"
    if activity.GPU in head.behaviour.held and base.behaviour.gpu_memory + head.behaviour.gpu_memory > 0.95:
        return "its GPU has too little memory for both sides at once"
    return ""


def _has_helpers(steps: Steps) -> bool:
    return steps.overlap or steps.turns_with_helpers > _MOST_WITH_HELPERS * steps.turns


def _has_leader(steps: Steps) -> bool:
    return not steps.overlap and steps.cpu > _SHORTEST_COUNTED and steps.own_cpu > _LEADING_SHARE * steps.cpu


def _is_serial(usage: Usage) -> bool:
    return usage.parallel <= _MOST_PARALLEL * usage.active


def _sleeps(usage: Usage) -> bool:
    return usage.asleep > _MOST_ASLEEP * usage.active
