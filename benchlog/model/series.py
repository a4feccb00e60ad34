"""A series as analysis sees it: its name, and a point for each `ok` run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeVar

from benchlog.model import units
from benchlog.model.runs import Better, Metric, Run, Status

SITTING_GAP = 1800
"""Seconds between two runs of a commit, outside CI and suites, from which they count as separate sittings."""


class Dated(Protocol):
    """A run, or anything that stands for one."""

    @property
    def commit(self) -> str: ...
    @property
    def commit_time(self) -> float: ...
    @property
    def time(self) -> float: ...


D = TypeVar("D", bound=Dated)


@dataclass(frozen=True)
class CommitOrder:
    """The order of a series: git's where git knows it, else by commit time and then by start time."""

    positions: Mapping[str, int] = field(default_factory=dict)
    """Of the commits that git knows. A commit's position is above those of all its ancestors."""

    def sorted(self, runs: Iterable[D]) -> list[D]:
        """Sort runs, oldest first.

        A commit that is dated before its ancestors takes the latest of their times.

        That keeps git's order, and still lets the clock place the commits that git does not know.
        """
        runs = sorted(runs, key=attrgetter("commit_time", "time"))
        if not self.positions:
            return runs
        clocks = {run.commit: (run.commit_time, run.time) for run in reversed(runs) if run.commit in self.positions}
        latest = (float("-inf"), float("-inf"))
        for commit in sorted(clocks, key=self.positions.__getitem__):
            clocks[commit] = latest = max(latest, clocks[commit])

        def place(run: D) -> tuple[tuple[float, float], int]:
            return clocks.get(run.commit, (run.commit_time, run.time)), self.positions.get(run.commit, -1)

        return sorted(runs, key=place) if clocks else runs


class SeriesKey(NamedTuple):
    benchmark: str
    metric: str
    device: str
    machine: str


class Point(NamedTuple):
    """One `ok` run's value in a series."""

    run_id: str
    commit: str
    commit_time: float
    time: float
    dirty: bool
    value: float
    unit: str
    better: Better
    method: str
    warmup_cost: float | None = None
    event: str = ""
    job: str = ""
    """Its CI run, attempt and suite run, joined by spaces. It is empty if it has none of them."""
    is_cleared: bool = False
    """Whether it looked slow, and measuring again showed that its commit was not."""
    edits: str = ""

    def with_value(self, value: float) -> "Point":
        """Do as `_replace(value=value)`, in a third of its time."""
        return Point._make((*self[:5], value, *self[6:]))

    @classmethod
    def of(cls, run: Run, metric: Metric) -> "Point":
        about = (metric.value, metric.unit, metric.better, metric.method, metric.warmup_cost, metric.event)
        job, is_cleared = (
            f"{run.run} {run.attempt} {run.suite_run}".strip(" "),
            bool(metric.proof and metric.proof.is_cleared),
        )
        return cls(run.id, run.commit, run.commit_time, run.time, run.dirty, *about, job, is_cleared, run.edits)


class ChartPoint(NamedTuple):
    """A run as a chart of one metric shows it. One that did not end well may have no value."""

    id: str
    commit: str
    commit_time: float
    time: float
    run: str
    status: Status
    dirty: bool
    conditions: str
    repository: str
    value: float | None
    unit: str | None
    better: Better | None
    p25: float | None
    p75: float | None


def by_commit(points: Iterable[Point]) -> list[list[Point]]:
    """Return the points of each commit, in the order given.

    Runs of uncommitted work count only where there is no other.
    """
    points = list(points)
    if len({point.commit for point in points}) == len(points):
        return [[point] for point in points]
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.commit or point.run_id, []).append(point)
    return [
        group if len(group) == 1 else [point for point in group if not point.dirty] or group
        for group in groups.values()
    ]


def values(groups: Sequence[Sequence[Point]]) -> list[list[float]]:
    return [[group[0].value] if len(group) == 1 else [point.value for point in group] for group in groups]


def relative(value: float, baseline: float) -> float | None:
    """Return value / baseline - 1. It is absent where only the baseline is 0."""
    if not baseline:
        return None if value else 0.0
    change = (value - baseline) / abs(baseline)
    return change if math.isfinite(change) else None


def direction(earliest_first: Sequence[Better | None], ruled: Better | None = None) -> Better:
    """Return a series' direction: that of its rule, or else of its latest run that has one."""
    known = (better for better in reversed(earliest_first) if better and better != "unknown")
    return ruled or next(known, "unknown")


def slowdown(change: float | None, better: Better) -> float | None:
    """Return a change as the share by which the cost grew: 0.25 for a time 25% longer, or a rate 20% lower."""
    if change is None or better != "higher":
        return change
    return 1 / (1 + change) - 1 if change > -1 else math.inf


def in_unit(points: Iterable[Point], unit: str) -> list[Point]:
    """Convert points to a unit, such as KB to MB. A point whose unit measures something else stays as it is."""
    converted = list(points)
    for at, point in enumerate(converted):
        if point.unit != unit and (value := units.converted(point.value, point.unit, unit)) is not None:
            converted[at] = point._replace(value=value, unit=unit)
    return converted
