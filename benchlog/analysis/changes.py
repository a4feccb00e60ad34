"""The commits at which a series changed level."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from benchlog.analysis.counts import judge_count
from benchlog.analysis.levels import find_steps
from benchlog.analysis.scale import Scale, middle
from benchlog.analysis.verdict import Criteria
from benchlog.model.metrics import is_instruction_count
from benchlog.model.series import Point, SeriesKey, by_commit, relative, values
from benchlog.model.verdicts import Change


def find_changes(key: SeriesKey, points: Sequence[Point], criteria: Criteria) -> list[Change]:
    """`points` are oldest first."""
    commits = by_commit(point for point in points if point.unit == criteria.unit)
    levels = [middle(runs) for runs in values(commits)]
    if is_instruction_count(key.metric, criteria.unit, criteria.better):
        return list(_of_counts(key, commits, criteria.min_change))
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


def _of_counts(key: SeriesKey, commits: Sequence[Sequence[Point]], min_change: float | None) -> Iterator[Change]:
    """Every commit that `check` would not call unchanged."""
    for old, new in pairwise(commits):
        before, after = values([old, new])
        if judge_count(before, after, min_change).verdict != "unchanged":
            yield _change(key, old[-1], new[0], middle(before), middle(after))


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
