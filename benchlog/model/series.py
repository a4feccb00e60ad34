"""A series as analysis sees it: its name, and a point for each `ok` run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchlog.model.metrics import Better, Metric
from benchlog.model.runs import Run, Status


class SeriesKey(NamedTuple):
    benchmark: str
    metric: str
    device: str
    machine: str


@dataclass(frozen=True, slots=True)
class Point:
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

    @classmethod
    def of(cls, run: Run, metric: Metric) -> "Point":
        about = (metric.value, metric.unit, metric.better, metric.method, metric.warmup_cost, metric.event)
        return cls(run.id, run.commit, run.commit_time, run.time, run.dirty, *about)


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
    """The points of each commit, in the order given. Runs of uncommitted work count only where there is no other."""
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.commit or point.run_id, []).append(point)
    return [[point for point in group if not point.dirty] or group for group in groups.values()]


def values(groups: Sequence[Sequence[Point]]) -> list[list[float]]:
    return [[point.value for point in group] for group in groups]


def relative(value: float, baseline: float) -> float | None:
    """value / baseline - 1. It is absent where only the baseline is 0."""
    if not baseline:
        return None if value else 0.0
    change = (value - baseline) / abs(baseline)
    return change if math.isfinite(change) else None
