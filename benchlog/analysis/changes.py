"""The commits at which a series changed level."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from benchlog.analysis.counts import judge_count
from benchlog.analysis.levels import SHORTEST_LEVEL, find_steps
from benchlog.analysis.scale import Scale, middle
from benchlog.analysis.verdict import Criteria, judge
from benchlog.model.metrics import is_instruction_count
from benchlog.model.series import Point, SeriesKey, by_commit, relative, values
from benchlog.model.verdicts import MIN_HISTORY, Change

_Commits = Sequence[Sequence[Point]]
_NEAREST_COMMITS, _NEAREST_RUNS = 3, 5  # As many as explain a verdict of `check`.
_RECENT_HISTORY = 100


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
            changes.append(_change(key, commits[start:split], commits[split:end], before, after))
    return changes


def find_recent_change(key: SeriesKey, points: Sequence[Point], criteria: Criteria, at_level: int) -> Change | None:
    """One that is too recent for `find_changes`: each of the last two or three commits fails or improves alone.

    `at_level` is how many commits there have been since the last change that is known.
    """
    if is_instruction_count(key.metric, criteria.unit, criteria.better):
        return None
    commits = by_commit(point for point in points if point.unit == criteria.unit)[-min(at_level, _RECENT_HISTORY) :]
    runs = values(commits)
    for recent in range(min(SHORTEST_LEVEL - 1, len(commits) - MIN_HISTORY), 1, -1):
        last, before = (list(map(middle, part)) for part in (runs[-recent:], runs[-recent - MIN_HISTORY : -recent]))
        if min(last) <= max(before) and max(last) >= min(before):
            continue  # They overlap, which is much quicker to see than the test below.
        judged = [judge(runs[:-recent], own, criteria) for own in runs[-recent:]]
        if {judgement.verdict for judgement in judged} in ({"regressed"}, {"improved"}):
            old = commits[-recent - judged[0].history : -recent]
            return _change(key, old, commits[-recent:], judged[0].baseline or 0, middle(last))
    return None


def _of_counts(key: SeriesKey, commits: _Commits, min_change: float | None) -> Iterator[Change]:
    """Every commit that `check` would not call unchanged."""
    for old, new in pairwise(commits):
        before, after = values([old, new])
        if judge_count(before, after, min_change).verdict != "unchanged":
            yield _change(key, [old], [new], middle(before), middle(after))


def _change(key: SeriesKey, old: _Commits, new: _Commits, before: float, after: float) -> Change:
    previous, first = old[-1][-1], new[0][0]
    earlier = [point.run_id for runs in old[-_NEAREST_COMMITS:] for point in runs]
    later = [point.run_id for runs in new[:_NEAREST_COMMITS] for point in runs]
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
        commits=(len(old), len(new)),
        nearest_ids=(tuple(earlier[-_NEAREST_RUNS:]), tuple(reversed(later[:_NEAREST_RUNS]))),
    )
