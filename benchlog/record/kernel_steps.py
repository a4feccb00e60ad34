"""The kernels of one block and of all the blocks of one event, and the choice of the blocks whose kernels are timed."""

from __future__ import annotations

import functools
from collections import defaultdict, namedtuple
from collections.abc import Iterable, Sequence
from operator import add

from benchlog.record.clock import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SINGLE_STEPS = 8
_MAX_SPANS = 32
_MAX_LISTED_LAUNCHES = 4096
_MOST_SOURCES = 40
_LONGEST_SOURCE = 20_000

Program = namedtuple(
    "Program", "id name kind buffers formula device options line code", defaults=("", "", "", "", "", "")
)
"""What is the same in every call of a kernel on one device. The model's `Kernel` explains the fields."""
Rows = dict[Program, list[float]]
"""Calls, seconds, FLOPs and bytes for each program."""


class Launch:
    """One call of a program, less its time. A probe reuses the object when a JIT replays the call."""

    __slots__ = ("bytes", "estimates", "flops", "inner", "is_replayed", "program")

    def __init__(
        self, program: Program, flops: float, bytes: float, is_replayed: bool = False, inner: Sequence[Launch] = ()
    ) -> None:
        self.program, self.flops, self.bytes, self.is_replayed = program, flops, bytes, is_replayed
        self.inner = inner
        """The kernels of a graph, which have no times of their own."""
        self.estimates: Any = None
        """The library's formulas for its size, if that depends on a variable, such as the position in a text."""


class Totals:
    """Sums launches by program."""

    def __init__(self) -> None:
        self.rows: Rows = {}
        self.graphed: Rows = {}
        self.replayed = 0

    def add(self, launches: Iterable[Launch], times: Iterable[float], repeats: int = 1) -> None:
        """Add launches to the sums. Each launch ran `repeats` times, and its time is that of them all."""
        for launch, seconds in zip(launches, times, strict=True):
            _add_row(self.rows, launch.program, (repeats, seconds, repeats * launch.flops, repeats * launch.bytes))
            self.replayed += repeats * launch.is_replayed
            for inner in launch.inner:
                _add_row(self.graphed, inner.program, (repeats, 0, repeats * inner.flops, repeats * inner.bytes))

    def merge(self, other: Totals) -> None:
        self.replayed += other.replayed
        for own, added in ((self.rows, other.rows), (self.graphed, other.graphed)):
            for program, row in added.items():
                _add_row(own, program, row)


class KernelStep:
    """What the probe saw in one block. While the block runs it only lists, since summing by program takes longer."""

    calls: float = 0
    """With the kernels inside graphs. NaN if a graph could not be opened."""
    flops: float = 0
    seconds = 0.0
    overlap = 0.0
    """The part of `seconds` in which another device was running a kernel too."""
    peak_memory = 0
    reported = 0
    """The calls as the library counts them, with a graph as one."""
    is_whole = is_open = True
    earlier: Totals | None = None
    """What a long block has moved out of its lists."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.times: list[float] = []

    def add(self, launches: Sequence[Launch], times: Sequence[float], memory: int) -> None:
        if len(self.times) > _MAX_LISTED_LAUNCHES:
            self._count()
            self.earlier = self.totals()
            self.launches, self.times = [], []
        self.launches += launches
        self.times += times
        if memory > self.peak_memory:
            self.peak_memory = memory

    def close(self) -> None:
        self.is_open = False
        self._count()

    def totals(self) -> Totals:
        totals = Totals()
        totals.merge(self.earlier or Totals())
        totals.add(self.launches, self.times)
        return totals

    def _count(self) -> None:
        calls, flops = _calls_and_flops(tuple(self.launches))
        self.calls += calls
        self.flops += flops
        self.seconds += sum(self.times)
        self.reported += len(self.times)


@functools.lru_cache(maxsize=8)
def _calls_and_flops(launches: tuple[Launch, ...]) -> tuple[float, float]:
    graphs = [len(launch.inner) or float("nan") for launch in launches if launch.program.kind == "graph"]
    return len(launches) - len(graphs) + sum(graphs), sum(launch.flops for launch in launches)


class _Span:
    """Sums consecutive steps. While they repeat the same launches, as under a JIT, only their times are added up."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.steps, self.overlap, self._totals = 0, 0.0, Totals()
        self._launches: list[Launch] = []
        self._times: list[float] = []
        self._repeats = 0

    def add(self, step: KernelStep) -> None:
        self.steps += 1
        self.overlap += step.overlap
        if step.earlier:
            self._totals.merge(step.earlier)
        if step.launches == self._launches:
            self._times = list(map(add, self._times, step.times))
            self._repeats += 1
        else:
            self.totals()
            self._launches, self._times, self._repeats = step.launches.copy(), step.times.copy(), 1

    def totals(self) -> Totals:
        self._totals.add(self._launches, self._times, self._repeats)
        self._launches, self._times, self._repeats = [], [], 0
        return self._totals


