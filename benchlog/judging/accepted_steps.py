"""Works out how much of the difference between two sides came with commits that a rule accepts."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchlog.analysis.scale import middle
from benchlog.judging.series_cases import Case, values_of
from benchlog.judging.sources import Sources
from benchlog.model.measurements.metrics import mean_the_same
from benchlog.model.measurements.series import by_commit, in_unit, values
from benchlog.store import series_history
from benchlog.store.series_history import HistoryRange

Values = Sequence[float]


@dataclass(frozen=True)
class AcceptedSteps:
    commits: tuple[str, ...]
    """The first commit that was measured at or after each accepted one."""
    is_worse_without: bool
    """Whether the other commits between the sides made the series worse too."""


def between_sides(
    sources: Sources, case: Case, span: HistoryRange, is_worse: Callable[[Values, Values], bool]
) -> AcceptedSteps | None:
    """Return the accepted steps between a comparison's sides, if there are any.

    `span` is the history up to the second side, and `is_worse` is the comparison's test.
    The rest is worse if a stretch between those steps is, and no other stretch has made up for it.
    """
    if case.is_warmup_cost or not (path := _path(sources, case, span)):
        return None
    commits, runs = zip(*path, strict=True)
    if not (steps := _accepted_places(sources, commits, case.rule.accept)):
        return None
    stretches = [(first, after - 1) for first, after in pairwise([0, *steps, len(runs)]) if first < after - 1]
    is_worse_without = any(is_worse(runs[first], runs[last]) for first, last in stretches)
    if is_worse_without and all(middle(own) > 0 for own in runs):
        factor = math.prod(middle(runs[step]) / middle(runs[step - 1]) for step in steps)
        is_worse_without = is_worse([value * factor for value in runs[0]], runs[-1])
    return AcceptedSteps(tuple(commits[step] for step in steps), is_worse_without)


def _path(sources: Sources, case: Case, span: HistoryRange) -> list[tuple[str, Values]]:
    """List the two sides and the measured commits between them, each with its values, oldest first.

    It is empty unless the first side is of an ancestor of the second.
    """
    first, last = case.before[-1][0], case.run
    points = in_unit(series_history.points(sources.store, case.key, span, None), case.metric.unit)
    commits = [point.commit for point in points]
    if not first.commit or first.commit not in commits:
        return []
    between = by_commit(
        point
        for point in points[commits.index(first.commit) :]
        if point.commit != first.commit
        and (point.commit != last.commit or last.dirty)
        and point.commit not in span.parallel
        and not point.dirty
        and point.unit == case.metric.unit
        and mean_the_same(point.method, case.metric.method)
    )
    measured = zip((own[0].commit for own in between), values(between), strict=True)
    return [(first.commit, values_of(case.before)), *measured, (last.commit, values_of(case.measurements))]


def _accepted_places(sources: Sources, commits: Sequence[str], accepted: Sequence[str]) -> list[int]:
    """Return the place of each accepted commit, or of its first descendant where it was not measured itself."""
    git, places = sources.git, set()
    for name in accepted:
        place = next((at for at, commit in enumerate(commits) if commit.startswith(name)), None)
        if place is None and (whole := git.commit(name)):
            place = bisect_left(commits, True, key=lambda commit: git.merge_base(whole, commit) == whole)
        if place and place < len(commits):
            places.add(place)
    return sorted(places)
