"""A series as analysis sees it: its name, and a point for each `ok` run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchlog.model.metrics import Better, Metric
from benchlog.model.runs import Run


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

    @classmethod
    def of(cls, run: Run, metric: Metric) -> "Point":
        about = (metric.value, metric.unit, metric.better, metric.method, metric.warmup_cost)
        return cls(run.id, run.commit, run.commit_time, run.time, run.dirty, *about)


def points_of(runs: Iterable[Run]) -> dict[SeriesKey, list[Point]]:
    found: dict[SeriesKey, list[Point]] = {}
    for run in runs:
        for metric in run.metrics if run.status == "ok" else ():
            key = SeriesKey(run.benchmark, metric.name, run.device, run.machine)
            found.setdefault(key, []).append(Point.of(run, metric))
    return found


def by_commit(points: Iterable[Point]) -> list[list[Point]]:
    """The points of each commit, oldest commit first. Runs of uncommitted work count only where there is no other."""
    groups: dict[str, list[Point]] = {}
    for point in sorted(points, key=lambda point: (point.commit_time, point.time)):
        groups.setdefault(point.commit or point.run_id, []).append(point)
    return [[point for point in group if not point.dirty] or group for group in groups.values()]


def values(groups: Sequence[Sequence[Point]]) -> list[list[float]]:
    return [[point.value for point in group] for group in groups]