class Spans:
    """An event's kernels, summed over spans of steps. One total would not do: the warm-up is found only later.

    The first steps have a span each, and later spans double up to a fixed number, so memory grows with the number of
    distinct kernels and not with steps.
    """

    def __init__(self) -> None:
        self.steps = 0
        self._spans: list[_Span] = []

    def add(self, step: KernelStep, position: int | None = None) -> bool:
        """Add a step. Return whether it began one of the longer spans, which is when the caller saves a snapshot.

        `position` is how many samples of the event came before it, if not every step is added.
        """
        is_power_of_two = self.steps.bit_count() == 1
        is_new = self.steps < _SINGLE_STEPS or (is_power_of_two and len(self._spans) < _MAX_SPANS)
        if is_new:
            self._spans.append(_Span(self.steps if position is None else position))
        self._spans[-1].add(step)
        self.steps += 1
        return is_new and self.steps > _SINGLE_STEPS

    def snapshot(self) -> dict[str, object]:
        numbers: dict[Program, int] = {}

        def numbered(rows: Rows) -> dict[str, list[float]]:
            return {str(numbers.setdefault(program, len(numbers))): row for program, row in rows.items()}

        spans = []
        for span in self._spans:
            totals = span.totals()
            sums = {"replayed": totals.replayed, "rows": numbered(totals.rows), "graphed": numbered(totals.graphed)}
            spans.append({"steps": span.steps, "position": span.position, "overlap": span.overlap, **sums})
        programs = [about | {"key": str(number)} for number, about in enumerate(describe(numbers))]
        return {"steps": self.steps, "programs": programs, "spans": spans, "code": _sources(self._spans[-1].totals())}


def _add_row(rows: Rows, program: Program, figures: Sequence[float]) -> None:
    rows[program] = list(map(add, rows.get(program, (0, 0, 0, 0)), figures))


def _sources(totals: Totals) -> dict[str, str]:
    """Return the code of the slowest kernels, and inside graphs of those with the most FLOPs."""
    rows = sorted([*totals.rows.items(), *totals.graphed.items()], key=lambda item: (-item[1][1], -item[1][2]))
    sources = {program.id: program.code[:_LONGEST_SOURCE] for program, _ in rows if program.code}
    return dict(list(sources.items())[:_MOST_SOURCES])


def describe(programs: Iterable[Program]) -> list[dict[str, Any]]:
    """Return the programs as text for the journal.

    A `line` may be an object that has learnt its text since the program first ran.
    """
    return [{key: str(value) for key, value in program._asdict().items() if key != "code"} for program in programs]


# After the first few, blocks 64, 256, 1,024 and so on are watched. The positions are fixed, so that ranks, and the
# two sides of a pair, watch the same steps.
_LATE_BLOCKS = frozenset(4**power for power in range(3, 20))
_MOST_OVERLAP = 0.1  # A block of which a smaller share was watched is slowed too little to matter.


class KernelWatch:
    """Chooses the blocks whose kernels are timed, where that slows a block. The others give the wall samples."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[str, str], int] = defaultdict(int)
        self._open = 0
        self._started = self._ended = 0.0
        """Of the latest stretch of time that was watched."""

    def begin(self, benchmark: str, event: str, first_blocks: tuple[int, ...]) -> int | None:
        """Begin a block. Return its position among its event's blocks if it is to be watched, and else None."""
        position = self._blocks[benchmark, event]
        self._blocks[benchmark, event] += 1
        if not (position in first_blocks or position in _LATE_BLOCKS):
            return None
        if not self._open:
            self._started = perf_counter()
        self._open += 1
        return position

    def end(self) -> None:
        """End a watched block. One that began before a fork or a new run was never counted here."""
        self._open, self._ended = max(self._open - 1, 0), perf_counter()

    def has_slowed(self, started: float, ended: float) -> bool:
        """Say whether a block of wall time was slowed by the timing of kernels."""
        watched_until = ended if self._open else min(ended, self._ended)
        overlap = watched_until - max(started, self._started)
        return overlap > _MOST_OVERLAP * (ended - started)
