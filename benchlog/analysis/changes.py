"""The commits at which a series changed level."""

from collections.abc import Sequence
from itertools import pairwise

from benchlog.analysis.levels import find_steps
from benchlog.analysis.scale import Scale, middle
from benchlog.analysis.verdict import Criteria
from benchlog.model.series import Point, SeriesKey, by_commit, relative, values
from benchlog.model.verdicts import Change


def find_changes(key: SeriesKey, points: Sequence[Point], criteria: Criteria) -> list[Change]:
    """`points` are oldest first."""
    commits = by_commit(point for point in points if point.unit == criteria.unit)
    levels = [middle(runs) for runs in values(commits)]
    scale = Scale.of(levels)
    usual = criteria.smallest_change(levels, scale.reference)
    bounds = [0, *find_steps(scale.costs(levels), scale.distance(usual, 0)), len(levels)]
    changes = []
    for (start, split), (_, end) in pairwise(pairwise(bounds)):
        before, after = middle(levels[start:split]), middle(levels[split:end])
        floor = scale.distance(criteria.smallest_change(levels[start:end], before), scale.cost(before))
        if abs(scale.cost(after) - scale.cost(before)) > floor:
            changes.append(_change(key, commits[split - 1][-1], commits[split][0], before, after))
    return changes


def _change(key: SeriesKey, previous: Point, first: Point, before: float, after: float) -> Change:
    is_same_method = previous.method == first.method
    return Change(
        *key,
        commit=first.commit,
        previous_commit=previous.commit,
        before=before,
        after=after,
        change=relative(after, before),
        unit=first.unit,
        better=first.better,
        id=first.run_id,
        note="" if is_same_method else f"the method also changed, from {previous.method} to {first.method}",
        previous_id=previous.run_id,
        time=first.time,
        commit_time=first.commit_time,
    )
