"""The commits at which a series changed level."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from benchlog.analysis.levels import find_steps
from benchlog.analysis.verdict import MIN_CHANGE, effective_min_change, is_count, relative, smallest_change
from benchlog.model.series import Point, SeriesKey, by_commit


@dataclass(frozen=True)
class Change:
    key: SeriesKey
    first: Point
    """The first run at the new level."""
    previous: Point
    before: float
    after: float

    @property
    def change(self) -> float | None:
        return relative(self.after, self.before)

    @property
    def is_worse(self) -> bool:
        return (self.after > self.before) == (self.first.better == "lower")


def find_changes(key: SeriesKey, points: Sequence[Point], min_change: float | None = None) -> list[Change]:
    unit = points[-1].unit
    groups = by_commit(point for point in points if point.unit == unit)
    levels = [median(point.value for point in group) for group in groups]
    min_change = effective_min_change(key.metric, unit, median(levels), min_change)
    least = min_change if min_change is not None else 0 if is_count(levels, unit) else MIN_CHANGE
    bounds = [0, *find_steps(levels, least), len(levels)]
    changes = []
    for (start, split), (_, end) in pairwise(pairwise(bounds)):
        before, after = median(levels[start:split]), median(levels[split:end])
        if abs(after - before) > smallest_change(levels[start:split], levels[split:end], unit, min_change):
            changes.append(Change(key, groups[split][0], groups[split - 1][-1], before, after))
    return changes
